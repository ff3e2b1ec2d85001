"""Which rows are compared with which queries. Like rows share a leaf in many of a dozen trees, and others in few.

A tree puts rows in order by a run of cuts, and then parts the queries into leaves of equal size. Each tree reads only
half of the columns, and its neighbour the other half, so no edit of one column parts a copy from its source in all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from pandas.util import hash_array
from scipy.special import entr

from dre.checks.disclosure.records import Records
from dre.models.arrays import Floats, Ints, evenly_spaced

TREES = 12
LEAF_ROWS, LEAF_QUERIES, MAX_LEAVES = 256, 32, 256  # A leaf has at least so many rows of the table, and queries.
KEY_BITS = 20  # A tree's cuts carry this much entropy, which leaves room for columns that repeat each other.
COARSEST_GRID = 2.0  # In standard deviations. Each further cut of a number halves it.
MAX_ROUNDS = 10
PROBE_ROWS = 1_000

Leaves = list[tuple[Ints, Ints]]  # Each has the positions of its queries and of its rows.


class _Cut(NamedTuple):
    """One bit of a row: the parity of a number's place on a grid, or one bit of a label's hash."""

    column: int
    grid: float  # This is 0 for a label.
    offset: float

    def bits(self, numbers: Floats, values: Ints) -> Ints:
        """Both arrays have a column in each of their rows."""
        if self.grid:
            return np.floor(numbers[self.column] / self.grid + self.offset).astype(np.int32) & 1
        hashes = values[self.column].view(np.int32)
        return hashes >> (1 + int(15 * self.offset)) & hashes & 1


@dataclass(frozen=True, repr=False)
class Forest:
    """Each tree has its cuts with their weights in the key, the keys at which its leaves begin, and their queries."""

    cuts: list[list[tuple[_Cut, int]]]
    bounds: list[Ints]
    members: list[list[Ints]]

    @classmethod
    def of(cls, queries: Records, n_rows: int, rng: np.random.Generator) -> Forest:
        """For a table of `n_rows`. A small one gets a single leaf, so that every pair is compared."""
        n_leaves = min(n_rows // LEAF_ROWS, len(queries) // LEAF_QUERIES, MAX_LEAVES)
        probe = queries[evenly_spaced(np.arange(len(queries)), PROBE_ROWS)]
        columns = [(place, COARSEST_GRID) for place in range(probe.numbers.shape[1])]
        columns += [(place, 0.0) for place in np.flatnonzero(probe.is_label.any(axis=0)).tolist()]
        if n_leaves <= TREES or not columns:
            return cls([[]], [np.empty(0, np.int64)], [[np.arange(len(queries))]])
        halves = (half for _ in range(TREES // 2) for half in np.array_split(rng.permutation(len(columns)), 2))
        cuts = [list(_cuts([columns[each] for each in half] or columns, probe, rng)) for half in halves]
        keys = list(_keys(cuts, queries, np.arange(len(queries))))
        members: list[list[Ints]] = [np.array_split(np.argsort(each), n_leaves) for each in keys]
        bounds = [each[[leaf[0] for leaf in leaves[1:]]] for each, leaves in zip(keys, members, strict=True)]
        return cls(cuts, bounds, members)

    def leaves(self, table: Records) -> Iterator[Leaves]:
        """Those of each tree. A row's leaves do not depend on the other rows."""
        keys = _keys(self.cuts, table, table.row_numbers)
        for own_keys, bounds, members in zip(keys, self.bounds, self.members, strict=True):
            leaves = np.searchsorted(bounds, own_keys, "right").astype(np.int16)
            ends = np.bincount(leaves, minlength=len(members)).cumsum()
            yield list(zip(members, np.split(np.argsort(leaves, kind="stable"), ends[:-1]), strict=True))


def _cuts(columns: list[tuple[int, float]], probe: Records, rng: np.random.Generator) -> Iterator[tuple[_Cut, int]]:
    """The columns take turns. A cut weighs half as much for each bit of entropy in those before it."""
    entropy = 0.0
    for turn in count():
        halvings, (column, grid) = turn // len(columns), columns[turn % len(columns)]
        if entropy >= KEY_BITS or halvings == MAX_ROUNDS:
            return
        cut = _Cut(column, grid / 2**halvings, 2 * rng.random())
        if 0 < (share := cut.bits(probe.numbers.T, probe.values.T).mean()) < 1:
            yield cut, round(2 ** (KEY_BITS - entropy))
            entropy += (entr(share) + entr(1 - share)) / np.log(2)


def _keys(trees: list[list[tuple[_Cut, int]]], records: Records, numbering: Ints) -> Iterator[Ints]:
    """Rows that no cut parts are ordered by their hash, and identical ones at random, so that no leaf overflows."""
    numbers, values = records.numbers.T.copy(), records.values.T.copy()
    ties = (records.hashes >> 48 << 16 | hash_array(numbering.astype(np.uint64)) >> 48).astype(np.int64)
    for cuts in trees:
        keys = np.zeros(len(records), np.int32)
        for cut, weight in cuts:
            keys += cut.bits(numbers, values) * weight
        yield keys.astype(np.int64) << 32 | ties
