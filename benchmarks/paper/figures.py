"""The plots, each with a panel for each loss."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.paper.published import LOSS_TITLES


def weights_against_error(models: pd.DataFrame, path: Path) -> None:
    with _panels(path, "Twice the Bregman error of the model alone", "Weight in the aggregate") as panels:
        for loss, axes in panels.items():
            own = models[models["loss"] == loss]
            points = axes.scatter(own["error"], own["weight"], 18, np.log10(own["strength"]), alpha=0.8)
            axes.set_yscale("symlog", linthresh=1)
            axes.set_ylim(-0.05, max(2, 1.5 * own["weight"].max()))
        axes.figure.colorbar(points, ax=list(panels.values()), label="log₁₀ λ")


def error_against_rows(errors: pd.DataFrame, rules: Sequence[str], path: Path) -> None:
    """`errors` has a row for each loss and rule, and a column for each size."""
    rows = errors.columns.to_numpy()
    with _panels(path, "Rows a side", "Twice the Bregman error") as panels:
        for loss, axes in panels.items():
            for rule, marker in zip(rules, "so", strict=True):
                axes.loglog(rows, errors.loc[loss, rule], marker=marker, label=rule)
            axes.loglog(rows, errors.loc[loss, rules[-1]].iloc[0] * (rows / rows[0]) ** -0.5, "k:", label="exponent ½")
            axes.set_xticks(rows, map(str, rows), fontsize=8)
            axes.set_xticks([], minor=True)
        axes.legend()


@contextmanager
def _panels(path: Path, across: str, up: str) -> Iterator[dict[str, Any]]:
    figure = Figure((12, 3.4), layout="constrained")
    panels: dict[str, Any] = dict(zip(LOSS_TITLES, figure.subplots(1, len(LOSS_TITLES)), strict=True))
    for loss, title in LOSS_TITLES.items():
        panels[loss].set_title(title)
    figure.supxlabel(across)
    figure.supylabel(up)
    yield panels
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
