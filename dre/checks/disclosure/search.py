"""The best matches of some query rows among all rows of a table, sought a batch at a time.

Two measures are needed. The distance finds a copy whose numbers were jittered. The rare cells that two rows share find
one with some cells replaced. Both are sums over the columns: a matrix product adds up the numbers and the common
values, and an index from values to rows adds the rare ones. A column of many values that each recur suits neither, and
is looked up in a table of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dre.checks.disclosure.records import Records
from dre.models.arrays import Flags, Floats, Ints, block_slices

COMMON_SHARE = 1 / 20  # A value that more of the queries hold is cheaper in the matrix product than in the index.
TABLE_BLOCK, QUERY_BLOCK = 4_096, 128  # The scores of so many pairs stay in the processor's cache.
STEPS_A_NAT = 128  # Rarities come in such steps, so that 16 bits add them up exactly.
MIN_MEETINGS = 0.004  # If more pairs of rows would meet in the index by one column, a table of its own is quicker.
MAX_CASES, MAX_TABLES = 1_000, 16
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
        index = _Index(self)
        shape = 2, len(self), count + SPARE
        best, found = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.int64)
        units, distinct = pd.factorize(table.units)
        if len(distinct) < len(table):
            order = np.argsort(units, kind="stable")
            table, units = table[order], units[order]
        own_units = np.where(self.is_own, pd.Index(distinct).get_indexer(self.records.units), -1)
        for start in range(0, len(table), TABLE_BLOCK):
            runs = _Runs(units, slice(start, start + TABLE_BLOCK))
            for measure, block, scores in index.scores(table[runs.rows]):
                runs.rule_out(scores, own_units[block])
                _keep_best(scores, runs, best[measure, block], found[measure, block])
        exact = {"distance": lambda others: -self.distances(others), "rare cells": self.shared_rarities}
        matches = {}
        for (name, score), rough, places in zip(exact.items(), best, found, strict=True):
            scores = np.column_stack([score(table[column]) for column in places.T])
            candidates = Matches(
                np.where(np.isinf(rough), -np.inf, scores), table.row_numbers[places], table.units[places]
            )
            matches[name] = Matches.merged([candidates], count)
        return matches


class _Tabled:
    """The columns that are looked up. A case is a value with its weight, and has a row of scores in its column's table."""

    def __init__(self, values: Ints, weights: Floats, is_common: Flags) -> None:
        steps, meetings = (weights * STEPS_A_NAT).round().astype(np.int64), []
        for column, is_indexed in zip(values.T, ((steps > 0) & ~is_common).T, strict=True):
            counts = np.bincount(pd.factorize(column[is_indexed])[0])
            meetings.append(counts @ (counts - 1) / len(values) ** 2 if len(counts) <= MAX_CASES else 0)
        self.columns = [place for place in np.argsort(meetings)[::-1][:MAX_TABLES] if meetings[place] > MIN_MEETINGS]
        self.cases = [
            np.unique(values[:, place].astype(np.int64) << 16 | steps[:, place], return_inverse=True)
            for place in self.columns
        ]

    def tables(self, table: Records) -> list[Ints]:
        return [
            ((cases[:, None] >> 16).astype(np.uint32) == table.values[:, place].copy())
            * cases[:, None].astype(np.uint16)
            for place, (cases, _) in zip(self.columns, self.cases, strict=True)
        ]

    def sums(self, tables: Sequence[Ints], queries: slice) -> Ints:
        first, *others = (table[own[queries]] for table, (_, own) in zip(tables, self.cases, strict=True))
        for each in others:
            first += each
        return first


