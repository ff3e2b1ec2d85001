"""How much of a release's divergence selection removes, measured against a holdout that it never saw."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

import dre
from benchmarks.common import header, in_parallel, public_table, row
from dre.checks.fidelity.divergences import divergence_terms

RELEASES = [
    ("adult", "gretel"),
    ("adult", "syndiffix"),
    ("online-shoppers", "mostly"),
    ("online-shoppers", "gretel"),
    ("adult", "tvae"),
]
SEEDS = 2


def tables(folder: Path, dataset: str, release: str) -> list[pd.DataFrame]:
    return [public_table(folder, f"{dataset}/{name}") for name in ("real", "holdout", f"releases/{release}")]


def mean_error(reference: pd.DataFrame, table: pd.DataFrame) -> float:
    numbers = reference.select_dtypes("number")
    return float(((numbers.mean() - table[numbers.columns].mean()).abs() / numbers.std()).mean())


def fifth(seed: int, folder: Path, dataset: str, release: str) -> list[object]:
    real, holdout, whole = tables(folder, dataset, release)
    repaired = dre.repair(real, whole, rows=len(whole) // 5, seed=seed)
    at_random = whole.sample(len(whole) // 5, random_state=seed)
    before, after = (dre.evaluate(holdout, each, seed=seed) for each in (at_random, repaired.table))
    bits = [1 - each.utility.score for each in (before, after, repaired.report)]
    return [
        *(f"{each:.3f}" for each in bits[:2]),
        f"{1 - bits[1] / bits[0]:.1%}",
        f"{bits[2]:.3f}",
        f"{repaired.report.verdict.status}, {after.verdict.status}",
        " → ".join(f"{mean_error(holdout, each):.4f}" for each in (whole, repaired.table)),
    ]


def repairs(options: Namespace) -> None:
    header(
        *("Release", "Seed", "A random fifth", "The selected fifth", "Removed", "As repair reports it"),
        *("Verdict of repair, and on the holdout", "Error of the means"),
    )
    for dataset, release in RELEASES[: max(1, round(options.scale * len(RELEASES)))]:
        for seed, cells in enumerate(in_parallel(fifth, SEEDS, options.data, dataset, release)):
            row(f"{dataset}, {release}", seed, *cells)


def out_of_reach(real: pd.DataFrame, holdout: pd.DataFrame, whole: pd.DataFrame) -> tuple[float, float]:
    """The holdout's share of rows with an exact number that the release all but lacks, and the bits that this costs.

    No fifth can have fewer bits, even if it holds every such row. The numbers are chosen on the real table, and
    compared as float32, as dre compares them.
    """
    n_kept, is_lacked = len(whole) // 5, [np.zeros(len(each), bool) for each in (holdout, whole)]
    for name in real.select_dtypes("number"):
        own, *others = (each[name].astype(np.float32) for each in (real, holdout, whole))
        counts = own.value_counts()
        supply = others[1].value_counts().reindex(counts.index, fill_value=0) / n_kept
        lacked = counts.index[(counts >= 8) & (supply < counts / len(real) / 10)]
        is_lacked = [flags | each.isin(lacked).to_numpy() for flags, each in zip(is_lacked, others, strict=True)]
    shares = np.array([is_lacked[0].mean(), min(is_lacked[1].sum() / n_kept, is_lacked[0].mean())])
    return shares[0], float(divergence_terms(*np.column_stack([shares, 1 - shares])).sum())


def obstacles(options: Namespace) -> None:
    header("Release", "Bits against the real table", "Against the holdout", "Rows out of reach", "Their bits")
    for dataset, release in RELEASES:
        real, holdout, whole = tables(options.data, dataset, release)
        bits = [1 - dre.evaluate(each, whole, permutations=19, copy_rows=100).utility.score for each in (real, holdout)]
        share, floor = out_of_reach(real, holdout, whole)
        row(f"{dataset}, {release}", *(f"{each:.3f}" for each in bits), f"{share:.1%}", f"{floor:.3f}")


def with_copies(seed: int, folder: Path, kind: str) -> list[object]:
    real, holdout, gretel = tables(folder, "adult", "gretel")
    rng, is_hidden = np.random.default_rng(seed), kind.startswith("0.8%")
    fresh = gretel[: len(holdout)] if is_hidden else holdout
    copies = real.sample(round(len(fresh) * (0.008 if is_hidden else 0.1)), random_state=seed)
    if "changed" in kind:
        copies = copies.assign(age=copies["age"] + rng.choice([-1, 1], len(copies)))
    release = pd.concat([copies, fresh[len(copies) :]], ignore_index=True)
    repaired = dre.repair(real, release, rows=len(release) // 5 if is_hidden else None, seed=seed)
    checks = (dre.evaluate(real, each, seed=seed).verdict.checks for each in (release, repaired.table))
    before, after = (next(each.status for each in own if each.name == "disclosure") for own in checks)
    reported = next(each.status for each in repaired.report.verdict.checks if each.name == "disclosure")
    return [
        before,
        reported,
        after,
        f"{np.sum(repaired.rows < len(copies)):,} of {len(copies):,}",
        f"{len(repaired.table):,}",
    ]


def leaks(options: Namespace) -> None:
    header(
        "Release", "Seed", "Disclosure before", "As repair reports it", "Evaluated afresh", "Copies left", "Rows kept"
    )
    for kind in ("10% copies", "10% copies with age changed", "0.8% copies with age changed, in gretel's rows"):
        for seed, cells in enumerate(in_parallel(with_copies, SEEDS, options.data, kind)):
            row(kind, seed, *cells)
