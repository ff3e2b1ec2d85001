"""False alarms and power of the test, the verdict on small tables, and the ranking experiment."""

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm

import dre
from benchmarks.common import header, in_parallel, public_table, row
from benchmarks.ranking_design import draw_tables

THREE_COLUMNS = ["sex", "relationship", "marital-status"]


def _split(seed: int, data: Path, sizes: tuple[int, int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = public_table(data, "adult/real").sample(sum(sizes), random_state=seed)
    return rows[: sizes[0]], rows[sizes[0] :]


def _split_p_value(seed: int, data: Path, sizes: tuple[int, int], columns: list[str] | None) -> float:
    real, synthetic = (side[columns] if columns else side for side in _split(seed, data, sizes))
    return dre.two_sample_test(real, synthetic, seed=seed).p_value


def _design_p_value(seed: int, shape: str) -> float:
    """Volker, de Wolf and van Kesteren (2023): every distribution has mean 1 and variance 2."""
    rng = np.random.default_rng([seed, 2023])
    real = {
        "Laplace": lambda: rng.laplace(1, 1, 250),
        "Log-normal": lambda: rng.lognormal(-np.log(3) / 2, np.sqrt(np.log(3)), 250),
        "t": lambda: 1 + rng.standard_t(4, 250),
        "Normal": lambda: rng.normal(1, np.sqrt(2), 250),
    }[shape]()
    return dre.two_sample_test(real, rng.normal(1, np.sqrt(2), 250), seed=seed).p_value


def rejections(options: Namespace) -> None:
    header("Real against synthetic", "Rejected at 5%")
    runs = 1_000 * options.scale
    for shape in ("Laplace", "Log-normal", "t", "Normal"):
        row(f"{shape} against normal, 250 rows", np.mean(np.array(in_parallel(_design_p_value, runs, shape)) <= 0.05))
    for sizes, columns in ((100, 100), None), ((1_000, 1_000), None), ((100, 1_000), None), ((500, 500), THREE_COLUMNS):
        p_values = np.array(in_parallel(_split_p_value, runs, options.data, sizes, columns))
        row(f"Adult split {sizes[0]} to {sizes[1]}{', three columns' if columns else ''}", np.mean(p_values <= 0.05))


def _shift_for(score: float) -> float:
    """The distance between two unit normals that has this true score."""
    grid = np.linspace(-10, 12, 20_001)
    return brentq(
        lambda shift: np.trapezoid(norm.pdf(grid) * np.log2(1 + np.exp(shift * grid - shift**2 / 2)), grid) - score,
        0,
        5,
    )


def _shifted_status(seed: int, n_rows: int) -> str:
    rng = np.random.default_rng([seed, n_rows])
    real, synthetic = rng.normal(size=(2, n_rows, 10))
    return dre.evaluate(real, synthetic + _shift_for(0.9) / np.sqrt(10), seed=seed).verdict.status


def _holdout_status(seed: int, data: Path, n_rows: int) -> str:
    return dre.evaluate(*_split(seed, data, (n_rows, n_rows)), seed=seed).verdict.status


def verdicts(options: Namespace) -> None:
    header("Release", "Rows a side", "Pass", "Inconclusive", "Fail")
    runs = 60 * options.scale

    def shares(statuses: list[str]) -> list[float]:
        return [statuses.count(status) / len(statuses) for status in ("pass", "inconclusive", "fail")]

    for rows in (50, 200, 1_000, 2_000):
        row("True score 0.90", rows, *shares(in_parallel(_shifted_status, runs, rows)))
    for rows in (50, 200, 1_000, 3_000):
        row("Adult split", rows, *shares(in_parallel(_holdout_status, runs, options.data, rows)))


class Split(NamedTuple):
    """A real table to cut in two, and the uses to name for it."""

    table: str
    analysis: str | None  # A table with one column besides its keys has none.
    target: str | None
    by: str
    person: str | None = None  # Where people have several rows, one row of each is taken.

    @property
    def name(self) -> str:
        return self.table.replace("/real", "").removesuffix(".parquet")


SPLITS = (
    Split("adult/real", "income ~ age + I(age^2) + race * sex + education", "income", "race"),
    Split("online-shoppers/real", "PageValues ~ Month + BounceRates * Weekend", "Revenue", "VisitorType"),
    Split("acs/national2019", "PINCP ~ AGEP + C(SEX) + C(RAC1P) + C(EDU)", "OWN_RENT", "RAC1P"),
    Split("acs/national2018", "POVPIP ~ AGEP + C(MSP) + NOC", "PINCP", "SEX"),
    Split("acs/ma2019", "PINCP ~ AGEP * C(SEX) + PUMA", "DEAR", "PUMA"),
    Split("acs/ma2018", "DEYE ~ AGEP + C(HISP)", "AGEP", "HOUSING_TYPE"),
    Split("london-listings/real", "log1p(price) ~ room_type + neighbourhood", "price", "room_type"),
    Split("baseball-seasons/real/players.parquet", "weight ~ height + country", "height", "country"),
    Split("baseball-seasons/real/seasons.parquet", "HR ~ AB * year + G", "H", "team", "players_id"),
    Split("prize-sequential/real", "david ~ alice + james", "emily", "john", "group_id"),
    Split("berka/real/transaction", "balance ~ amount + type + date", "amount", "type", "account_id"),
    Split("berka/real/orders", "amount ~ k_symbol + bank_to", "amount", "k_symbol", "account_id"),
    Split("berka/real/account", "date ~ frequency", "frequency", "frequency"),
    Split("berka/real/client", None, None, "district_id"),
    Split("berka/real/disposition", None, None, "type", "account_id"),
    Split("berka/real/card", "issued ~ type", "type", "type"),
    Split("berka/real/loan", "payments ~ amount * duration + status", "status", "duration"),
    Split("berka/real/district", "A11 ~ A4 + A10", "A11", "A3"),
)
SPLIT_ROWS = (3_000, 3_000, 3_000, 10_000)  # Runs take these sizes in turn, if the table has so many.


def halves(seed: int, data: Path, split: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, rng = public_table(data, split.table), np.random.default_rng(seed)
    rows = rows.sample(frac=1, random_state=rng).drop_duplicates(split.person) if split.person else rows
    rows = rows.sample(frac=1, random_state=rng)  # People with many rows would otherwise stand first.
    size = min(SPLIT_ROWS[seed % len(SPLIT_ROWS)], len(rows) // 2)
    return rows[:size], rows[size : 2 * size]


def _split_statuses(seed: int, data: Path, split: Split) -> tuple[int, str, str]:
    """The rows a side, and the verdict without the named uses and with them. Those change no other check."""
    (real, other), analyses = halves(seed, data, split), [split.analysis] if split.analysis else []
    verdict = dre.evaluate(real, other, seed=seed, analyses=analyses, target=split.target, by=split.by).verdict
    others = {check.status for check in verdict.checks if check.name != "purposes"}
    return len(real), next(each for each in ("fail", "inconclusive", "pass") if each in others), verdict.status


def alarms(options: Namespace) -> None:
    header("Table", "Rows a side", "Runs", "Pass", "Fail", "Pass, with analyses", "Fail, with analyses")
    for split in SPLITS:
        sizes, *statuses = zip(*in_parallel(_split_statuses, 40 * options.scale, options.data, split), strict=True)
        counts = (each.count(status) for each in statuses for status in ("pass", "fail"))
        row(split.name, " and ".join(f"{size:,}" for size in sorted(set(sizes))), len(sizes), *counts)


def _is_ordered(seed: int, dimensions: int) -> bool:
    real, candidates = draw_tables(100, dimensions, np.random.default_rng([seed, dimensions]))
    found = {standing.name: standing.discrepancy for standing in dre.compare(real, candidates, seed=seed).itertuples()}
    return found["0"] < found["1"] < found["2"]


def ranking(options: Namespace) -> None:
    header("Columns", "Ordered correctly by discrepancy")
    for dimensions in (5, 25, 50):
        row(dimensions, np.mean(in_parallel(_is_ordered, 100 * options.scale, dimensions)))
