"""Reading the text of a column as missing values, truth values, numbers or dates."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.errors import InputError
from dre.models.arrays import Flags
from dre.settings import Settings
from dre.tables.cells import Cells, infinities_as_labels, stored_cells
from dre.tables.dates import read_dates
from dre.tables.declarations import Declaration
from dre.tables.numbers import matches, read_numbers
from dre.tables.raw import DecimalMark, RawTable

MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", ".")
TRUTH_WORDS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
MAX_CODES = 12  # labels, such as N for "not applicable", that a numeric column may hold
MARK_EVIDENCE_ROWS = 5_000


def has_word(cells: Cells, words: Collection[str]) -> Flags:
    """Which labels are one of the lower-case words, in any letter case."""
    wanted = pa.array(list(words), pa.large_string())
    return pc.is_in(pc.utf8_lower(cells.vocabulary), wanted).to_numpy(zero_copy_only=False)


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

    def stored(self, name: str) -> Cells:
        return stored_cells(self.table.cells.column(name))

    def read(self, name: str, cells: Cells, declared: Declaration, kept_words: Collection[str] = ()) -> Cells:
        codes = [code.strip().lower() for code in declared.missing_codes]
        cells = cells.without_labels(has_word(cells, {*MISSING_WORDS, *codes} - set(kept_words)))
        if declared.date_formats and declared.kind == "date" and cells.meaning == "numeric":
            cells = cells.all_labels()  # such as 20240131, stored as a number
        if len(cells.vocabulary):
            try:
                cells = (
                    _read_truth(cells)
                    or self._read_dates(name, cells, declared.date_formats)
                    or self._read_numbers(name, cells)
                )
            except InputError:
                if declared.kind not in ("categorical", "key", "text"):  # those need no reading
                    raise
        if len(cells.number_counts[0]) > len(cells.vocabulary):
            cells = cells.without_labels(has_word(cells, {"none", *MISSING_WORDS}))
        if codes:
            coded = np.isin(cells.numbers, read_numbers(pa.array(codes)).point)
            cells = replace(cells, numbers=np.where(coded, np.nan, cells.numbers))
        return infinities_as_labels(cells)

    def _read_dates(self, name: str, cells: Cells, formats: Sequence[str]) -> Cells | None:
        if not formats and not matches(cells.vocabulary[:200], r"\d[-/.: A-Za-z].*\d\d").any():
            return None
        seconds, rival = read_dates(cells.vocabulary, formats)
        read = ~np.isnan(seconds)
        if not read.any() or not is_mostly(read, cells):
            return None
        if (differs := read & (seconds != rival)).any():
            raise self._ambiguity(
                name, cells, differs, "dates can be read day first or month first",
                "--date-format, such as %d/%m/%Y",
            )  # fmt: skip
        return replace(cells.without_labels(read, seconds), meaning="date")

    def _read_numbers(self, name: str, cells: Cells) -> Cells:
        readings = read_numbers(cells.vocabulary)
        mark: DecimalMark | None = "."
        if readings.is_ambiguous.any() and is_mostly(readings.is_number, cells):
            mark = _only(readings.marks_shown) or self.settings.decimal
            if not mark and self.table.usual_decimal and not matches(cells.vocabulary, ",").any():
                mark = self.table.usual_decimal
            mark = mark or self._table_mark
        if mark is None:
            raise self._ambiguity(
                name, cells, readings.is_ambiguous,
                "numbers can be read with a decimal point or a decimal comma", "--decimal . or --decimal ,",
            )  # fmt: skip
        values = readings.values(mark)
        values[has_word(cells, ("inf", "+inf", "infinity"))] = np.inf
        values[has_word(cells, ("-inf", "-infinity"))] = -np.inf
        return cells.without_labels(~np.isnan(values), values)

    @cached_property
    def _table_mark(self) -> DecimalMark | None:
        marks: set[DecimalMark] = set()
        for column in self.table.cells.slice(0, MARK_EVIDENCE_ROWS).columns:
            cells = stored_cells(column)
            readings = read_numbers(cells.vocabulary)
            if is_mostly(readings.is_number, cells):
                marks |= readings.marks_shown
        return _only(marks)

    def _ambiguity(self, name: str, cells: Cells, where: Flags, cause: str, remedy: str) -> InputError:
        row = int(np.argmax(cells.spread(where, False))) + 1
        return InputError(
            f"{self.table.label} has a column, {name}, whose {cause}, first in data row {row}. Say which with {remedy}"
        )


def _only(marks: set[DecimalMark]) -> DecimalMark | None:
    return next(iter(marks)) if len(marks) == 1 else None


def _read_truth(cells: Cells) -> Cells | None:
    """Both words of one pair and nothing else. A lone F or N is more likely a sex or a code."""
    for true, false in TRUTH_WORDS if len(cells.vocabulary) <= MAX_CODES else ():
        is_true, is_false = has_word(cells, [true]), has_word(cells, [false])
        if (is_true | is_false).all() and (len(true) > 1 or (is_true.any() and is_false.any())):
            return replace(cells.without_labels(is_true | is_false, is_true * 1.0), meaning="boolean")
    return None
