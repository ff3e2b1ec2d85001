"""Pairs of a query and a row that are in the running for the best match."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dre.models.arrays import Flags, Floats, Ints, first_of_each


class Pairs(NamedTuple):
    """The positions of some queries and of a row for each, and their scores under one measure."""

    queries: Ints
    rows: Ints
    scores: Floats

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(*map(np.concatenate, zip(NO_PAIRS, *parts, strict=True)))

    def taken(self, index: Ints | Flags) -> Pairs:
        return Pairs(self.queries[index], self.rows[index], self.scores[index])

    def best(self, count: int, units: Ints | None) -> tuple[Pairs, Ints]:
        """Each query's best rows, of which no two are one unit's, and their ranks.

        `units` has a number for each row. It may be None if no query meets a unit twice.
        """
        # One integer orders the pairs by query and then by falling score, which sorts far faster than two keys.
        bits = (self.scores.astype(np.float32) + 0).view(np.int32).astype(np.int64)
        pairs = self.taken(np.argsort((self.queries << 32) - np.where(bits < 0, -(bits & 2**31 - 1), bits)))
        if units is not None:
            pairs = pairs.taken(first_of_each(pairs.queries * len(units) + units[pairs.rows]))
        sizes = np.bincount(pairs.queries)
        ranks = np.arange(len(pairs.queries)) - (sizes.cumsum() - sizes)[pairs.queries]
        return pairs.taken(ranks < count), ranks[ranks < count]


NO_PAIRS = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))