class _Index:
    """The queries in the form that both measures need."""

    def __init__(self, queries: Queries) -> None:
        records = queries.records
        codes, values = pd.factorize(records.values.ravel())
        is_common = np.bincount(codes) > COMMON_SHARE * len(records)
        # The common labels come first, since the distance needs no other column of the product.
        order = np.lexsort((values & 1 == 0, ~is_common))
        self.values, self.n_common = pd.Index(values[order]), int(is_common.sum())
        self.n_labels = int((is_common & (values & 1 == 1)).sum())
        weights = 2.0 * records.is_label, queries.rarities.copy()
        self.tabled = [_Tabled(records.values, each, is_common[codes].reshape(each.shape)) for each in weights]
        for tabled, each in zip(self.tabled, weights, strict=True):
            each[:, tabled.columns] = 0
        by_labels, by_rarity = (self._held(records, each) for each in weights)
        self.used = np.flatnonzero(by_rarity[:, : self.n_common].sum(axis=0))
        ones = np.ones((len(records), 1), np.float32)
        self.dense = (
            np.hstack([by_labels[:, : self.n_labels].toarray(), 2 * records.numbers, -ones]) * STEPS_A_NAT,
            by_rarity[:, self.used].toarray() * STEPS_A_NAT,
        )
        self.blocks = list(block_slices(len(records), 1, QUERY_BLOCK))
        self.sparse = [
            [each[block, self.n_common :] * STEPS_A_NAT for block in self.blocks] for each in (by_labels, by_rarity)
        ]

    def _held(self, records: Records, weights: Floats) -> csr_array:
        """A row for each record, with its cells' weights in the columns of their values."""
        places = self.values.get_indexer(records.values.ravel()).reshape(records.values.shape)
        is_kept = (places >= 0) & (weights > 0)
        starts = np.append(0, np.cumsum(is_kept.sum(axis=1)))
        shape = len(records), len(self.values)
        return csr_array((weights[is_kept].astype(np.float32), places[is_kept], starts), shape)

    def scores(self, table: Records) -> Iterator[tuple[int, slice, Floats]]:
        """For each measure and block of queries, the scores of all pairs, in steps and but for a constant of each query."""
        held = self._held(table, np.ones(table.values.shape, np.float32))
        common, rare = held[:, : self.n_common].toarray(), held[:, self.n_common :].T.tocsr()
        lengths = (table.numbers**2).sum(axis=1) + table.is_label.sum(axis=1, dtype=np.float32)
        dense = np.hstack([common[:, : self.n_labels], table.numbers, lengths[:, None]]), common[:, self.used]
        for measure, tabled in enumerate(self.tabled):
            tables = tabled.tables(table)
            for block, sparse in zip(self.blocks, self.sparse[measure], strict=True):
                scores = self.dense[measure][block] @ dense[measure].T
                if tables:
                    scores += tabled.sums(tables, block)
                if sparse.nnz:
                    pairs = sparse @ rare
                    firsts = np.repeat(np.arange(len(scores)) * len(table), np.diff(pairs.indptr))
                    np.add.at(scores.ravel(), firsts + pairs.indices, pairs.data)
                yield measure, block, scores


class _Runs:
    """A block of a table whose `units` are numbered in the order of its rows, so that each one's rows are a run."""

    def __init__(self, units: Ints, rows: slice) -> None:
        self.units, self.rows, self.own = units, rows, units[rows]
        self.are_single = bool(units[-1] == len(units) - 1)

    def rule_out(self, scores: Floats, units: Ints) -> None:
        """Give each query's unit the worst score."""
        starts = np.searchsorted(self.own, units)
        sizes = np.searchsorted(self.own, units, "right") - starts
        columns = np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
        scores[np.repeat(np.arange(len(units)), sizes), columns] = -np.inf


def _keep_best(scores: Floats, runs: _Runs, best: Floats, found: Ints) -> None:
    """Put better rows in place of the worst candidates. After the first blocks few queries have any."""
    pending = np.arange(len(scores))
    while len(pending):
        column = scores.argmax(axis=1)
        value, worst = scores[np.arange(len(pending)), column], best[pending].argmin(axis=1)
        if not (is_better := value > best[pending, worst]).all():
            pending, column, worst = pending[is_better], column[is_better], worst[is_better]
            value, scores = value[is_better], scores[is_better]
        if runs.are_single:
            best[pending, worst], found[pending, worst] = value, runs.rows.start + column
            scores[np.arange(len(pending)), column] = -np.inf
            continue
        # A unit may have begun in the block before. Its better row then takes the place of the other.
        is_held = (runs.units[found[pending]] == runs.own[column, None]) & np.isfinite(best[pending])
        worst = np.where(is_held.any(axis=1), is_held.argmax(axis=1), worst)
        wins = value > best[pending, worst]
        best[pending[wins], worst[wins]], found[pending[wins], worst[wins]] = (
            value[wins],
            runs.rows.start + column[wins],
        )
        runs.rule_out(scores, runs.own[column])
