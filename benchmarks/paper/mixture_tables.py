"""The tables on mixtures with a known ratio. Errors are twice the Bregman error, and cases are data sets."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from benchmarks.common import header, row
from benchmarks.paper import figures
from benchmarks.paper.intervals import gain, mean_interval
from benchmarks.paper.mixture_runs import MixtureDraw
from benchmarks.paper.published import LOSS_TITLES, MIXTURE_ERRORS
from benchmarks.paper.running import Run
from benchmarks.paper.units import gather


def table1(run: Run) -> None:
    """Selection against aggregation."""
    records = _records(run)
    by_draw = records.pivot_table("error", ["mixture", "draw"], ["loss", "rule"])
    columns = list(product(LOSS_TITLES, ["select", "aggregate"]))
    header("Mixture", *(f"{LOSS_TITLES[loss]}, {rule}" for loss, rule in columns))
    for mixture, draws in by_draw.groupby("mixture"):
        row(mixture, *(f"{draws[column].mean():.3f} ± {draws[column].std():.3f}" for column in columns))
    row("Mean", *(f"{by_draw[column].mean():.3f}" for column in columns))
    row("The paper's mean", *(f"{MIXTURE_ERRORS[f'{rule} {loss}']:.3f}" for loss, rule in columns))
    print()
    header("Loss", "Gain of aggregation", "The paper's gain", "Mixtures won", "Gain with unconstrained weights")
    for loss, title in LOSS_TITLES.items():
        errors = _by_mixture(records, loss)
        row(
            title,
            f"{gain(errors['aggregate'], errors['select']):.1%}",
            f"{1 - MIXTURE_ERRORS[f'aggregate {loss}'] / MIXTURE_ERRORS[f'select {loss}']:.1%}",
            _wins(errors, "select"),
            f"{gain(errors['unconstrained'], errors['select']):.1%}",
        )


def table3(run: Run) -> None:
    """The ablations: averaging in place of aggregation, and networks in place of kernels."""
    kernels = _records(run)
    models = {f"Kernel, {title}": _by_mixture(kernels, loss) for loss, title in LOSS_TITLES.items()}
    models["DeepLR"] = _by_mixture(_records(run, "network"), "lr")
    header("Models", "Baseline", "Its error", "Gain of aggregation", "Mixtures won")
    for name, baseline in [*product(models, ["average"]), ("DeepLR", "select")]:
        errors = models[name]
        better = gain(errors["aggregate"], errors[baseline])
        row(name, baseline, f"{errors[baseline].mean():.3f}", f"{better:.1%}", _wins(errors, baseline))


def printed(run: Run) -> None:
    """Algorithm 1 as the paper prints it."""
    records = _records(run)
    header("Loss", "Error of ratio 1 everywhere", "Error as printed", "Gain of the corrected algorithm", "Mixtures won")
    for loss, title in LOSS_TITLES.items():
        errors = _by_mixture(records, loss)
        means = (f"{errors[rule].mean():.3f}" for rule in ("constant", "printed"))
        row(title, *means, f"{gain(errors['aggregate'], errors['printed']):.1%}", _wins(errors, "printed"))


def figure2(run: Run) -> None:
    """Each model's weight against its error."""
    models = _records(run).query("rule == 'single'")
    figures.weights_against_error(models.query("mixture == 0"), run.figures / "figure2.png")
    header("Loss", "Rank correlation of weight and error", "Draws in which the best model weighs most")
    for loss, title in LOSS_TITLES.items():
        draws = models[models["loss"] == loss].groupby(["mixture", "draw"])
        correlations = draws.apply(lambda each: each["weight"].corr(each["error"], method="spearman"))
        heaviest_is_best = draws["weight"].idxmax() == draws["error"].idxmin()
        row(title, f"{mean_interval(correlations.groupby('mixture').mean()):.2f}", f"{heaviest_is_best.mean():.0%}")


def rate(run: Run) -> None:
    """Error against sample size."""
    records = _records(run, sizes=run.preset.rate_rows, draws=run.preset.rate_draws)
    rules = ["select", "aggregate"]
    logs = np.log(records.pivot_table("error", ["loss", "rule", "mixture"], "rows"))
    figures.error_against_rows(np.exp(logs.groupby(["loss", "rule"]).mean()), rules, run.figures / "rate.png")
    header("Loss", *(f"Exponent, {rule}" for rule in rules))
    for loss, title in LOSS_TITLES.items():
        slopes = (np.polyfit(np.log(logs.columns), logs.loc[loss, rule].T, 1)[0] for rule in rules)
        row(title, *(f"{mean_interval(-each):.2f}" for each in slopes))


def _records(
    run: Run, family: Literal["kernel", "network"] = "kernel", sizes: Sequence[int] = (), draws: int = 0
) -> pd.DataFrame:
    preset = run.preset
    grid = product(sizes or [preset.rows], range(preset.mixtures), range(draws or preset.draws))
    units = [MixtureDraw(family, preset.dimensions, *place) for place in grid]
    run.complete("mixtures", units)
    return gather(units, run.results)


def _by_mixture(records: pd.DataFrame, loss: str) -> pd.DataFrame:
    """Mean errors (mixtures, rules)."""
    return records[records["loss"] == loss].pivot_table("error", "mixture", "rule")


def _wins(errors: pd.DataFrame, baseline: str) -> str:
    return f"{(errors['aggregate'] < errors[baseline]).sum()} of {len(errors)}"
