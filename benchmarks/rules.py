"""Whether a rule that is broken in a few rows fails the release, and is named by its columns."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import dre
from benchmarks.common import header, in_parallel, row
from dre import simulate

ROWS, BROKEN_SHARE = 8_000, 0.005
DAY = pd.Timedelta(days=1)
BANDS = np.array(["low", "middle", "high", "top"])


def records(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """A simulated census with further columns, which keep one rule of each kind in BREACHES."""
    table = simulate.census(n_rows, rng)
    start, born = (pd.Timestamp(first) + DAY * rng.integers(0, 3_000, n_rows) for first in ("2012", "1970"))
    rent, food, price = rng.gamma(4, 130, (3, n_rows)).round(2)
    items, visits, town = 1 + rng.poisson(4, n_rows), rng.poisson(8, n_rows), rng.integers(0, 150, n_rows)
    height, weight = rng.normal(1.7, 0.1, n_rows).round(2), rng.normal(75, 12, n_rows).round(1)
    smokes, waited = rng.random(n_rows) < 0.3, rng.integers(6_000, 9_000, n_rows)
    charge, nights, fee = rng.gamma(5, 20, n_rows).round(2), rng.integers(1, 9, n_rows), rng.integers(5, 40, n_rows)
    wealth, origin = rng.lognormal(10, 1, n_rows).round(), rng.integers(0, 60, n_rows)
    return table.assign(
        charge=charge,
        nights=nights,
        fee=fee,
        due=(charge * nights + fee).round(2),
        wealth=wealth,
        band=BANDS[np.digitize(wealth, [8_000, 20_000, 50_000])],
        origin=[f"stop {each}" for each in origin],
        destination=[f"stop {each}" for each in (origin + rng.integers(1, 60, n_rows)) % 60],
        admitted=start,
        discharged=start + DAY * rng.poisson(4, n_rows),
        born=born,
        enrolled=born + DAY * waited,
        days_waited=waited,
        visits=visits,
        urgent_visits=rng.binomial(visits, 0.6),
        rent=rent,
        food=food,
        spending=(rent + food).round(2),
        price=price,
        items=items,
        bill=(price * items).round(2),
        height=height,
        weight=weight,
        bmi=(weight / height**2).round(1),
        town=[f"town {each}" for each in town],
        county=[f"county {each}" for each in town % 12],
        pregnant=(table["sex"] == "female") & (rng.random(n_rows) < 0.15),
        pension=np.where((table["age"] >= 60) & (rng.random(n_rows) < 0.8), "drawn", "not drawn"),
        smokes=smokes,
        cigarettes=np.where(smokes, 1 + rng.poisson(10, n_rows), np.nan),
        mark=(100 * rng.beta(4, 2, n_rows)).round(1),
        dose=25 * rng.integers(1, 200, n_rows),
        seen=rng.choice(pd.bdate_range("2015", "2020"), n_rows),
    )


class Breach(NamedTuple):
    """The first column is set to a wrong value, in some of the rows that meet the condition."""

    columns: tuple[str, ...]
    wrong: Callable[[pd.DataFrame], Any]
    condition: str = "age > 0"


BREACHES = {
    "Order of dates": Breach(("discharged", "admitted"), lambda rows: rows["admitted"] - 2 * DAY),
    "Order of counts": Breach(("urgent_visits", "visits"), lambda rows: rows["visits"] + 1),
    "Sum": Breach(("spending", "rent", "food"), lambda rows: rows["spending"] + 5),
    "Product": Breach(("bill", "price", "items"), lambda rows: (rows["bill"] * 1.02).round(2)),
    "Sum with a product": Breach(("due", "charge", "nights", "fee"), lambda rows: rows["due"] + 10),
    "Ratio with a power": Breach(("bmi", "weight", "height"), lambda rows: (rows["bmi"] + 1.5).round(1)),
    "Days between dates": Breach(("days_waited", "born", "enrolled"), lambda rows: rows["days_waited"] - 3),
    "One column determines another": Breach(("county", "town"), lambda _: "county 0", "county != 'county 0'"),
    "Labels that never meet": Breach(("pregnant", "sex"), lambda _: True, "sex == 'male'"),
    "Labels that differ": Breach(("destination", "origin"), lambda rows: rows["origin"]),
    "Bands of a number": Breach(("band", "wealth"), lambda rows: rows["band"].replace(BANDS, np.roll(BANDS, 2))),
    "Range within a group": Breach(("pension", "age"), lambda _: "drawn", "age < 55"),
    "Skipped question": Breach(("cigarettes", "smokes"), lambda _: 10, "not smokes"),
    "Range": Breach(("mark",), lambda _: 104.5),
    "Step": Breach(("dose",), lambda rows: rows["dose"] + 7),
    "Weekdays only": Breach(("seen",), lambda rows: rows["seen"] + DAY * (5 - rows["seen"].dt.day_of_week)),
    "Known labels": Breach(("region",), lambda _: "central"),
    "Never missing": Breach(("education",), lambda _: None),
}


def with_breach(table: pd.DataFrame, breach: Breach, share: float, rng: np.random.Generator) -> pd.DataFrame:
    chosen, name = rng.choice(table.query(breach.condition).index, round(share * len(table)), False), breach.columns[0]
    return table.assign(**{name: table[name].mask(table.index.isin(chosen), breach.wrong(table))})


def _outcome(seed: int, kind: str) -> tuple[bool, bool, bool]:
    rng, breach = np.random.default_rng([seed, list(BREACHES).index(kind)]), BREACHES[kind]
    report = dre.evaluate(records(ROWS, rng), with_breach(records(ROWS, rng), breach, BROKEN_SHARE, rng), seed=seed)
    worst = max(report.columns, key=lambda column: column.blame)
    is_named = bool(report.rules) and report.rules[0].severe and set(report.rules[0].columns) == set(breach.columns)
    return report.verdict.status == "fail", is_named, worst.blame > 0 and worst.name not in breach.columns


def breaches(options: Namespace) -> None:
    header("Kind of rule", "Runs", "Failed", "The first rule names its columns", "An innocent column leads the blame")
    for kind in BREACHES:
        outcomes = in_parallel(_outcome, 8 * options.scale, kind)
        row(kind, len(outcomes), *np.sum(outcomes, axis=0))
