"""Which rows of a table belong to one unit: a person, a household, or whatever else the table follows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.util import hash_array

from dre.columns.keys import NO_KEY, hash_texts, key_hashes, own_keys
from dre.columns.matching import canonical_order, match_columns, match_names
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.io.partitions import taken
from dre.models.arrays import Ints, hash_together

PADDING = "(nothing to compare)"


@dataclass(frozen=True)
class Owners:
    """The unit of each row of a table that stands between a person's table and its grandchildren."""

    keys: pd.Index = field(repr=False)
    units: Ints = field(repr=False)

    def units_of(self, keys: Ints) -> Ints:
        """A key without an owner is a unit of its own."""
        places = self.keys.get_indexer(keys)
        return np.where(places < 0, keys, np.append(self.units, np.uint64(NO_KEY))[places])


@dataclass(frozen=True)
class Grouping:
    """Rows with one value in `column` are one unit.

    Attributes
    ----------
    reason : Why this column was taken.
    real_names, has_names : The real table's columns, by which those of an array are matched.
    is_kept_whole : Whether the release must keep a unit's rows together. If not, only the folds and counts use units.
    placeholder : The hash of a key that stands for no one, and so counts as an empty cell.
    linked : In a linked table, the columns of its links, each with the reason why it is not scored.
    pads : Whether the table has only keys and names, and so gets a constant column for the stages to work on.
    owners : In a table whose key leads to the unit through other tables, the unit of each key.
    """

    column: str
    reason: str = ""
    real_names: tuple[str, ...] = ()
    has_names: bool = True
    is_kept_whole: bool = True
    placeholder: int = NO_KEY
    linked: Mapping[str, str] = field(default_factory=dict)
    pads: bool = False
    owners: Owners | None = field(default=None, compare=False)

    @property
    def keys(self) -> dict[str, str]:
        """The columns whose values are never scored, each with the reason."""
        return {self.column: f"it says whose each row is: {self.reason}"} | dict(self.linked)

    def counterpart(self, table: RawTable, name: str) -> str | None:
        if not self.real_names or (self.has_names and table.has_names and name in table.names):
            return match_names([name], table.names).get(name)
        return match_columns(self.real_names, self.has_names, table).get(name)

    def marked(self, table: RawTable, copies: str | None) -> RawTable:
        """The table with its `unit_keys`. A row without a key is a unit of its own."""
        name = self.counterpart(table, self.column)
        if name is None or table.names.count(name) > 1:
            return table
        if self.pads:
            table = replace(table, cells=table.cells.append_column(PADDING, [np.zeros(len(table), np.int8)]))
        keys = key_hashes(table.cells.column(name))
        units = self.owners.units_of(keys) if self.owners else keys
        # Each copy of a release may number its people from 1.
        numbering = [key_hashes(table.cells.column(each)) for each in _copies_column(table, copies)]
        if numbering := numbering or ([] if table.replicates is None else [table.replicates]):
            units = hash_together([units, *numbering], len(table)) | np.uint64(1)
        return replace(
            table, unit_keys=np.where((keys == NO_KEY) | (keys == self.placeholder), own_keys(table.row_numbers), units)
        )


def _copies_column(table: RawTable, copies: str | None) -> list[str]:
    found = match_names([copies], table.names).values() if copies else ()
    return [name for name in found if table.names.count(name) == 1]


def in_canonical_order(reader: TableReader, keys: set[str]) -> RawTable:
    """The reader's rows, a unit at a time. The order follows from their content, and not from the file's or the `keys`.

    Every seeded choice goes by position. In this order, a file whose rows are shuffled gets the same report.
    """
    table = reader.table
    if table.unit_keys is None or len(set(table.names)) < len(table.names):
        return table
    names = sorted(set(table.names) - keys, key=canonical_order)
    rows = hash_together((_content_hashes(reader, name) for name in names), len(table))
    units, distinct = pd.factorize(table.unit_keys)
    contents = np.zeros(len(distinct), np.uint64)
    np.add.at(contents, units, hash_array(rows))
    ties = hash_together((key_hashes(table.cells.column(name)) for name in sorted(keys & {*table.names})), len(table))
    return taken(table, np.lexsort((ties, rows, table.unit_keys, contents[units])))


def _content_hashes(reader: TableReader, name: str) -> Ints:
    cells = reader.read_leniently(name).cells
    with np.errstate(over="ignore"):  # A table that was stored in single precision keeps its order.
        numbers = hash_array(np.nan_to_num(cells.numbers, nan=np.inf).astype(np.float32) + np.float32(0))
    return numbers + cells.spread(hash_texts(cells.vocabulary), 0)
