"""Reading the text of a column as missing values, truth values, durations, dates or numbers."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import pyarrow as pa

from dre.columns.cells import MAX_CODES, Cells, infinities_as_labels, stored_cells
from dre.columns.declarations import Declaration
from dre.columns.long_numbers import LongNumbers
from dre.columns.numbers import matches, read_numbers
from dre.columns.raw import DecimalMark, RawTable
from dre.columns.steps import (
    Reading,
    Recipe,
    has_word,
    refusal,
    text_as_numbers,
    with_meaning,
    without_numbers,
    without_words,
    words_as_truth,
)
from dre.columns.times import read_times, with_plain_times
from dre.errors import InputError
from dre.settings import Settings

MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", ".")
TRUTH_WORDS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
MARK_EVIDENCE_ROWS = 5_000


@dataclass(frozen=True, repr=False)
class Conventions:
    """What holds for a column in every table."""

    declared: Declaration = field(default_factory=Declaration)
    kept_words: frozenset[str] = frozenset()  # These words usually mean a missing value, but are levels here.
    long_numbers: LongNumbers | None = None
    state_ranges: tuple[tuple[float, float], ...] = ()  # Numbers in these ranges are codes for a missing answer.


class TableReader:
    """Reads the columns of one table, which share a decimal mark."""

    def __init__(self, table: RawTable, settings: Settings) -> None:
        self.table = table
        self.settings = settings
        # A table that is compared with several others keeps its columns here, so that each is read once.
        self.remembered: dict[tuple[str, Conventions], Reading] = {}

    def stored(self, name: str) -> Reading:
        return Reading(Recipe(name).read(self.table), Recipe(name))

    def read_leniently(self, name: str) -> Reading:
        """For a column that is not compared, and so is never worth an error."""
        reading = self.stored(name)
        with suppress(InputError):
            return self.read(reading, Conventions())
        return reading

    def read(self, reading: Reading, conventions: Conventions, like: Cells | None = None) -> Reading:
        """`like` is the column in another table, already read. It settles what the text leaves open."""
        declared = conventions.declared
        codes = [code.strip().lower() for code in declared.missing_codes]
        reading = reading.then(partial(without_words, words={*MISSING_WORDS, *codes} - conventions.kept_words))
        if declared.date_formats and declared.kind == "date" and reading.cells.meaning == "numeric":
            reading = reading.then(Cells.all_labels)  # A date such as 20240131 may be stored as a number.
        try:
            reading = (
                # A few rows may show only two of yes, no and maybe.
                (_read_truth(reading) if like is None or like.meaning == "boolean" else None)
                or read_times(self.table, reading, declared, like)
                or self._read_numbers(reading, conventions.long_numbers)
            )
        except InputError:
            if declared.needs_reading:
                raise
        if len(reading.cells.number_counts[0]) > len(reading.cells.vocabulary):
            reading = reading.then(partial(without_words, words={"none", *MISSING_WORDS}))
        if codes:
            reading = reading.then(partial(without_numbers, numbers=read_numbers(pa.array(codes)).point))
        reading = with_plain_times(reading, may_be_digits=declared.kind in (None, "date") and like is None)
        return reading.then(infinities_as_labels)

    def _read_numbers(self, reading: Reading, long_numbers: LongNumbers | None) -> Reading:
        cells, as_numbers = reading.cells, partial(text_as_numbers, long_numbers=long_numbers)
        if not len(cells.vocabulary):
            return reading.then(partial(as_numbers, mark=self.settings.decimal or "."), None if long_numbers else cells)
        readings = read_numbers(cells.vocabulary)
        mark: DecimalMark | None = "."
        if cells.is_mostly(readings.is_number):
            mark = _only(readings.marks_shown) or self.settings.decimal
            if not mark and not readings.is_ambiguous.any():
                mark = "."
            if not mark and self.table.usual_decimal and not matches(cells.vocabulary, ",").any():
                mark = self.table.usual_decimal
            mark = mark or self._table_mark
        if mark is None:
            cause = "numbers can be read with a decimal point or a decimal comma"
            raise refusal(
                self.table, reading, readings.is_ambiguous, cause, "Say which with --decimal . or --decimal ,"
            )
        step = partial(as_numbers, mark=mark)
        return reading.then(step, step(cells, readings=readings))

    @cached_property
    def _table_mark(self) -> DecimalMark | None:
        marks: set[DecimalMark] = set()
        for column in self.table.cells.slice(0, MARK_EVIDENCE_ROWS).columns:
            cells = stored_cells(column)
            readings = read_numbers(cells.vocabulary)
            if cells.is_mostly(readings.is_number):
                marks |= readings.marks_shown
        return _only(marks)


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
