"""The fitted blocks of one comparison, which turn any further rows into the same features."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dre.columns.alike import StoredColumn
from dre.columns.cells import Cells
from dre.columns.matching import check_distinct, match_columns
from dre.columns.nested import Nesting
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError
from dre.features.block import Block, ColumnReader
from dre.features.numeric import Numeric
from dre.models.rows import Rows
from dre.settings import Settings

HELD_COLUMNS = 4  # Blocks are in the order of their columns, so a column that has been passed is seldom needed again.


@dataclass(frozen=True, repr=False)
class Encoding:
    """How the cells of two tables become features.

    Attributes
    ----------
    readers : A reader for each compared column.
    blocks : The blocks, in the order of their features.
    number_blocks, code_blocks : The block behind each number, and behind each code, of the encoded rows.
    real_names : The real table's columns, with the parts of its nested columns.
    """

    readers: Mapping[str, ColumnReader]
    blocks: tuple[Block, ...]
    number_blocks: tuple[Block, ...]
    code_blocks: tuple[Block, ...]
    real_names: tuple[str, ...]
    nesting: Nesting

    def replay(self, table: RawTable, side: int) -> Rows:
        """Encode further rows of the real (0) or the other (1) table, which `nesting` has unpacked."""
        return self._encode(lambda name: self.readers[name].read(table, side))

    def transform(self, table: RawTable, settings: Settings) -> Rows:
        """Encode rows of a third table, in any spelling."""
        check_distinct(table, self.real_names)
        table = self.nesting.unpacked(table)
        counterparts = match_columns(self.real_names, self.nesting.has_names, table)
        if absent := [name for name in self.readers if name not in counterparts]:
            raise InputError(f"{table.label} lacks columns that the model uses: {', '.join(absent)}.")
        reader = TableReader(table, settings)
        return self._encode(lambda name: self.readers[name].read_third(StoredColumn(reader, counterparts[name])))

    def _encode(self, read: Callable[[str], Cells]) -> Rows:
        read = lru_cache(HELD_COLUMNS)(read)
        return Rows.side_by_side([block.encode([read(name) for name in block.columns]) for block in self.blocks])

    @property
    def number_positions(self) -> dict[str, int]:
        """Where each column that holds numbers has them, as they stand, among the numbers of the encoded rows."""
        blocks = enumerate(self.number_blocks)
        return {block.columns[0]: position for position, block in blocks if isinstance(block, Numeric)}

    def without(self, rows: Rows, names: Set[str]) -> Rows:
        """The features of these rows that none of the named columns has a part in."""
        numbers, codes = (
            np.array([names.isdisjoint(block.columns) for block in blocks], bool)
            for blocks in (self.number_blocks, self.code_blocks)
        )
        return rows.with_columns(numbers, codes)
