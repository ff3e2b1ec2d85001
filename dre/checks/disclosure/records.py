"""Rows as an intruder compares them: which cells are equal, and how far apart their numbers lie."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pandas.util import hash_array

from dre.columns.cells import NO_LABEL, Cells
from dre.columns.keys import hash_texts
from dre.columns.matching import canonical_order
from dre.features.encoding import Encoding
from dre.features.numeric import Numeric
from dre.features.scales import Scale
from dre.models.arrays import Flags, Floats, Ints, hash_together, one_a_unit, rows_at

Read = Callable[[str], Cells]  # This gives a compared column of some rows, by its name.

_ARRAYS = ("values", "numbers", "hashes", "row_numbers", "units")


@dataclass(frozen=True, repr=False)
class Records:
    """Some rows of one table. A label's hash needs no vocabulary, so no table's values are favoured.

    Attributes
    ----------
    values : A hash of each cell, in the shape (rows, columns). It is even for a number, and odd for a label or a gap.
    numbers : The standard scores of the columns that hold numbers, with 0 where a cell has none.
    hashes : One for each row, which identical rows share.
    row_numbers : Where the rows stand in their table.
    units : A number that the rows of one person share.
    """

    values: Ints
    numbers: Floats
    hashes: Ints
    row_numbers: Ints
    units: Ints

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, index: slice | Ints | Flags) -> Records:
        return replace(self, **{name: rows_at(getattr(self, name), index) for name in _ARRAYS})

    @classmethod
    def joined(cls, parts: Sequence[Records]) -> Records:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS))

    def one_a_unit(self, rng: np.random.Generator) -> Records:
        """A random row of each person. Unlike a person's own rows, these are independent of each other."""
        chosen = one_a_unit(self.units, rng)
        return self if len(chosen) == len(self) else self[chosen]

    @property
    def is_label(self) -> Flags:
        return (self.values & 1).astype(bool)


@dataclass(frozen=True, repr=False)
class RecordReader:
    """Turns the compared columns of any table into records.

    Attributes
    ----------
    names : The columns, in the order of a record's values.
    scales : Those of the columns that hold numbers.
    free_texts : These do not count in a row's hash, so a copy with another text is still a verbatim copy.
    """

    names: tuple[str, ...]
    scales: Mapping[str, Scale]
    free_texts: frozenset[str]

    @classmethod
    def of(cls, encoding: Encoding) -> RecordReader:
        names = tuple(sorted(encoding.readers, key=canonical_order))
        scales = {block.columns[0]: block.scale for block in encoding.blocks if isinstance(block, Numeric)}
        texts = frozenset(name for name in names if encoding.readers[name].column.kind == "text")
        return cls(names, scales, texts if len(texts) < len(names) else frozenset())

    def only(self, names: Sequence[str]) -> RecordReader:
        return replace(self, names=tuple(names))

    def read(self, read: Read, row_numbers: Ints, units: Ints) -> Records:
        n_rows = len(row_numbers)
        values, numbers = np.empty((len(self.names), n_rows), np.uint32), []
        hashes: Ints = np.zeros(n_rows, np.uint64)
        for place, name in enumerate(self.names):
            column = self.hash_cells(name, cells := read(name))
            # The place is part of the hash, so that equal hashes are equal cells of one column.
            values[place] = (hash_array(column + np.uint64(place)) << 1).astype(np.uint32) | np.isnan(cells.numbers)
            if name in self.scales:
                numbers.append(np.nan_to_num(self.scales[name].standard(cells.numbers)).astype(np.float32))
            if name not in self.free_texts:
                hashes = hash_together([hashes, column], n_rows)
        scores = np.array(numbers, np.float32).reshape(len(numbers), n_rows)
        return Records(np.ascontiguousarray(values.T), np.ascontiguousarray(scores.T), hashes, row_numbers, units)

    def hash_cells(self, name: str, cells: Cells) -> Ints:
        """Cells that differ only by the rounding of their storage get one hash."""
        numbers = self.scales[name].rounded(cells.numbers) if name in self.scales else cells.numbers
        hashes = hash_array(np.where(np.isnan(numbers), np.inf, numbers) + 0.0)
        return np.where(cells.labels == NO_LABEL, hashes, cells.spread(hash_texts(cells.vocabulary), 0))


def count_in(table: Ints, values: Ints) -> Ints:
    """How often each of `values` occurs in the same column of `table`."""
    counts = np.empty(values.shape, np.int32)
    for place, (column, sought) in enumerate(zip(table.T, values.T, strict=True)):
        ordered = np.sort(column)
        counts[:, place] = np.searchsorted(ordered, sought, "right") - np.searchsorted(ordered, sought)
    return counts
