"""The tables of accuracy on the target. Cases are pairs of domains."""

from itertools import product

import pandas as pd

from benchmarks.common import header, row
from benchmarks.paper.adaptation.runs import RATIO_RULES, Scenario
from benchmarks.paper.adaptation.scoring import FINE_CUT, score, units_of
from benchmarks.paper.intervals import mean_interval
from benchmarks.paper.published import ACCURACIES, LOSS_TITLES
from benchmarks.paper.running import Run

WEIGHTINGS = {f"{rule} {loss}": f"{LOSS_TITLES[loss]}, {rule}" for loss, rule in product(LOSS_TITLES, RATIO_RULES)}
COLUMNS = {"source only": "Source only", "average": "Plain average", "uniform": "Uniform weights"} | WEIGHTINGS


def accuracies(run: Run, name: str) -> pd.DataFrame:
    study, folder = run.preset.studies[name], run.folders[name].resolve()
    grid = product(study.pairs, range(study.seeds))
    scenarios = [Scenario(study.kind, folder, *pair, study.epochs, seed) for pair, seed in grid]
    for scenario in scenarios if study.kind != "images" else ():
        scenario.domains()  # a missing file is reported before hours of training
    run.complete(name, (unit for scenario in scenarios for unit in units_of(scenario, study.multipliers)))
    return pd.DataFrame(record for each in scenarios for record in score(each, study.multipliers, run.results))


def study_tables(run: Run, name: str) -> None:
    records = accuracies(run, name)
    ensembles, published = records[records["combiner"] == "ensemble"], ACCURACIES.get(name)
    header("Method", *COLUMNS.values())
    for method, own in ensembles.groupby("method", sort=False):
        row(method, *_means(own))
    row("**Mean**", *_means(ensembles))
    if published:
        row("The paper's mean", *(f"{published[key]:.3f}" if key in published else "" for key in COLUMNS))
    row(f"Mean, cut at {FINE_CUT}", "", "", *_means(records[records["combiner"] == "fine ensemble"])[2:])
    row("Mean, one candidate chosen", "", "", *_means(records[records["combiner"] == "validation"])[2:])
    row("Effective source rows", "", "", *(f"{ensembles[f'effective {key}'].mean():.0%}" for key in list(COLUMNS)[2:]))
    print()

    def by_pair(combiner: str) -> pd.DataFrame:
        return 100 * records[records["combiner"] == combiner].groupby("pair")[list(COLUMNS)].mean()

    points, chosen = by_pair("ensemble"), by_pair("validation")
    header("Aggregated ratio", "Over selected", "The paper's", "Over uniform", "Over source only", "Over one candidate")
    for loss, title in LOSS_TITLES.items():
        ours, selected = f"aggregate {loss}", f"select {loss}"
        baselines = points[selected], points["uniform"], points["source only"], chosen[ours]
        first, *others = (f"{mean_interval(points[ours] - baseline):+.2f}" for baseline in baselines)
        row(title, first, f"{100 * (published[ours] - published[selected]):+.1f}" if published else "none", *others)
    own = ensembles["own domain"]
    print(
        f"\nSource-only networks score {own.min():.3f} to {own.max():.3f} on their own domain. The best candidate, "
        f"picked with the target's labels, averages {ensembles['best candidate'].mean():.3f}. The cut keeps a single "
        f"singular value in {(ensembles['rank'] == 1).mean():.0%} of the ensembles."
    )


def _means(records: pd.DataFrame) -> list[str]:
    return [f"{records[key].mean():.3f}" for key in COLUMNS]
