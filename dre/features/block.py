"""What a block of features provides, and the columns from which it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dre.columns.alike import StoredColumn, read_like
from dre.columns.cells import Cells
from dre.columns.pairing import Column
from dre.columns.raw import RawTable
from dre.columns.reading import Conventions
from dre.columns.steps import Recipe
from dre.features.levels import Levels
from dre.features.scales import Scale
from dre.models.arrays import Ints, count_units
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
    """A compared column in the samples of both tables. `units` has each row's, unless every row is its own."""

    column: Column
    sides: tuple[Cells, Cells]
    units: Ints | None = None

    def count(self, values: Ints, size: int, rows: Ints | slice = slice(None)) -> Ints:
        """For each of `size` values, the units that have it, given the value in each of some pooled rows."""
        return (
            np.bincount(values, minlength=size) if self.units is None else count_units(values, self.units[rows], size)
        )

    @cached_property
    def scale(self) -> Scale | None:
        """This is None if no cell holds a number."""
        return Scale.fit(self.sides)

    @cached_property
    def levels(self) -> Levels:
        return Levels.fit(self.sides)


@dataclass(frozen=True, repr=False)
class Block(ABC):
    """Features made from some columns."""

    columns: tuple[str, ...]

    @abstractmethod
    def encode(self, cells: Sequence[Cells]) -> Rows:
        """The features of some rows, from the cells of each of `columns`."""

    def encode_sampled(self, cells: Sequence[Cells]) -> Rows:
        """For rows that the block was fitted on. A block that counts rows must leave each out of its own count."""
        return self.encode(cells)

    def sources(self, feature: int) -> tuple[str, ...]:
        """The columns that share the blame on one of this block's features equally."""
        return self.columns


@dataclass(frozen=True, repr=False)
class ColumnBlock(Block):
    """A column as it stands. Every model sees these features, and they alone decide how near two rows are."""

    @classmethod
    @abstractmethod
    def fit(cls, pooled: PooledColumn) -> Iterator[Self]:
        """This must treat the two sides alike. A block that knew which is real would pass that on to the models."""
