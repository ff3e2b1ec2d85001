"""Reading one column of two tables alike: what either leaves open, the other settles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow.compute as pc

from dre.columns.calendars import latest_plausible_year, years_of
from dre.columns.cells import MAX_CODES, TIMES, Cells
from dre.columns.dates import date_unit
from dre.columns.declarations import Declaration
from dre.columns.durations import duration_unit
from dre.columns.long_numbers import LongNumbers
from dre.columns.numbers import matches
from dre.columns.raw import RawTable
from dre.columns.reading import MISSING_WORDS, TRUTH_WORDS, Conventions, TableReader
from dre.columns.steps import (
    Reading,
    has_word,
    in_ranges,
    letters_as_tags,
    numbers_as_dates,
    numbers_as_durations,
    ranges_as_states,
    refusal,
    with_meaning,
    words_as_truth,
)
from dre.columns.times import unreadable_dates


@dataclass(frozen=True, repr=False)
class StoredColumn:
    """One column of one table."""

    reader: TableReader
    name: str

    @cached_property
    def coded(self) -> Reading:
        return self.reader.stored(self.name)

    @cached_property
    def labelled(self) -> Reading | None:
        names = self.reader.table.value_labels.get(self.name)
        return self.coded.then(partial(Cells.with_value_labels, names=names)) if names else None

    def read_coded(self, conventions: Conventions) -> Reading:
        return self.reader.remembered.get((self.name, conventions)) or self.reader.read(self.coded, conventions)


def read_alike(columns: Sequence[StoredColumn], declared: Declaration) -> tuple[list[Reading], Conventions]:
    """The real column, and the release's if it has one."""
    stored = [column.coded.cells for column in columns]
    conventions = Conventions(
        declared,
        _words_that_are_levels(stored) - {code.lower() for code in declared.missing_codes},
        None if declared.kind == "date" else LongNumbers.of(stored, are_numeric=declared.kind == "numeric"),
    )
    if len(columns) == 1:
        return [columns[0].read_coded(conventions)], conventions
    starts, sides = _codes_or_labels(columns, conventions)
    for side, column in enumerate(columns):
        own, other = sides[side], sides[1 - side]
        takes_century = own.lacks_century and other.cells.meaning == "date" and (side == 1 or not other.lacks_century)
        if takes_century or (other.cells.meaning in TIMES and own.cells.meaning == "numeric"):
            sides[side] = column.reader.read(starts[side], conventions, other.cells)
            if takes_century and side == 0:
                _check_century(column.reader.table, sides[0])
    for side, column in enumerate(columns):
        sides[side] = _settled(column.reader.table, sides[side], sides[1 - side].cells, declared)
    conventions = replace(conventions, state_ranges=_state_ranges(columns, sides[0].cells))
    return [_with_states(side, conventions) for side in sides], conventions


def read_like(column: StoredColumn, conventions: Conventions, real: Cells) -> Cells:
    """The column of a further table, given some cells of the real one."""
    readings = [column.reader.read(start, conventions, real) for start in (column.coded, column.labelled) if start]
    reading = max(readings, key=lambda each: _overlap(each.cells, real)) if column.labelled else readings[0]
    return _with_states(_settled(column.reader.table, reading, real, conventions.declared), conventions).cells


def _words_that_are_levels(stored: Sequence[Cells]) -> frozenset[str]:
    """NA is a level, such as Namibia, where both tables set it apart from empty cells."""
    if len(stored) < 2 or not all(cells.is_missing.any() for cells in stored):
        return frozenset()
    words = [cells.vocabulary.filter(has_word(cells, MISSING_WORDS)) for cells in stored]
    return frozenset(pc.utf8_lower(words[0]).to_pylist()) & frozenset(pc.utf8_lower(words[1]).to_pylist())


