"""One encoder for both tables, and for any rows that are scored later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre.errors import InputError
from dre.models.arrays import Floats, Ints
from dre.models.rows import Rows
from dre.settings import Settings
from dre.tables.align import check_distinct, match_columns
from dre.tables.cells import NO_LABEL, Cells
from dre.tables.codecs import Levels, Scale
from dre.tables.columns import Column, ColumnPair
from dre.tables.declarations import Declaration
from dre.tables.raw import RawTable
from dre.tables.reading import TableReader, read_like
from dre.tables.steps import Recipe


@dataclass(frozen=True, repr=False)
class EncodedColumn:
    """A column's part of `Rows`: numbers if it has any, and codes if it has more than one state."""

    standard: Floats | None
    ranks: Floats | None
    codes: Ints | None


@dataclass(frozen=True, repr=False)
class Codec:
    column: Column
    declaration: Declaration
    kept_words: frozenset[str]
    example: Cells  # the meaning and range of the real numbers, to read later rows alike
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
    real_names: tuple[str, ...]
    has_names: bool

    def transform(self, table: RawTable, settings: Settings) -> Rows:
        """Rows of a third table, in any spelling."""
        check_distinct(table, self.real_names)
        counterparts = match_columns(self.real_names, self.has_names, table)
        if absent := [codec.column.name for codec in self.codecs if codec.column.name not in counterparts]:
            raise InputError(f"{table.label} lacks columns that the model uses: {', '.join(absent)}.")
        reader, parts = TableReader(table, settings), []
        for codec in self.codecs:
            name = counterparts[codec.column.name]
            is_truth = codec.example.meaning == "boolean"  # a few rows may show only two of yes, no and maybe
            reading = reader.read(reader.stored(name), codec.declaration, codec.kept_words, is_truth)
            cells = read_like(reading, codec.example, f"{table.label}, column {name},").cells
            parts.append(codec.encode([as_kind(cells, codec.column)]))
        return self.assemble(parts, len(table))

    def replay(self, partition: RawTable, side: int) -> Rows:
        """Further rows of the real (0) or synthetic (1) table."""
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
    ends = real.number_counts[0][[0, -1]] if len(real.number_counts[0]) else np.empty(0)
    example = Cells(ends, np.full(len(ends), NO_LABEL), meaning=real.meaning)
    scale, levels = Scale.fit(sides), Levels.fit(sides)
    return Codec(pair.column, pair.declaration, pair.kept_words, example, scale, levels, pair.recipes)
