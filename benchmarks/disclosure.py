"""The disclosure check: its attack beside others, the copies that it finds, its false alarms, and its time."""

import subprocess
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.metrics import auc, roc_curve
from sklearn.neighbors import NearestNeighbors

import dre
from benchmarks.calibration import SPLITS, Split, halves
from benchmarks.commands import DRE, TABLES, measure, newest_report, scratch, write_tables
from benchmarks.common import header, in_parallel, public_table, row
from benchmarks.known_ratios import PEERS_SCRIPT

TARGETS = 3_000
PUBLIC_KINDS = "synthpop", "mostly", "gretel"
EDITS = ("none", "1 cell", "2 cells", "noise 0.05", "noise 0.1", "noise 0.1, rounded")
SHARES = (0.01, 0.03, 0.1, 0.2)
EDITED_TABLES = {
    "adult/real": 12_000,
    "online-shoppers/real": 3_000,
    "acs/national2019": 6_000,
    "prize-sequential/real": 3_000,
    "berka/real/transaction": 3_000,
    "london-listings/real": 3_000,
}


def _quick(real: pd.DataFrame, release: pd.DataFrame, **options: Any) -> dre.Report:
    """Without a holdout, neither the models nor the test play a part in this check."""
    return dre.evaluate(real, release, models="tables", folds=2, permutations=19, test_rows=200, **options)


def _status(report: dre.Report) -> str:
    return next(check.status for check in report.verdict.checks if check.name == "disclosure")


def _with_copies(real: pd.DataFrame, fresh: pd.DataFrame, share: float, edit: str, seed: int) -> pd.DataFrame:
    """Fresh rows, with this share of them replaced by edited real ones."""
    rng, count = np.random.default_rng(seed), round(share * len(fresh))
    copies, donors = (real.sample(count, random_state=rng, ignore_index=True) for _ in range(2))
    if "cell" in edit:
        copies = copies.mask(rng.random(copies.shape).argsort(axis=1) < int(edit[0]), donors)
    for name in real if "noise" in edit else ():
        numbers = pd.to_numeric(real[name], errors="coerce")
        if numbers.notna().any() and not name.endswith("_id"):
            noisy = pd.to_numeric(copies[name], errors="coerce")
            noisy += rng.normal(0, float(edit.split()[1].strip(",")) * numbers.std(), count)
            if "rounded" in edit:
                noisy = noisy.clip(numbers.min(), numbers.max()).round(0 if (numbers.dropna() % 1 == 0).all() else 9)
            is_mixed = not pd.api.types.is_numeric_dtype(real[name])
            copies[name] = noisy.astype(str).where(noisy.notna(), copies[name]) if is_mixed else noisy
    keys = [name for name in real if name.endswith("_id")]
    return pd.concat([fresh[count:], copies.assign(**fresh[keys][:count].reset_index(drop=True))])


def _peer_attacks(real: pd.DataFrame, release: pd.DataFrame, holdout: pd.DataFrame) -> list[tuple[float, float]]:
    """The AUC and the true positives of the distance to the closest record, and of DOMIAS with kernel densities."""
    holdout = holdout.sample(frac=1, random_state=0)
    parts = [real.sample(TARGETS, random_state=0), holdout[:TARGETS], holdout[TARGETS:], release]
    pooled, cuts = pd.concat(parts, ignore_index=True), np.cumsum([2 * TARGETS, len(parts[2])])
    numbers = pooled.select_dtypes("number").pipe(lambda each: (each - each.mean()) / each.std()).fillna(0)
    labels = pooled.drop(columns=numbers.columns).astype(str)
    people, _, released = np.split(np.hstack([numbers, pd.get_dummies(labels, dtype=float)]), cuts)
    distances = NearestNeighbors(n_neighbors=1).fit(released).kneighbors(people)[0][:, 0]
    codes = labels.apply(lambda column: pd.factorize(column, sort=True)[0])
    people, reference, released = np.split(np.hstack([numbers, codes]), cuts)
    log_ratios = gaussian_kde(released.T).logpdf(people.T) - gaussian_kde(reference.T).logpdf(people.T)
    is_member = np.arange(2 * TARGETS) < TARGETS
    curves = (roc_curve(is_member, scores)[:2] for scores in (-distances, log_ratios))
    return [(auc(*curve), float(np.interp(0.01, *curve))) for curve in curves]


def _anonymeter(python: Path, tables: dict[str, pd.DataFrame]) -> list[str]:
    with scratch() as folder:
        for name, table in tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        subprocess.run([python, "-P", PEERS_SCRIPT, "anonymeter", folder], check=True, capture_output=True)
        return [f"{risk:.1%}{'*' * int(low > 0)}" for risk, low in np.load(folder / "answer.npz")["risks"]]


def _attack_row(index: int, options: Namespace, cases: list[tuple[str, str]]) -> list[object]:
    name, kind = cases[index]
    real, holdout = (public_table(options.data, f"{name}/{part}") for part in ("real", "holdout"))
    release = public_table(options.data, f"{name}/releases/{'mostly' if 'noise' in kind else kind}")
    if "noise" in kind:
        release = _with_copies(real, release[: len(real)], 0.2, kind, 0)
    tables = {"real": real, "release": release, "holdout": holdout}
    report = dre.evaluate(real, release, holdout=holdout)
    ours, peers = report.disclosure and report.disclosure.membership, _peer_attacks(real, release, holdout)
    assert ours, "The holdout was not used."
    return [
        name,
        f"mostly with 20% copies, {kind}" if "noise" in kind else kind,
        *(f"{area:.2f}, {rate:.1%}" for area, rate in [*peers, (ours.auc, ours.true_positive_rate)]),
        "{:.1%} to {:.1%}".format(*ours.interval),
        ours.true_positive_rate / max(rate for _, rate in peers),
        *(_anonymeter(options.anonymeter, tables) if kind in PUBLIC_KINDS else ["", ""]),
        _status(report),
    ]


