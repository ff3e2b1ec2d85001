"""Differences, sums, ratios and residuals of related numbers and dates.

A tree needs hundreds of splits to follow the line `discharged = admitted`, and one to split their difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre.columns.cells import TIMES, Cells
from dre.features.derived import Derived
from dre.features.formulas import SEARCH_ROWS, Formula, find_formulas, storage_error
from dre.features.probe import Probe
from dre.features.scales import Scale
from dre.models.arrays import Floats
from dre.models.stepwise import Stepwise

PARTNERS = 2  # Each column is set against so many others, those that follow it most closely.
MIN_CORRELATION = 0.3


@dataclass(frozen=True, repr=False)
class Residual(Derived):
    """How far a column lies from a formula of the others: by how much for a sum, and by what share for a product."""

    formula: Formula
    scales: tuple[Scale, ...]

    @classmethod
    def propose(cls, probe: Probe) -> Iterator[Self]:
        """Each table is searched alone, since a relation that one has lost is blurred in the two together."""
        names, formulas = list(probe.scales), dict[object, Formula]()
        is_time = np.array([probe.cells[name][0].meaning in TIMES for name in names], bool)
        for side in (0, 1) if len(names) > 1 else ():
            numbers = np.column_stack([probe.cells[name][side].numbers[:SEARCH_ROWS] for name in names])
            for formula in find_formulas(numbers, is_time):
                formulas.setdefault((frozenset(formula.columns), formula.is_product, formula.factors), formula)
            if not side:
                ranks = np.column_stack(
                    [probe.scales[name].ranks(each) for name, each in zip(names, numbers.T, strict=True)]
                )
                formulas = {each: each for each in _plain_pairs(numbers, ranks, is_time)} | formulas
        for formula in formulas.values():
            columns = tuple(names[position] for position in formula.columns)
            yield cls(columns, formula, tuple(probe.scales[name] for name in columns))

    def values(self, cells: Sequence[Cells]) -> Floats:
        """What storage could have caused counts as 0, or float32 and float64 would be told apart."""
        target, *inputs = numbers = [
            scale.rounded(each.numbers) for scale, each in zip(self.scales, cells, strict=True)
        ]
        errors = [storage_error(values, each.meaning in TIMES) for values, each in zip(numbers, cells, strict=True)]
        with np.errstate(all="ignore"):
            misses = target - (predicted := self.formula.predicted(inputs))
            is_noise = np.abs(misses) <= self.formula.slack(inputs, errors) + 1e-6 * self.scales[0].spread
            if self.formula.is_product:
                misses = misses / (np.abs(target) + np.abs(predicted))
        return np.where(is_noise, 0, np.where(np.isfinite(misses), misses, np.nan))


def _plain_pairs(numbers: Floats, ranks: Floats, is_time: np.ndarray) -> Iterator[Formula]:
    """The difference and the ratio of columns that rise together, and the sum of those that do the opposite."""
    search, is_positive = Stepwise(ranks).for_all_targets(), ~is_time & ~(numbers < 0).any(axis=0)
    sizes = Stepwise(numbers.clip(-1e100, 1e100)).sizes
    for column in range(ranks.shape[1]):
        correlations = search.correlations(column)
        closeness = np.where((is_time == is_time[column]) & np.isfinite(sizes), np.abs(correlations), 0)
        closeness[column] = 0
        for partner in np.argsort(-closeness, kind="stable")[:PARTNERS].tolist():
            if closeness[partner] < MIN_CORRELATION:
                continue
            pair, sign = (max(column, partner), min(column, partner)), float(np.sign(correlations[partner]))
            if 0.1 < sizes[column] / sizes[partner] < 10:  # Otherwise the result is much like the larger column.
                yield Formula(pair, (sign,), 0.0)
            if sign > 0 and is_positive[column] and is_positive[partner]:
                yield Formula(pair, (1.0,), 1.0, is_product=True)
