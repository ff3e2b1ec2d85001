"""The best matches of some query rows among all rows of a table, sought a batch at a time.

Two measures are needed. The distance finds a copy whose numbers were jittered. The rare cells that two rows share find
one with some cells replaced.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from dre.checks.disclosure.index import MEASURES, Index, leaves
from dre.checks.disclosure.records import Records
from dre.models.arrays import Flags, Floats, Ints, block_slices

BLOCK_PAIRS = 2**19  # The scores of so many pairs stay in the processor's cache.
SPARE = 1  # The search keeps one match more than is wanted, since float32 may misorder two that are almost equal.


@dataclass(frozen=True, repr=False)
class Matches:
    """Each query's best matches under one measure, the best first. All arrays have the shape (queries, matches).

    Attributes
    ----------
    scores : Higher is closer. It is minus infinity where the table has too few rows.
    rows : The matches' row numbers.
    units : Whose those rows are. No two matches of a query are one person's.
    """

    scores: Floats
    rows: Ints
    units: Ints

    def __getitem__(self, queries: slice | Ints | Flags) -> Matches:
        return Matches(self.scores[queries], self.rows[queries], self.units[queries])

    @classmethod
    def merged(cls, parts: Sequence[Matches], count: int | None = None) -> Matches:
        """The best of those that were found in several batches."""
        found = [np.hstack([getattr(part, name) for part in parts]) for name in ("scores", "rows", "units")]
        order = np.lexsort((found[1], found[2], -found[0]))
        scores, rows, units = (np.take_along_axis(each, order, axis=1) for each in found)
        for place in range(1, scores.shape[1]):
            scores[(units[:, :place] == units[:, [place]]).any(axis=1), place] = -np.inf
        order = np.argsort(-scores, axis=1, kind="stable")[:, : count or parts[0].scores.shape[1]]
        return cls(*(np.take_along_axis(each, order, axis=1) for each in (scores, rows, units)))


@dataclass(frozen=True, repr=False)
class Queries:
    """Rows whose matches are sought.

    Attributes
    ----------
    rarities : What a match in each cell is worth, as -log of its value's frequency.
    is_own : Which queries are rows of the table that is searched. No row of their own unit is their match.
    """

    records: Records
    rarities: Floats
    is_own: Flags

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: slice | Ints | Flags) -> Queries:
        return Queries(self.records[index], self.rarities[index], self.is_own[index])

    def as_strangers(self) -> Queries:
        """For a table that none of them belongs to."""
        return replace(self, is_own=np.zeros(len(self), bool))

    def distances(self, others: Records) -> Floats:
        """To one other row each. Two labels lie sqrt(2) apart, as two draws of a scaled number do."""
        own = self.records
        differs = own.values != others.values
        labels = (differs & own.is_label).sum(axis=1) + (differs & others.is_label).sum(axis=1)
        return np.sqrt(((own.numbers.astype(float) - others.numbers) ** 2).sum(axis=1) + labels)

    def shared_rarities(self, others: Records) -> Floats:
        return ((self.records.values == others.values) * self.rarities).sum(axis=1, dtype=float)

    def search(self, table: Records, count: int) -> dict[str, Matches]:
        """The `count` best matches by "distance", whose scores are negative distances, and by "rare cells"."""
        index, (units, distinct) = Index(self.records, self.rarities), pd.factorize(table.units)
        own_units = np.where(self.is_own, pd.Index(distinct).get_indexer(self.records.units), -1)
        best = [_Best(count + SPARE, units, own_units) for _ in MEASURES]
        groups = [rows[np.argsort(units[rows], kind="stable")] for rows in leaves(table)]
        bounds = np.array([index.bounds(table[rows]) for rows in groups])
        likeliest = bounds.argmax(axis=0)
        # Each query first meets its likeliest group. The matches found there rule out most of the others.
        for is_first, (number, rows) in product((True, False), enumerate(groups)):
            floors = np.array([each.scores.min(axis=1) for each in best])
            is_due = ((likeliest == number) == is_first) & (bounds[number] > floors)
            scores_of = index.scorer(table[rows])
            for measure, queries in enumerate(map(np.flatnonzero, is_due)):
                for block in block_slices(len(queries), len(rows), BLOCK_PAIRS):
                    best[measure].offer(queries[block], rows, scores_of(measure, queries[block]))
        exact = {"distance": lambda others: -self.distances(others), "rare cells": self.shared_rarities}
        matches = {}
        for (name, score), found in zip(exact.items(), best, strict=True):
            rough, places = found.scores, found.rows
            scores = np.column_stack([score(table[column]) for column in places.T])
            candidates = Matches(
                np.where(np.isinf(rough), -np.inf, scores), table.row_numbers[places], table.units[places]
            )
            matches[name] = Matches.merged([candidates], count)
        return matches


class _Best:
    """Each query's best rows so far under one measure, of which no two are one unit's.

    `units` numbers those of the table's rows, and `own_units` has each query's, or -1.
    """

    def __init__(self, count: int, units: Ints, own_units: Ints) -> None:
        self.units, self.own_units = units, own_units
        self.scores = np.full((len(own_units), count), -np.inf, np.float32)
        self.rows = np.zeros((len(own_units), count), np.int64)

    def offer(self, queries: Ints, rows: Ints, scores: Floats) -> None:
        """Put better rows in place of the worst. The `rows` are in the order of their units."""
        units = self.units[rows]
        _rule_out(scores, units, self.own_units[queries])
        while len(queries):
            column = scores.argmax(axis=1)
            value = scores[np.arange(len(queries)), column]
            if not (is_better := value > self.scores[queries].min(axis=1)).all():
                queries, column, value, scores = (
                    queries[is_better],
                    column[is_better],
                    value[is_better],
                    scores[is_better],
                )
            # If the unit has a row among the best already, only that one can be replaced.
            held = self.scores[queries]
            is_same = (self.units[self.rows[queries]] == units[column, None]) & np.isfinite(held)
            place = np.where(is_same.any(axis=1), is_same.argmax(axis=1), held.argmin(axis=1))
            wins = value > held[np.arange(len(queries)), place]
            cells = queries[wins], place[wins]
            self.scores[cells], self.rows[cells] = value[wins], rows[column[wins]]
            _rule_out(scores, units, units[column])


def _rule_out(scores: Floats, ordered_units: Ints, units: Ints) -> None:
    """Give each query the worst score with the rows of one unit."""
    starts = np.searchsorted(ordered_units, units)
    sizes = np.searchsorted(ordered_units, units, "right") - starts
    columns = np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
    scores[np.repeat(np.arange(len(units)), sizes), columns] = -np.inf
