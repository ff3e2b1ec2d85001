"""The scores of many pairs of rows at once, and bounds that show which pairs need no score.

Both measures are sums over the columns. A matrix product adds up the numbers and the common values, and an index from
values to rows adds the rare ones. A column of many values that each recur suits neither, and gets a table of its own.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dre.checks.disclosure.records import Records
from dre.models.arrays import Flags, Floats, Ints, evenly_spaced

DISTANCE, RARE_CELLS = MEASURES = range(2)
COMMON_SHARE = 1 / 20  # A value that more of the queries hold is cheaper in the matrix product than in the index.
STEPS_A_NAT = 128  # Scores and rarities are counted in such steps, so that 16 bits add them up exactly.
MIN_MEETINGS = 0.004  # If more pairs of rows would meet in the index by one column, a table of its own is quicker.
MAX_CASES, MAX_TABLES = 1_000, 16
LEAF_ROWS, SPLIT_ROWS = 1_024, 256


def leaves(table: Records) -> Iterator[Ints]:
    """The rows in small groups that are alike, so that most groups lie far from any one query."""
    is_label = evenly_spaced(table.is_label, SPLIT_ROWS).mean(axis=0) > 0.5
    pending = [np.arange(len(table))] if len(table) else []
    while pending:
        if len(rows := pending.pop()) <= LEAF_ROWS:
            yield rows
            continue
        probe = table[evenly_spaced(rows, SPLIT_ROWS)]
        labels = probe.values[:, is_label]
        # Each of these is the mean squared distance between two rows in one column, or half of it.
        spreads = np.append(probe.numbers.var(axis=0), (labels != np.roll(labels, 1, axis=0)).mean(axis=0))
        column = int(spreads.argmax()) - probe.numbers.shape[1]
        keys = table.numbers[rows, column] if column < 0 else table.values[rows, np.flatnonzero(is_label)[column]]
        order = np.argsort(keys, kind="stable")
        # The cut falls where the value changes, unless that leaves hardly any rows on one side.
        cuts = np.flatnonzero(np.diff(keys[order])) + 1
        cut = cuts[np.abs(cuts - len(rows) / 2).argmin()] if len(cuts) else 0
        pending += np.split(rows[order], [cut if 0.1 < cut / len(rows) < 0.9 else len(rows) // 2])


class _Tabled:
    """The columns that are looked up. A case is a value with its weight, and has a row in its column's table."""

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

    def sums(self, tables: Sequence[Ints], queries: Ints) -> Ints:
        first, *others = (table[own[queries]] for table, (_, own) in zip(tables, self.cases, strict=True))
        for each in others:
            first += each
        return first


class Index:
    """Some queries in the form that both measures need. `rarities` says what a match in each cell is worth."""

    def __init__(self, records: Records, rarities: Floats) -> None:
        codes, values = pd.factorize(records.values.ravel())
        is_common = np.bincount(codes) > COMMON_SHARE * len(records)
        order = np.argsort(~is_common, kind="stable")
        self.values, self.n_common, self.numbers = pd.Index(values[order]), int(is_common.sum()), records.numbers
        weights = 2.0 * records.is_label, rarities.copy()
        self.whole = [self._held(records, STEPS_A_NAT * each) for each in weights]
        self.tabled = [_Tabled(records.values, each, is_common[codes].reshape(each.shape)) for each in weights]
        for tabled, each in zip(self.tabled, weights, strict=True):
            each[:, tabled.columns] = 0
        held = [self._held(records, STEPS_A_NAT * each) for each in weights]
        self.used = [np.flatnonzero(each[:, : self.n_common].sum(axis=0)) for each in held]
        self.dense = [each[:, used].toarray() for each, used in zip(held, self.used, strict=True)]
        self.sparse = [each[:, self.n_common :] for each in held]
        ones = np.ones((len(records), 1), np.float32)
        self.dense[DISTANCE] = np.hstack([self.dense[DISTANCE], STEPS_A_NAT * np.hstack([2 * records.numbers, -ones])])

    def _held(self, records: Records, weights: Floats) -> csr_array:
        """A row for each record, with its cells' weights in the columns of their values."""
        places = self.values.get_indexer(records.values.ravel()).reshape(records.values.shape)
        is_kept = (places >= 0) & (weights > 0)
        starts = np.append(0, np.cumsum(is_kept.sum(axis=1)))
        shape = len(records), len(self.values)
        return csr_array((weights[is_kept].astype(np.float32), places[is_kept], starts), shape)

    def bounds(self, leaf: Records) -> Floats:
        """For each measure and query, a score that no row of the leaf exceeds."""
        is_held = np.zeros(len(self.values) + 1, np.float32)
        is_held[self.values.get_indexer(pd.unique(leaf.values.ravel()))] = 1
        bounds = np.array([each @ is_held[:-1] for each in self.whole])
        nearest = self.numbers.clip(leaf.numbers.min(axis=0), leaf.numbers.max(axis=0))
        by_numbers = np.einsum("qc,qc->q", nearest, 2 * self.numbers - nearest)
        bounds[DISTANCE] += STEPS_A_NAT * (by_numbers - leaf.is_label.sum(axis=1).min())
        return bounds

    def scorer(self, leaf: Records) -> Callable[[int, Ints], Floats]:
        """From a measure and some queries to their scores with each row, but for a constant of each query."""
        held = self._held(leaf, np.ones(leaf.values.shape, np.float32))
        dense, rare = [held[:, used].toarray() for used in self.used], held[:, self.n_common :].T.tocsr()
        lengths = (leaf.numbers**2).sum(axis=1) + leaf.is_label.sum(axis=1, dtype=np.float32)
        dense[DISTANCE] = np.hstack([dense[DISTANCE], leaf.numbers, lengths[:, None]])
        tables = [each.tables(leaf) for each in self.tabled]

        def scores(measure: int, queries: Ints) -> Floats:
            found = self.dense[measure][queries] @ dense[measure].T
            if tables[measure]:
                found += self.tabled[measure].sums(tables[measure], queries)
            if self.sparse[measure].nnz:
                pairs = self.sparse[measure][queries] @ rare
                firsts = np.repeat(np.arange(len(found)) * len(leaf), np.diff(pairs.indptr))
                np.add.at(found.ravel(), firsts + pairs.indices, pairs.data)
            return found

        return scores