def _codes_or_labels(columns: Sequence[StoredColumn], conventions: Conventions) -> tuple[list[Reading], list[Reading]]:
    """Each side as stored or with its value labels, whichever the other side uses: before and after reading."""
    coded, labelled = [column.coded for column in columns], [column.labelled or column.coded for column in columns]
    as_codes = [column.read_coded(conventions) for column in columns]
    names = [column.reader.table.value_labels.get(column.name) or None for column in columns]
    if names[0] == names[1]:
        return coded, as_codes
    as_labels = [
        column.reader.read(column.labelled, conventions) if column.labelled else reading
        for column, reading in zip(columns, as_codes, strict=True)
    ]
    own = 0 if names[0] else 1
    # Two files may number the same labels differently, so their codes count only if most labels differ.
    needed = 0.5 if all(names) else _overlap(as_codes[own].cells, as_codes[1 - own].cells)
    is_labelled = _overlap(as_labels[own].cells, as_labels[1 - own].cells) > needed
    return (labelled, as_labels) if is_labelled else (coded, as_codes)


def _overlap(cells: Cells, other: Cells) -> float:
    """The share of the other column's values that occur in this one."""
    cells, other = (letters_as_tags(side).all_labels() for side in (cells, other))
    is_shared = pc.is_in(other.vocabulary, cells.vocabulary).to_numpy(zero_copy_only=False)
    return other.share(is_shared)


def _check_century(table: RawTable, real: Reading) -> None:
    """A synthesizer that read 45 as 2045 must not teach us to do the same."""
    years = years_of(real.cells.number_counts[0])
    if years[0] < 1800 or years[-1] > latest_plausible_year():
        cause = "years have two digits, and only a doubtful century would match the other table"
        raise refusal(table, real, None, cause, "Save them with four digits")


def _settled(table: RawTable, reading: Reading, other: Cells, declared: Declaration) -> Reading:
    """Bare numbers take the meaning that the other table gives them."""
    if _has_only_tags(reading.cells) or _has_only_tags(other):
        reading = reading.then(letters_as_tags)
    cells, known = reading.cells, other.number_counts[0]
    if cells.meaning != "numeric":
        return reading
    if other.meaning == "boolean":
        true, false = zip(*TRUTH_WORDS, strict=True)
        reading = reading.then(partial(words_as_truth, true=true, false=false))
        if np.isin(reading.cells.number_counts[0], (0, 1)).all():
            return reading.then(partial(with_meaning, meaning="boolean"))
    if other.meaning not in TIMES or not len(known):
        return reading
    if not len(cells.number_counts[0]):
        has_digits = matches(cells.vocabulary, r"(\d.*){4}" if other.meaning == "date" else r"\d")
        is_unread = has_digits.sum() > max(MAX_CODES, len(has_digits) / 2)
        if is_unread and declared.needs_reading:
            if other.meaning == "date":
                raise unreadable_dates(table, reading, has_digits)
            cause = "text stands where the other table has durations, in a form that dre does not know"
            raise refusal(table, reading, has_digits, cause, "Save them as seconds, or like 26:03:04")
        return reading
    if other.meaning == "date" and (unit := date_unit(cells.numbers, known[0], known[-1])):
        return reading.then(partial(numbers_as_dates, unit=unit))
    if other.meaning == "duration" and (unit_seconds := duration_unit(cells.numbers, other.numbers)):
        return reading.then(partial(numbers_as_durations, unit_seconds=unit_seconds))
    cause = f"cells hold numbers where the other table has {other.meaning}s, and no unit makes them agree"
    raise refusal(table, reading, None, cause, f"Save both as {other.meaning}s")


def _has_only_tags(cells: Cells) -> bool:
    return len(cells.vocabulary) > 0 and bool(matches(cells.vocabulary, r"^\.[A-Za-z_]$").all())


def _state_ranges(columns: Sequence[StoredColumn], real: Cells) -> tuple[tuple[float, float], ...]:
    """The numbers that an SPSS file marks as missing, unless they are too many to be codes."""
    ranges = tuple(each for column in columns for each in column.reader.table.missing_ranges.get(column.name, ()))
    n_codes = np.count_nonzero(in_ranges(real.number_counts[0], ranges))
    return ranges if real.meaning == "numeric" and n_codes <= MAX_CODES else ()


def _with_states(reading: Reading, conventions: Conventions) -> Reading:
    ranges = conventions.state_ranges
    return reading.then(partial(ranges_as_states, ranges=ranges)) if ranges else reading
