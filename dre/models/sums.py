"""Sums by key, which is the form of all that is counted over every row of a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dre.models.arrays import Floats, Ints


@dataclass(frozen=True, repr=False)
class Sums:
    """Only the keys that occur are kept, so a partition's sums stay small, and those of several partitions add up."""

    keys: NDArray[Any]  # These are distinct and in order.
    totals: Floats  # The shape is (quantities, keys).

    @classmethod
    def of(cls, keys: NDArray[Any], *quantities: NDArray[Any]) -> Sums:
        """Add up each quantity over the entries that share a key. With no quantity, count the entries."""
        distinct, positions = np.unique(keys, return_inverse=True)
        totals = [np.bincount(positions, quantity, len(distinct)) for quantity in quantities or [None]]
        return cls(distinct, np.array(totals, float))

    @classmethod
    def merged(cls, parts: Sequence[Sums]) -> Sums:
        return cls.of(np.concatenate([part.keys for part in parts]), *np.hstack([part.totals for part in parts]))

    def look_up(self, keys: NDArray[Any]) -> Floats:
        """The first quantity for each of some keys, in their shape. It is 0 for a key that does not occur."""
        return np.append(self.totals[0], 0)[pd.Index(self.keys).get_indexer(keys.ravel())].reshape(keys.shape)

    def counts(self, size: int) -> Ints:
        """The first quantity for each key from 0 to `size` - 1."""
        counts = np.zeros(size, np.int64)
        counts[self.keys] = self.totals[0]
        return counts


def merged_by_key[Key, Value](
    parts: Iterable[Mapping[Key, Value]], merge: Callable[[list[Value]], Value]
) -> dict[Key, Value]:
    """Merge the values that some mappings have under each key."""
    by_key = defaultdict(list)
    for part in parts:
        for key, value in part.items():
            by_key[key].append(value)
    return {key: merge(values) for key, values in by_key.items()}
