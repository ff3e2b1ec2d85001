"""The fitted blocks of one comparison, which turn any further rows into the same features."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import partial

import numpy as np

from dre.columns.alike import StoredColumn
from dre.columns.cells import Cells
from dre.columns.matching import check_distinct, match_columns
from dre.columns.nested import Nesting
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError
from dre.features.block import Block, ColumnReader
from dre.models.rows import Rows
from dre.settings import Settings


@dataclass(frozen=True, repr=False)
class Encoding:
    """How the cells of two tables become features.

    Attributes
    ----------
    readers : A reader for each compared column.
    blocks : The blocks, in the order of their features.
    makers, sources : The block and the columns behind each feature of the encoded rows.
    real_names : The real table's columns, with the parts of its nested columns.
    """

    readers: Mapping[str, ColumnReader]
    blocks: tuple[Block, ...]
    makers: tuple[Block, ...]
    sources: tuple[tuple[str, ...], ...]
    real_names: tuple[str, ...]
    nesting: Nesting

    def replay(self, table: RawTable, side: int) -> Rows:
        """Encode further rows of the real (0) or the other (1) table, which `nesting` has unpacked."""
        return self._encode(partial(self.read, table=table, side=side))

    def read(self, name: str, table: RawTable, side: int) -> Cells:
        return self.readers[name].read(table, side)

    def transform(self, table: RawTable, settings: Settings) -> Rows:
        """Encode rows of a third table, in any spelling."""
        return self._encode(self.reader_of(table, settings))

    def reader_of(self, table: RawTable, settings: Settings) -> Callable[[str], Cells]:
        """A function that reads a compared column of a third table, given the real column's name."""
        check_distinct(table, self.real_names)
        table = self.nesting.unpacked(table)
        counterparts = match_columns(self.real_names, self.nesting.has_names, table)
        if absent := [name for name in self.readers if name not in counterparts]:
            raise InputError(f"{table.label} lacks columns that the model uses: {', '.join(absent)}.")
        reader = TableReader(table, settings)
        return lambda name: self.readers[name].read_third(StoredColumn(reader, counterparts[name]))

    def _encode(self, read: Callable[[str], Cells]) -> Rows:
        """Each column is read once, and dropped after the last block that needs it."""
        last_uses = {name: block for block in self.blocks for name in block.columns}
        held, parts = dict[str, Cells](), []
        for block in self.blocks:
            held |= {name: read(name) for name in block.columns if name not in held}
            parts.append(block.encode([held[name] for name in block.columns]))
            held = {name: cells for name, cells in held.items() if last_uses[name] is not block}
        return Rows.side_by_side(parts)

    def without(self, rows: Rows, names: Set[str]) -> Rows:
        """The features of these rows that none of the named columns has a part in."""
        return rows.with_features(np.array([names.isdisjoint(columns) for columns in self.sources]))
