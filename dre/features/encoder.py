"""One encoder for both tables, and for any rows that are scored later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre.columns.alike import StoredColumn, read_like
from dre.columns.cells import Cells
from dre.columns.matching import check_distinct, match_columns
from dre.columns.nested import Nesting
from dre.columns.pairing import Column, ColumnPair
from dre.columns.raw import RawTable
from dre.columns.reading import Conventions, TableReader
from dre.columns.steps import Recipe
from dre.errors import InputError
from dre.features.codecs import Levels, Scale
from dre.models.arrays import Floats, Ints, evenly_spaced
from dre.models.rows import Rows
from dre.settings import Settings

EXAMPLE_ROWS = 500


@dataclass(frozen=True, repr=False)
class EncodedColumn:
    """A column's part of `Rows`: numbers if it has any, and codes if it has more than one state."""

    standard: Floats | None
    ranks: Floats | None
    codes: Ints | None


@dataclass(frozen=True, repr=False)
class Codec:
    column: Column
    conventions: Conventions
    example: Cells  # some real cells, the least and greatest among them, to read later rows alike
    scale: Scale | None
    levels: Levels
    recipes: tuple[Recipe, ...]  # for further rows of the real and of the synthetic table

    @property
    def has_codes(self) -> bool:
        return self.scale is None or self.levels.count > 1

    def encode(self, sides: Sequence[Cells]) -> EncodedColumn:
        codes = np.concatenate([self.levels.encode(side) for side in sides]) if self.has_codes else None
        if self.scale is None:
            return EncodedColumn(None, None, codes)
        numbers = np.concatenate([side.numbers for side in sides])
        standard, ranks = self.scale.standard(numbers), self.scale.ranks(numbers)
        return EncodedColumn(standard.astype(np.float32), ranks.astype(np.float32), codes)


@dataclass(frozen=True, repr=False)
class Encoder:
    codecs: tuple[Codec, ...]
    real_names: tuple[str, ...]  # with the parts of nested columns
    nesting: Nesting

    def transform(self, table: RawTable, settings: Settings) -> Rows:
        """Rows of a third table, in any spelling."""
        check_distinct(table, self.real_names)
        table = self.nesting.unpacked(table)
        counterparts = match_columns(self.real_names, self.nesting.has_names, table)
        if absent := [codec.column.name for codec in self.codecs if codec.column.name not in counterparts]:
            raise InputError(f"{table.label} lacks columns that the model uses: {', '.join(absent)}.")
        reader, parts = TableReader(table, settings), []
        for codec in self.codecs:
            cells = read_like(StoredColumn(reader, counterparts[codec.column.name]), codec.conventions, codec.example)
            parts.append(codec.encode([as_kind(cells, codec.column)]))
        return self.assemble(parts, len(table))

    def replay(self, partition: RawTable, side: int) -> Rows:
        """Further rows of the real (0) or synthetic (1) table, already unpacked by `nesting`."""
        cells = (as_kind(codec.recipes[side].read(partition), codec.column) for codec in self.codecs)
        parts = [codec.encode([each]) for codec, each in zip(self.codecs, cells, strict=True)]
        return self.assemble(parts, len(partition))

    def assemble(self, parts: Sequence[EncodedColumn], n_rows: int) -> Rows:
        def stack(columns: Sequence[np.ndarray | None], dtype: type) -> np.ndarray:
            present = [column for column in columns if column is not None]
            return np.column_stack(present) if present else np.empty((n_rows, 0), dtype)

        coded = [codec.levels for codec in self.codecs if codec.has_codes]
        return Rows(
            stack([part.standard for part in parts], np.float32),
            stack([part.ranks for part in parts], np.float32),
            stack([part.codes for part in parts], np.int32),
            tuple(levels.count for levels in coded),
            tuple(levels.common for levels in coded),
        )

    @property
    def owners(self) -> tuple[list[str], list[str]]:
        """The column behind each number and behind each code of `Rows`."""
        return (
            [codec.column.name for codec in self.codecs if codec.scale is not None],
            [codec.column.name for codec in self.codecs if codec.has_codes],
        )


def as_kind(cells: Cells, column: Column) -> Cells:
    return cells.all_labels() if column.kind == "categorical" else cells


def fit_codec(pair: ColumnPair, real: Cells, sides: Sequence[Cells]) -> Codec:
    rows = evenly_spaced(np.arange(len(real.numbers)), EXAMPLE_ROWS)
    if len(real.number_counts[0]):
        rows = np.append(rows, [np.nanargmin(real.numbers), np.nanargmax(real.numbers)])
    example = real.taken(rows)
    if len(example.vocabulary) > EXAMPLE_ROWS:
        example = example.without_labels(example.label_counts == 0)
    return Codec(pair.column, pair.conventions, example, Scale.fit(sides), Levels.fit(sides), pair.recipes)