def attacks(options: Namespace) -> None:
    header(
        "Real",
        "Release",
        "Closest record",
        "DOMIAS",
        "dre",
        "Its interval",
        "Over the better peer",
        "Singling out",
        "Linking",
        "dre's check",
    )
    kinds = *PUBLIC_KINDS, "noise 0.05", "noise 0.1"
    cases = [(name, kind) for name in ("adult", "online-shoppers") for kind in kinds] + [("adult", "flip10")]
    for cells in in_parallel(_attack_row, len(cases), options, cases):
        row(*cells)


def copies(options: Namespace) -> None:
    real, holdout, gretel = (
        public_table(options.data, f"adult/{name}") for name in ("real", "holdout", "releases/gretel")
    )
    half = len(real) // 2
    cases = {
        "A copy": real,
        "Half gretel, half holdout": pd.concat([gretel[:half], holdout[:half]]),
        "Half gretel, half copies": pd.concat([gretel[:half], real.sample(half, random_state=0)]),
        "Gretel with 5% copies, two cells changed": _with_copies(real, gretel, 0.05, "2 cells", 0),
        "Gretel with 5% copies, noise of 0.1": _with_copies(real, gretel, 0.05, "noise 0.1", 0),
    }
    header("Release of Adult", "Copied", "Flagged", "Divergence", "Verdict")
    for name, release in cases.items():
        report = dre.evaluate(real, release)
        copying = report.copying
        row(name, copying.share, copying.flagged, report.divergences.jensen_shannon, report.verdict.status)


def _edit_cell(index: int, data: Path, name: str) -> str:
    edit, share, size = EDITS[index // len(SHARES)], SHARES[index % len(SHARES)], EDITED_TABLES[name]
    rows = public_table(data, name).sample(2 * size, random_state=index)
    keys = [column for column in rows if column.endswith("_id")]
    report = _quick(
        rows[:size],
        _with_copies(rows[:size], rows[size:], share, edit, index),
        seed=index,
        types=dict.fromkeys(keys, "key"),
        unit="rows",  # The rows were split at random, so by person the two parts would share their people.
    )
    found = f"{100 * (report.copying.share or 0):.1f}"
    return f"**{found}**" if _status(report) == "fail" else found


def edits(options: Namespace) -> None:
    header("Table", "Rows a side", *EDITS)
    for name, size in EDITED_TABLES.items():
        cells = in_parallel(_edit_cell, len(EDITS) * len(SHARES), options.data, name)
        row(name.replace("/real", ""), f"{size:,}", *(", ".join(each) for each in np.reshape(cells, (len(EDITS), -1))))


def _labels_status(seed: int, data: Path, split: Split) -> tuple[str, str] | None:
    """The statuses of the disclosure check and of the whole verdict, on four or five columns taken as labels."""
    real, other = halves(seed, data, split)
    names = [name for name in real if 1 < real[name].nunique() <= 200]
    if len(names) < 4:
        return None
    names = np.random.default_rng(seed).permutation(names)[: 4 + seed % 2].tolist()
    report = dre.evaluate(real[names], other[names], seed=seed, types=dict.fromkeys(names, "categorical"))
    return _status(report), report.verdict.status


def _holdout_status(seed: int, data: Path, split: Split) -> str:
    real, other = halves(seed, data, split)
    third = 2 * len(real) // 3
    holdout = pd.concat([real[third:], other[third:]])
    return _status(dre.evaluate(real[:third], other[:third], holdout=holdout, seed=seed, models="tables"))


def innocents(options: Namespace) -> None:
    header(
        "Table",
        "Four or five labels: this check",
        "Four or five labels: the verdict",
        "All columns, with a holdout: this check",
    )
    for split in SPLITS:
        labelled = [each for each in in_parallel(_labels_status, 20 * options.scale, options.data, split) if each]
        columns = [each[0] for each in labelled], [each[1] for each in labelled]
        counts = map(Counter, (*columns, in_parallel(_holdout_status, 6 * options.scale, options.data, split)))
        row(split.name, *(", ".join(f"{n} {status}" for status, n in each.most_common()) for each in counts))


def growth(options: Namespace) -> None:
    header("Rows a side", "Seconds", "Seconds a million rows", "GB", "Planted copies found")
    for n_rows in (round(each * options.scale) for each in (125_000, 250_000, 500_000, 1_000_000)):
        with scratch() as folder:
            write_tables(folder, n_rows, 30)
            real, release = (pd.read_parquet(folder / name) for name in TABLES)
            planted = np.linspace(0, n_rows - 1, 10).astype(int)
            release.iloc[planted] = real.iloc[planted[::-1]].to_numpy()
            release.to_parquet(folder / TABLES[1], row_group_size=200_000)
            del real, release
            cost = measure(DRE, "evaluate", *TABLES, "--out", "out", folder=folder)
            found = newest_report(folder)["copying"]["verbatim"]
            row(
                f"{n_rows:,}",
                cost.seconds,
                cost.seconds * 1e6 / n_rows,
                cost.gigabytes,
                f"{found['count'] if found['flagged'] else 0} of 10",
            )
