"""A join of hashes over all rows of the tables, in bounded memory.

Each partition hands over the hashes of its rows. They wait in a temporary file that has no name, and come back in
ranges of their value, so that equal hashes from any two partitions meet.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dre.columns.keys import own_keys
from dre.errors import no_temporary_space
from dre.models.arrays import Flags, Ints, first_of_each, hash_together

REAL, RELEASE, HOLDOUT = range(3)
ENTRY = np.dtype([("key", np.uint64), ("detail", np.uint64), ("row", np.int64), ("unit", np.uint64), ("side", np.int8)])
Entries = NDArray[Any]  # These have the type ENTRY. What the detail means depends on the topic.

HELD_BYTES = 16 * 2**20  # Past this, the entries move from memory to the file.
JOINED_ENTRIES = 2**19
RANGE_BITS = 12


def entries(side: int, keys: Ints, rows: Ints, details: Ints | int = 0, units: Ints | None = None) -> Entries:
    """Without `units`, each row is its own."""
    made = np.empty(len(keys), ENTRY)
    made["key"], made["detail"], made["row"], made["side"] = keys, details, rows, side
    made["unit"] = 0 if units is None else units
    return made


def narrowed(block: Entries) -> Entries:
    """The same entries in the smallest types that hold them, to be sent from a worker."""
    return block.astype([(name, np.min_scalar_type(block[name].max(initial=0))) for name in ENTRY.names or ()])


class Ledger:
    def __init__(self) -> None:
        self._file, self._size = SpooledTemporaryFile(HELD_BYTES), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # For each block of a topic, this has the place in the file at which each range of keys starts.
        self._starts: dict[str, list[Ints]] = defaultdict(list)

    def add(self, by_topic: Mapping[str, Entries]) -> None:
        for topic, given in by_topic.items():
            block = given.astype(ENTRY, copy=False)
            ranges = (block["key"] >> np.uint64(64 - RANGE_BITS)).astype(np.uint16)
            self._starts[topic].append(self._size + np.append(0, np.bincount(ranges, None, 2**RANGE_BITS).cumsum()))
            try:
                self._file.seek(self._size * ENTRY.itemsize)
                self._file.write(block[np.argsort(ranges, kind="stable")].tobytes())
                self._file.flush()
            except OSError as error:
                raise no_temporary_space("hashes", error) from None
            self._size += len(block)

    @property
    def topics(self) -> list[str]:
        return list(self._starts)

    def parts(self, topic: str) -> Iterator[Entries]:
        """A topic's entries, some at a time. Those that share a key always come together."""
        starts = np.array(self._starts[topic])
        portions = (starts - starts[:, :1]).sum(axis=0)[:-1] // JOINED_ENTRIES
        cuts = [*np.unique(portions, return_index=True)[1], 2**RANGE_BITS]
        for first, end in pairwise(cuts):
            yield np.concatenate([self._read(*each) for each in starts[:, [first, end]].tolist()])

    def _read(self, first: int, end: int) -> Entries:
        self._file.seek(first * ENTRY.itemsize)
        return np.frombuffer(self._file.read((end - first) * ENTRY.itemsize), ENTRY)


def units_of(joined: Entries) -> Ints:
    return np.where(joined["unit"] == 0, own_keys(joined["row"]), joined["unit"])


def once_a_unit(joined: Entries, *fields: str) -> Flags:
    """The first of the entries that share their unit, side and key, and these further fields."""
    if not joined["unit"].any():
        return np.ones(len(joined), bool)
    return first_of_each(
        hash_together([units_of(joined), *(joined[each] for each in ("side", "key", *fields))], len(joined))
    )


class Grouped:
    """Some entries by their key.

    Attributes
    ----------
    groups : The number of each entry's key.
    counts : For each side and key, how many units have an entry.
    first_real_rows : For each key, the first real row that has it.
    """

    def __init__(self, joined: Entries) -> None:
        keys, self.groups = np.unique(joined["key"], return_inverse=True)
        sides = np.where(once_a_unit(joined), joined["side"], -1)
        self.counts = np.array([np.bincount(self.groups[sides == side], None, len(keys)) for side in range(3)])
        is_real, self.first_real_rows = joined["side"] == REAL, np.full(len(keys), np.iinfo(np.int64).max)
        np.minimum.at(self.first_real_rows, self.groups[is_real], joined["row"][is_real])
