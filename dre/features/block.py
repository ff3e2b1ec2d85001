"""What a block of features provides, and the columns from which it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dre.columns.alike import StoredColumn, read_like
from dre.columns.cells import Cells
from dre.columns.pairing import Column
from dre.columns.raw import RawTable
from dre.columns.reading import Conventions
from dre.columns.steps import Recipe
from dre.features.levels import Levels
from dre.features.scales import Scale
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False)
class ColumnReader:
    """Reads further rows of a compared column as its sample was read."""

    column: Column
    recipes: tuple[Recipe, ...]  # The real table's comes first, and the other table's second.
    conventions: Conventions
    example: Cells  # Some real cells, with the least and the greatest, settle what a third table leaves open.

    def read(self, table: RawTable, side: int) -> Cells:
        """Read rows of the real (0) or the other (1) table."""
        return self.as_kind(self.recipes[side].read(table))

    def read_third(self, column: StoredColumn) -> Cells:
        """Read the column of a table that may be spelled in yet another way."""
        return self.as_kind(read_like(column, self.conventions, self.example))

    def as_kind(self, cells: Cells) -> Cells:
        return cells.all_labels() if self.column.kind == "categorical" else cells


@dataclass(frozen=True, repr=False)
class PooledColumn:
    """A compared column in the samples of both tables."""

    column: Column
    sides: tuple[Cells, Cells]

    @cached_property
    def scale(self) -> Scale | None:
        """This is None if no cell holds a number."""
        return Scale.fit(self.sides)

    @cached_property
    def levels(self) -> Levels:
        return Levels.fit(self.sides)


@dataclass(frozen=True, repr=False)
class EarlierColumns:
    """The columns that came before one. Each is read again when asked for, since all at once would fill the memory."""

    readers: dict[str, ColumnReader]
    samples: tuple[RawTable, RawTable]

    def read(self, name: str) -> PooledColumn:
        reader = self.readers[name]
        return PooledColumn(reader.column, (reader.read(self.samples[0], 0), reader.read(self.samples[1], 1)))


@dataclass(frozen=True, repr=False)
class Block(ABC):
    """Features made from some columns. Blame on the features is shared equally among those columns."""

    columns: tuple[str, ...]

    @classmethod
    @abstractmethod
    def fit(cls, new: PooledColumn, earlier: EarlierColumns) -> Iterator[Self]:
        """The blocks of this kind that a column gives, alone or with earlier ones.

        They must treat the two sides alike. A block that knew which table is real would pass that on to the models.
        """

    @abstractmethod
    def encode(self, cells: Sequence[Cells]) -> Rows:
        """The features of some rows, from the cells of each of `columns`."""
