"""The models of whole units. Each takes one view of them, and gives every unit a few held-out scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dre.models.arrays import Floats, Ints
from dre.models.crosstables import CrossTables
from dre.models.folds import split_into_folds
from dre.models.portfolio import fit_family
from dre.models.samples import Sample
from dre.models.trees import Shape, TreeFit, Trees
from dre.units import features
from dre.units.census import Census
from dre.units.members import Member

Kind = Literal["rows", "relatives", "steps", "summary"]

ROW_TREES = Shape(
    "rows",
    96,
    {"num_leaves": 24, "learning_rate": 0.25, "max_bin": 63, "lambda_l2": 20},
    on_small_tables={"num_leaves": 6, "lambda_l2": 5},
)
MANY_ROW_TREES = Shape("rows", 48, {"num_leaves": 48, "learning_rate": 0.4, "max_bin": 63, "lambda_l2": 20})
UNIT_TREES = Shape(
    "units",
    160,
    {"num_leaves": 12, "learning_rate": 0.2, "max_bin": 63, "feature_fraction": 0.5, "lambda_l2": 20},
    on_small_tables={"num_leaves": 6},
)
MANY_ROWS, FEW_FOLDS = 100_000, 3  # Past so many rows, fewer folds lose little and halve the cost.
MIN_EVIDENCE = 3.5  # A model whose scores have a lower z-score is noise, and would only widen the interval.
MAX_NAMED, MIN_NAMED_SHARE = 3, 0.12


@dataclass(frozen=True)
class View:
    """A kind of model, and the table that it looks at. A summary is of all tables."""

    kind: Kind
    table: str = ""

    def __str__(self) -> str:
        return f"{self.kind} of {self.table}" if self.table else self.kind


@dataclass(frozen=True, repr=False)
class Seen:
    """What a view shows: `scores` in the shape (units, any number), and the `columns` that count most in them."""

    view: View
    scores: Floats
    columns: Sequence[str] = ()


def views_of(census: Census) -> list[View]:
    """Those that need a model of their own, the costliest first."""
    usable = [each for each in census.members if 0 < each.n_real < len(each)]
    return [
        *(View("steps", each.table) for each in usable if each.has_steps),
        *(View("relatives", each.table) for each in usable if (each.has_siblings and each.traits) or each.context),
        View("summary"),
    ]


def look(census: Census, view: View) -> Seen:
    units, settings = census.sample, census.settings
    if view.kind == "summary":
        fit = Trees("trees", settings).train(units, UNIT_TREES)
        tables = fit_family(CrossTables("tables", settings), units).held_out[:, 1]
        scores = np.column_stack([fit.held_out[:, stop := _best_stop(fit.held_out, units)], tables])
        return Seen(view, _telling(scores, units), _named(fit, stop, census.sources))
    member = next(each for each in census.members if each.table == view.table)
    rows, sources = features.as_rows(
        (features.steps if view.kind == "steps" else features.among_relatives)(member), len(member)
    )
    weights = units.survey_weights[member.units]
    if len(member) > MANY_ROWS and units.n_folds > FEW_FOLDS:
        units = split_into_folds(units, settings.model_copy(update={"folds": FEW_FOLDS}))
    sample = Sample(rows, member.n_real, weights, member.units, units.folds[member.units], units.n_folds)
    fit = Trees("trees", settings).train(sample, MANY_ROW_TREES if len(member) > MANY_ROWS else ROW_TREES)
    stop = _best_stop(np.column_stack([_by_unit(member, each, len(units))[:, 1] for each in fit.held_out.T]), units)
    return Seen(view, _telling(_by_unit(member, fit.held_out[:, stop], len(units)), units), _named(fit, stop, sources))


def of_single_rows(census: Census, table: str, row_numbers: Sequence[Ints], log_ratios: Floats) -> Seen:
    """The view that the table's own models give, from the held-out log-ratios of its sampled rows."""
    member = next(each for each in census.members if each.table == table)
    sides = zip(row_numbers, np.split(member.row_numbers, [member.n_real]), (0, len(row_numbers[0])), strict=True)
    places = np.concatenate([first + pd.Index(sampled).get_indexer(own) for sampled, own, first in sides])
    return Seen(View("rows", table), _telling(_by_unit(member, log_ratios[places], len(census.sample)), census.sample))


def _by_unit(member: Member, log_ratios: Floats, n_units: int) -> Floats:
    """The sum is right if a unit's rows are independent evidence, and the mean if they all say the same."""
    sums, sizes = np.bincount(member.units, log_ratios, n_units), np.bincount(member.units, minlength=n_units).clip(1)
    return np.column_stack([sums / sizes**power for power in ((0, 0.5, 1) if sizes.max() > 1 else (0, 0))])


def _evidence(scores: Floats, units: Sample) -> Floats:
    """The z-score of each column's difference between the real and the synthetic units."""
    weights = units.balanced_weights()
    terms = (weights * units.labels)[:, None] * (scores - weights @ scores)
    return terms.sum(axis=0) / (np.linalg.norm(terms, axis=0) + 1e-12)


def _best_stop(path: Floats, units: Sample) -> int:
    return int(_evidence(np.tanh(path / (2 * path.std(axis=0) + 1e-12)), units).argmax())


def _telling(scores: Floats, units: Sample) -> Floats:
    return scores[:, _evidence(scores, units) > MIN_EVIDENCE]


def _named(fit: TreeFit, stop: int, sources: Sequence[tuple[str, ...]]) -> list[str]:
    """The columns whose splits gained most, in the early rounds in which trees fit little noise."""
    gains: Counter[str] = Counter()
    for booster in fit.boosters:
        for names, gain in zip(sources, booster.feature_importance("gain", fit.stops[min(stop + 1, 3)]), strict=True):
            gains.update({name: gain / len(names) for name in filter(None, names)})
    return [name for name, gain in gains.most_common(MAX_NAMED) if gain > MIN_NAMED_SHARE * gains.total()]
