"""Whether blame and regions name a planted fault, and stay silent when there is none."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import dre
from benchmarks.common import header, in_parallel, public_table, row

ROWS = 6_000

Planted = tuple[pd.DataFrame, pd.DataFrame, set[str]]  # real, release, and the columns at fault
Fault = Callable[[pd.DataFrame, pd.DataFrame, np.random.Generator], Planted]


def _measurements(table: pd.DataFrame) -> list[str]:
    return [name for name in table.select_dtypes("number") if table[name].nunique() > 15]


def _labels(table: pd.DataFrame) -> list[str]:
    return list(table.select_dtypes(exclude=["number", "bool"]))


def shifted_column(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    name = str(rng.choice(_measurements(real)))
    return real, release.assign(**{name: release[name] + 0.3 * real[name].std()}), {name}


def dropped_subgroup(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    shares = {
        (name, level): share
        for name in _labels(real)
        for level, share in real[name].value_counts(normalize=True).items()
    }
    groups = [group for group, share in shares.items() if 0.03 < share < 0.2]
    name, level = groups[rng.integers(len(groups))]
    return real, release[release[name] != level], {name}


def broken_relation(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    """Two real columns are shuffled together, apart from the rest, in both tables; then apart from each other."""
    codes = real.apply(lambda column: pd.factorize(column, sort=True)[0]).corr("spearman").abs().stack()
    related = [pair for pair, strength in codes.items() if 0.3 < strength < 1]
    first, second = related[rng.integers(len(related))]
    real, release = real.copy(), release.copy()
    order = rng.permutation(len(real))
    for name in (first, second):
        real[name] = real[name].to_numpy()[order]
        release[name] = rng.permutation(release[name].to_numpy())
    return real, release, {first, second}


def invented_level(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    name = str(rng.choice(_labels(real)))
    return real, release.assign(**{name: release[name].mask(rng.random(len(release)) < 0.03, "invented")}), {name}


def lost_missingness(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    name = str(rng.choice(_measurements(real) + _labels(real)))
    return real.assign(**{name: real[name].mask(rng.random(len(real)) < 0.05)}), release, {name}


def no_fault(real: pd.DataFrame, release: pd.DataFrame, rng: np.random.Generator) -> Planted:
    return real, release, set()


def _outcome(seed: int, data: Path, dataset: str, fault: Fault) -> tuple[bool, bool]:
    """Whether the report names the fault, and whether an innocent column leads the blame."""
    rows = pd.concat(public_table(data, f"{dataset}/{name}") for name in ("real", "holdout")).sample(
        2 * ROWS, random_state=seed
    )
    real, release, planted = fault(rows[:ROWS], rows[ROWS:], np.random.default_rng(seed))
    report = dre.evaluate(real, release, seed=seed)
    blamed = [column.name for column in sorted(report.columns, key=lambda column: -column.blame) if column.blame]
    is_misled = bool(blamed) and blamed[0] not in planted
    if not planted:
        return not report.regions, is_misled
    in_region = bool(report.regions) and planted <= set(report.regions[0].columns)
    return in_region or set(blamed[: len(planted)]) == planted, is_misled


def planted(options: Namespace) -> None:
    datasets = ("adult", "online-shoppers")
    header("Fault", *(f"Named in {name}" for name in datasets), "Runs led by an innocent column")
    for fault in (shifted_column, dropped_subgroup, broken_relation, invented_level, lost_missingness, no_fault):
        found = np.array([in_parallel(_outcome, 10 * options.scale, options.data, name, fault) for name in datasets])
        row(fault.__name__.replace("_", " "), *found[..., 0].mean(axis=1), found[..., 1].sum())
