"""Reading the text of a column as missing values, truth values, numbers or dates."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from dre.errors import InputError
from dre.models.arrays import Flags
from dre.settings import Settings
from dre.tables.cells import Cells, infinities_as_labels, stored_cells
from dre.tables.dates import date_unit, read_dates
from dre.tables.declarations import Declaration
from dre.tables.numbers import matches, read_numbers
from dre.tables.raw import DecimalMark, RawTable
from dre.tables.steps import (
    Reading,
    Recipe,
    has_word,
    numbers_as_dates,
    text_as_dates,
    text_as_numbers,
    with_meaning,
    without_numbers,
    without_words,
    words_as_truth,
)

MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", ".")
TRUTH_WORDS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
MAX_CODES = 12  # labels, such as N for "not applicable", that a numeric column may hold
MARK_EVIDENCE_ROWS = 5_000


def is_mostly(read: Flags, cells: Cells) -> bool:
    """Whether the labels that were read make up the column, with the others as its codes."""
    n_read, n_other = int(read.sum()), int((~read).sum())
    counts = cells.label_counts
    return bool(n_other <= min(n_read - 1, MAX_CODES) or counts[read].sum() >= 0.9 * counts.sum())


class TableReader:
    """Reads the columns of one table, which share a decimal mark."""

    def __init__(self, table: RawTable, settings: Settings) -> None:
        self.table = table
        self.settings = settings

    def stored(self, name: str) -> Reading:
        return Reading(Recipe(name).read(self.table), Recipe(name))

    def read(
        self, reading: Reading, declared: Declaration, kept_words: Collection[str] = (), may_be_truth: bool = True
    ) -> Reading:
        codes = [code.strip().lower() for code in declared.missing_codes]
        reading = reading.then(partial(without_words, words={*MISSING_WORDS, *codes} - set(kept_words)))
        if declared.date_formats and declared.kind == "date" and reading.cells.meaning == "numeric":
            reading = reading.then(Cells.all_labels)  # such as 20240131, stored as a number
        try:
            reading = (
                (_read_truth(reading) if may_be_truth else None)
                or self._read_dates(reading, declared.date_formats)
                or self._read_numbers(reading)
            )
        except InputError:
            if declared.kind not in ("categorical", "key", "text"):  # those need no reading
                raise
        if len(reading.cells.number_counts[0]) > len(reading.cells.vocabulary):
            reading = reading.then(partial(without_words, words={"none", *MISSING_WORDS}))
        if codes:
            reading = reading.then(partial(without_numbers, numbers=read_numbers(pa.array(codes)).point))
        return reading.then(infinities_as_labels)

    def _read_dates(self, reading: Reading, formats: Sequence[str]) -> Reading | None:
        cells = reading.cells
        if not formats and not matches(cells.vocabulary[:200], r"\d[-/.: A-Za-z].*\d\d").any():
            return None
        both = read_dates(cells.vocabulary, formats)
        lead = int(np.isnan(both[0]).sum() - np.isnan(both[1]).sum())  # of month first
        seconds = both[lead > 0]
        read = ~np.isnan(seconds)
        if not read.any() or not is_mostly(read, cells):
            return None
        if not lead and (differs := read & (seconds != both[1])).any():
            raise self._ambiguity(
                reading, differs, "dates can be read day first or month first",
                "--date-format, such as %d/%m/%Y",
            )  # fmt: skip
        step = partial(text_as_dates, formats=formats, month_first=lead > 0)
        return reading.then(step, step(cells, seconds=seconds))

    def _read_numbers(self, reading: Reading) -> Reading:
        cells = reading.cells
        if not len(cells.vocabulary):
            return reading.then(partial(text_as_numbers, mark=self.settings.decimal or "."), cells)
        readings = read_numbers(cells.vocabulary)
        mark: DecimalMark | None = "."
        if is_mostly(readings.is_number, cells):
            mark = _only(readings.marks_shown) or self.settings.decimal
            if not mark and not readings.is_ambiguous.any():
                mark = "."
            if not mark and self.table.usual_decimal and not matches(cells.vocabulary, ",").any():
                mark = self.table.usual_decimal
            mark = mark or self._table_mark
        if mark is None:
            raise self._ambiguity(
                reading, readings.is_ambiguous,
                "numbers can be read with a decimal point or a decimal comma", "--decimal . or --decimal ,",
            )  # fmt: skip
        step = partial(text_as_numbers, mark=mark)
        return reading.then(step, step(cells, readings=readings))

    @cached_property
    def _table_mark(self) -> DecimalMark | None:
        marks: set[DecimalMark] = set()
        for column in self.table.cells.slice(0, MARK_EVIDENCE_ROWS).columns:
            cells = stored_cells(column)
            readings = read_numbers(cells.vocabulary)
            if is_mostly(readings.is_number, cells):
                marks |= readings.marks_shown
        return _only(marks)

    def _ambiguity(self, reading: Reading, where: Flags, cause: str, remedy: str) -> InputError:
        name, row = reading.recipe.stored_name, self.table.places[np.argmax(reading.cells.spread(where, False))] + 1
        return InputError(
            f"{self.table.label} has a column, {name}, whose {cause}, first in data row {row}. Say which with {remedy}"
        )


def _only(marks: set[DecimalMark]) -> DecimalMark | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _read_truth(reading: Reading) -> Reading | None:
    """Both words of one pair and nothing else. A lone F or N is more likely a sex or a code."""
    cells = reading.cells
    for true, false in TRUTH_WORDS if 0 < len(cells.vocabulary) <= MAX_CODES else ():
        is_true, is_false = has_word(cells, [true]), has_word(cells, [false])
        if (is_true | is_false).all() and (len(true) > 1 or (is_true.any() and is_false.any())):
            reading = reading.then(partial(words_as_truth, true=[true], false=[false]))
            return reading.then(partial(with_meaning, meaning="boolean"))
    return None


def read_like(reading: Reading, other: Cells, subject: str) -> Reading:
    """Settle what one table leaves open by what the other holds."""
    cells = reading.cells
    if other.meaning == "date" and cells.meaning == "numeric" and len(cells.number_counts[0]):
        known = other.number_counts[0]
        unit = date_unit(cells.numbers, known[0], known[-1]) if len(known) else "seconds"
        if unit is None:
            raise InputError(f"{subject} holds numbers where the other table has dates. Save both as dates.")
        return reading.then(partial(numbers_as_dates, unit=unit))
    if other.meaning == "boolean" and cells.meaning == "numeric":
        true, false = zip(*TRUTH_WORDS, strict=True)
        reading = reading.then(partial(words_as_truth, true=true, false=false))
        if np.isin(reading.cells.number_counts[0], (0, 1)).all():
            return reading.then(partial(with_meaning, meaning="boolean"))
    return reading
