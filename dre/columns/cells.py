"""What each cell of a column holds, however it was stored: a number, a label or nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.calendars import LARGEST_SECONDS, seconds_of
from dre.columns.durations import spell_duration
from dre.columns.numbers import EXACT_WHOLE
from dre.models.arrays import Flags, Floats, Ints

Meaning = Literal["numeric", "date", "duration", "boolean"]  # A time of day is the duration since midnight.
TIMES = ("date", "duration")
NO_LABEL = -1
MAX_CODES = 12  # A numeric column may hold so many labels, such as N for "not applicable".


@dataclass(frozen=True, repr=False)
class Cells:
    numbers: Floats  # A cell that holds no number has NaN.
    labels: Ints  # Each is a position in `vocabulary`, or NO_LABEL.
    # Each label stands here once.
    vocabulary: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))
    meaning: Meaning = "numeric"  # This says what the numbers stand for.

    @classmethod
    def of_numbers(cls, numbers: Floats, meaning: Meaning = "numeric") -> Cells:
        return cls(numbers, np.full(len(numbers), NO_LABEL, np.int32), meaning=meaning)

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

    def share(self, chosen: Flags) -> float:
        """Of the rows that hold a label, those that hold one of the chosen."""
        return float(self.label_counts[chosen].sum() / max(int(self.label_counts.sum()), 1))

    def is_mostly(self, read: Flags) -> bool:
        """Whether the labels that were read make up the column, with the others as its codes."""
        n_read, n_other = int(read.sum()), int((~read).sum())
        return n_other <= min(n_read - 1, MAX_CODES) or self.share(read) >= 0.9

    def spread(self, per_label: np.ndarray, otherwise: float) -> np.ndarray:
        """A value for each row from a value for each label."""
        return np.append(per_label, np.array(otherwise, dtype=per_label.dtype))[self.labels]

    def without_labels(self, dropped: Flags, numbers: Floats | None = None) -> Cells:
        """Turn some labels into the given numbers, or into missing cells."""
        if not dropped.any():
            return self
        positions = np.where(dropped, NO_LABEL, np.cumsum(~dropped) - 1).astype(np.int32)
        values = self.numbers
        if numbers is not None:
            values = np.where(self.spread(dropped, False), self.spread(numbers, np.nan), values)
        return Cells(values, self.spread(positions, NO_LABEL), self.vocabulary.filter(~dropped), self.meaning)

    def with_labels(self, rows: Flags, positions: Ints, texts: pa.Array) -> Cells:
        """Give the chosen rows `texts[positions]` in place of their numbers."""
        if not rows.any():
            return self
        merged = pa.concat_arrays([self.vocabulary, texts.cast(pa.large_string())]).dictionary_encode()
        labels = self.labels.copy()
        labels[rows] = len(self.vocabulary) + positions
        labels = np.append(merged.indices.to_numpy(), np.int32(NO_LABEL))[labels]
        return Cells(np.where(rows, np.nan, self.numbers), labels, merged.dictionary, self.meaning)

    def relabelled(self, texts: pa.Array) -> Cells:
        """With a new text for each label, or null to keep it. Labels that become equal become one."""
        merged = pc.coalesce(texts.cast(pa.large_string()), self.vocabulary).dictionary_encode()
        labels = self.spread(merged.indices.to_numpy(), NO_LABEL)
        return Cells(self.numbers, labels, merged.dictionary, self.meaning)

    def with_value_labels(self, names: Mapping[object, str]) -> Cells:
        """Replace the codes of a Stata or SPSS column, be they numbers or texts, by their labels."""
        names = {code: name for code, name in names.items() if name.strip()}
        texts = _cleaned(pa.array(list(names.values()), pa.large_string()))
        words = _cleaned(pa.array([code if isinstance(code, str) else None for code in names], pa.large_string()))
        codes = pa.array([None if isinstance(code, str) else code for code in names], pa.float64())
        positions = pc.index_in(self.numbers, codes).fill_null(NO_LABEL).to_numpy()
        labelled = self.relabelled(texts.take(pc.index_in(self.vocabulary, words)))
        return labelled.with_labels(positions != NO_LABEL, positions[positions != NO_LABEL], texts)

    def numbers_as_labels(self, rows: Flags) -> Cells:
        """Give each number its one spelling, so that 1 and 1.0 are one level."""
        distinct, positions = np.unique(self.numbers[rows], return_inverse=True)
        return self.with_labels(rows, positions, self.spell(distinct))

    def all_labels(self) -> Cells:
        return self.numbers_as_labels(~np.isnan(self.numbers))

    def taken(self, rows: Ints) -> Cells:
        return Cells(self.numbers[rows], self.labels[rows], self.vocabulary, self.meaning)

    def spell(self, numbers: Floats) -> pa.Array:
        if self.meaning == "boolean":
            return pa.array(np.where(numbers == 1, "true", "false"))
        if self.meaning == "duration":
            return pa.array(map(spell_duration, numbers.tolist()), pa.string())
        if self.meaning == "date":
            fits = np.abs(numbers) < LARGEST_SECONDS
            moments = (np.where(fits, numbers, 0) * 1000).round().astype(np.int64).astype("datetime64[ms]")
            return pc.if_else(fits, np.datetime_as_string(moments, unit="auto"), pa.array(numbers).cast(pa.string()))
        whole = (numbers == numbers.round()) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        with np.errstate(over="ignore"):
            return pc.if_else(whole, integers, pa.array(numbers.astype(np.float32)).cast(pa.string()))


def stored_cells(column: pa.ChunkedArray) -> Cells:
    """Typed storage as numbers; anything else as trimmed labels, still to be read."""
    kind, nothing = column.type, np.full(len(column), NO_LABEL, np.int32)
    if pa.types.is_temporal(kind):
        is_date = pa.types.is_date(kind) or pa.types.is_timestamp(kind)
        return Cells(seconds_of(column), nothing, meaning="date" if is_date else "duration")
    if pa.types.is_boolean(kind):
        return Cells(column.cast(pa.float64()).to_numpy(), nothing, meaning="boolean")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = column.cast(pa.float64(), safe=False).to_numpy() + 0.0
        # Exact numbers that float64 would round keep their digits, as they do in a CSV file.
        if pa.types.is_floating(kind) or not (np.abs(numbers) >= EXACT_WHOLE).any():
            return Cells(numbers, nothing)
    if not len(column):  # Arrow 21 cannot make a dictionary of no rows.
        return Cells(np.empty(0), nothing)
    if not pa.types.is_dictionary(kind):
        column = column.cast(pa.large_string()).dictionary_encode()
    encoded = column.unify_dictionaries().combine_chunks()
    positions = encoded.indices.cast(pa.int32()).fill_null(NO_LABEL).to_numpy()
    rows, texts = positions != NO_LABEL, _cleaned(encoded.dictionary.cast(pa.large_string()))
    cells = Cells(np.full(len(column), np.nan), nothing).with_labels(rows, positions[rows], texts)
    blank = pc.equal(cells.vocabulary, "").to_numpy(zero_copy_only=False)
    return cells.without_labels(blank | (cells.label_counts == 0))


def _cleaned(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts.fill_null(""))
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    return pc.replace_substring(texts, "\r\n", "\n")


def infinities_as_labels(cells: Cells) -> Cells:
    infinite = np.isinf(cells.numbers)
    signs = (cells.numbers[infinite] > 0).astype(np.int32)
    return replace(cells, numbers=cells.numbers + 0.0).with_labels(infinite, signs, pa.array(["-inf", "inf"]))
