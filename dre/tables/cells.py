"""What each cell of a column holds, however it was stored: a number, a label or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.models.arrays import Flags, Floats, Ints
from dre.tables.dates import seconds_of

Meaning = Literal["numeric", "date", "boolean"]
NO_LABEL = -1


@dataclass(frozen=True, repr=False)
class Cells:
    numbers: Floats  # NaN where a cell holds none
    labels: Ints  # positions in `vocabulary`, or NO_LABEL
    vocabulary: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))  # distinct
    meaning: Meaning = "numeric"  # of the numbers

    @property
    def is_missing(self) -> Flags:
        return np.isnan(self.numbers) & (self.labels == NO_LABEL)

    @cached_property
    def label_counts(self) -> Ints:
        return np.bincount(self.labels + 1, minlength=len(self.vocabulary) + 1)[1:]

    @cached_property
    def number_counts(self) -> tuple[Floats, Ints]:
        """The distinct numbers in order, and how often each occurs."""
        return np.unique(self.numbers[~np.isnan(self.numbers)], return_counts=True)

    def spread(self, per_label: np.ndarray, otherwise: float) -> np.ndarray:
        """A value for each row from a value for each label."""
        return np.append(per_label, np.array(otherwise, dtype=per_label.dtype))[self.labels]

    def without_labels(self, dropped: Flags, numbers: Floats | None = None) -> "Cells":
        """Turn some labels into the given numbers, or into missing cells."""
        if not dropped.any():
            return self
        positions = np.where(dropped, NO_LABEL, np.cumsum(~dropped) - 1).astype(np.int32)
        values = self.numbers
        if numbers is not None:
            values = np.where(self.spread(dropped, False), self.spread(numbers, np.nan), values)
        return Cells(values, self.spread(positions, NO_LABEL), self.vocabulary.filter(~dropped), self.meaning)

    def with_labels(self, rows: Flags, positions: Ints, texts: pa.Array) -> "Cells":
        """Give the chosen rows `texts[positions]` in place of their numbers."""
        if not rows.any():
            return self
        merged = pa.concat_arrays([self.vocabulary, texts.cast(pa.large_string())]).dictionary_encode()
        labels = self.labels.copy()
        labels[rows] = len(self.vocabulary) + positions
        labels = np.append(merged.indices.to_numpy(), np.int32(NO_LABEL))[labels]
        return Cells(np.where(rows, np.nan, self.numbers), labels, merged.dictionary, self.meaning)

    def with_value_labels(self, names: Mapping[object, str]) -> "Cells":
        """Replace the codes of a Stata or SPSS column by their labels."""
        coded = {float(code): name.strip() for code, name in names.items() if isinstance(code, int | float)}
        codes = np.array(sorted(coded))
        rows = np.isin(self.numbers, codes)
        texts = pa.array([coded[code] for code in codes], pa.large_string())
        return self.with_labels(rows, np.searchsorted(codes, self.numbers[rows]), texts)

    def all_labels(self) -> "Cells":
        """Give each number its one spelling, so that 1 and 1.0 are one level."""
        distinct = self.number_counts[0]
        rows = ~np.isnan(self.numbers)
        return self.with_labels(rows, np.searchsorted(distinct, self.numbers[rows]), self.spell(distinct))

    def spell(self, numbers: Floats) -> pa.Array:
        if self.meaning == "boolean":
            return pa.array(np.where(numbers == 1, "true", "false"))
        if self.meaning == "date":
            fits = np.abs(numbers) < 1e15  # as milliseconds in 64 bits
            moments = (np.where(fits, numbers, 0) * 1000).round().astype(np.int64).astype("datetime64[ms]")
            return pc.if_else(fits, np.datetime_as_string(moments, unit="auto"), pa.array(numbers).cast(pa.string()))
        whole = (numbers == numbers.round()) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        with np.errstate(over="ignore"):
            return pc.if_else(whole, integers, pa.array(numbers.astype(np.float32)).cast(pa.string()))


def stored_cells(column: pa.ChunkedArray) -> Cells:
    """Typed storage as numbers; anything else as trimmed labels, still to be read."""
    kind = column.type
    if pa.types.is_dictionary(kind) and kind.value_type not in (pa.string(), pa.large_string()):
        return stored_cells(pa.chunked_array([chunk.dictionary_decode() for chunk in column.chunks], kind.value_type))
    nothing = np.full(len(column), NO_LABEL, np.int32)
    if pa.types.is_temporal(kind):
        return Cells(seconds_of(column), nothing, meaning="date")
    if pa.types.is_boolean(kind):
        return Cells(column.cast(pa.float64()).to_numpy(), nothing, meaning="boolean")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return Cells(column.cast(pa.float64(), safe=False).to_numpy() + 0.0, nothing)
    if not pa.types.is_dictionary(kind):
        column = _as_text(column).dictionary_encode()
    encoded = column.unify_dictionaries().combine_chunks()
    texts = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string()).fill_null(""))
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    texts = pc.replace_substring(texts, "\r\n", "\n")
    positions = encoded.indices.cast(pa.int32()).fill_null(NO_LABEL).to_numpy()
    rows = positions != NO_LABEL
    cells = Cells(np.full(len(column), np.nan), nothing).with_labels(rows, positions[rows], texts)
    blank = pc.equal(cells.vocabulary, "").to_numpy(zero_copy_only=False)
    return cells.without_labels(blank | (cells.label_counts == 0))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # lists, records and bytes that are not text
        texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())


def infinities_as_labels(cells: Cells) -> Cells:
    infinite = np.isinf(cells.numbers)
    signs = (cells.numbers[infinite] > 0).astype(np.int32)
    return replace(cells, numbers=cells.numbers + 0.0).with_labels(infinite, signs, pa.array(["-inf", "inf"]))
