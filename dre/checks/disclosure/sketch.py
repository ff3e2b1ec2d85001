"""Rows as coordinates, so that one matrix product gives the scores of many pairs of rows.

Both measures are sums over the columns. A column's common values each get an axis. If it has too many, the others get
scattered directions, which makes a score rough. The rarest cells get none: every row that shares one is looked up.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dre.checks.disclosure.records import Records
from dre.models.arrays import Flags, Floats, Ints, block_slices
from dre.models.rows import NO_CODE, coordinates

AXES, MIN_AXES = 128, 2  # All columns share so many, but each gets a few.
# Looking up brings about so many cells to compare for each row of the table, or so many pairs in all if that is more.
LOOKED_UP_CELLS, LOOKED_UP_PAIRS = 240, 100_000


@dataclass(frozen=True, repr=False)
class Sketch:
    """How some queries' values become coordinates.

    Attributes
    ----------
    is_looked_up : Which of the queries' cells are the rarest.
    values, codes : The values of the other cells, and the rank of each within its column.
    widths : The axes of each column.
    has_labels : Which columns count in the distance by their values.
    """

    is_looked_up: Flags
    values: pd.Index
    codes: Ints
    widths: Ints
    has_labels: Flags

    @classmethod
    def of(cls, queries: Records, rarities: Floats, n_rows: int) -> Sketch:
        """A cell is looked up for its rarity alone, which favours no table's queries."""
        levels, n_cells = np.unique(rarities[rarities > 0], return_counts=True)
        pairs_a_row = np.cumsum((n_cells * np.exp(-levels))[::-1])[::-1]
        allowed = max(LOOKED_UP_CELLS / rarities.shape[1], LOOKED_UP_PAIRS / n_rows)
        limit = levels[pairs_a_row <= allowed].min(initial=np.inf)
        is_looked_up, by_column = rarities >= limit, []
        for column, is_left_out in zip(queries.values.T, is_looked_up.T, strict=True):
            distinct, counts = np.unique(column[~is_left_out], return_counts=True)
            by_column.append(distinct[np.argsort(-counts, kind="stable")])
        sizes, values = np.array(list(map(len, by_column))), pd.Index(np.concatenate(by_column))
        width = max(MIN_AXES, *(each for each in range(AXES + 1) if sizes.clip(max=each).sum() <= AXES))
        is_first = ~values.duplicated()  # Hashes of 32 bits clash now and then.
        codes = np.concatenate(list(map(np.arange, sizes)))[is_first]
        has_labels = np.array([(each & 1).any() for each in by_column])
        return cls(is_looked_up, values[is_first], np.append(codes, NO_CODE), sizes.clip(max=width), has_labels)

    def width(self, records: Records) -> int:
        return records.numbers.shape[1] + 1 + int(self.widths.sum())

    def of_rows(self, table: Records) -> Floats:
        """The distance reads the first coordinates, and the rare cells the last."""
        points = np.empty((len(table), self.width(table)), np.float32)
        for block in block_slices(len(table), 4 * points.shape[1]):
            rows = table[block]
            lengths = (rows.numbers**2).sum(axis=1) + rows.is_label.sum(axis=1, dtype=np.float32)
            codes = self._codes(rows)
            by_values = (self._of_values(codes, kept) for kept in (self.has_labels, ~self.has_labels))
            np.concatenate([rows.numbers, lengths[:, None], *by_values], axis=1, out=points[block])
        return points

    def of_queries(self, queries: Records, rarities: Floats) -> tuple[Floats, Floats]:
        """The factors of the rows' coordinates under each measure. A distance is off by a constant of the query."""
        codes, weights = self._codes(queries), rarities * ~self.is_looked_up
        labels = self._of_values(codes, self.has_labels, np.float32(2) * (queries.is_label & ~self.is_looked_up))
        by_distance = np.hstack([2 * queries.numbers, np.full((len(queries), 1), -1, np.float32), labels])
        by_values = [self._of_values(codes, kept, weights) for kept in (self.has_labels, ~self.has_labels)]
        return by_distance, np.hstack(by_values)

    def _codes(self, records: Records) -> Ints:
        return self.codes[self.values.get_indexer(records.values.ravel())].reshape(records.values.shape)

    def _of_values(self, codes: Ints, kept: Flags, weights: Floats | None = None) -> Floats:
        return coordinates(codes[:, kept], self.widths[kept], np.float32, None if weights is None else weights[:, kept])

    def looked_up(self, queries: Records, table: Records) -> tuple[Ints, Ints]:
        """The queries and the rows that share one of the rarest cells."""
        codes, values = pd.factorize(queries.values[self.is_looked_up])
        columns = table.values[:, self.is_looked_up.any(axis=0)]
        places = pd.Index(values).get_indexer(columns.ravel()).reshape(columns.shape)
        sought = _holding(self.is_looked_up, codes, len(values))
        return (sought @ _holding(places >= 0, places[places >= 0], len(values)).T).nonzero()


def _holding(is_held: Flags, codes: Ints, n_codes: int) -> csr_array:
    starts = np.append(0, is_held.sum(axis=1).cumsum())
    return csr_array((np.ones(len(codes), bool), codes, starts), (len(is_held), n_codes))
