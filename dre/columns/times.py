"""Deciding whether a column's text is dates or durations, and in which order and century."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dre.columns.calendars import century_around, epoch_of_times, tightest_century
from dre.columns.cells import MAX_CODES, TIMES, Cells
from dre.columns.dates import DateReadings, Order, look_like_dates, read_dates, year_last_unit
from dre.columns.declarations import Declaration
from dre.columns.durations import SURELY_A_DURATION, read_durations
from dre.columns.numbers import matches, read_numbers
from dre.columns.raw import RawTable
from dre.columns.steps import (
    Reading,
    labels_as_seconds,
    numbers_as_dates,
    numbers_as_durations,
    refusal,
    text_as_dates,
    text_as_durations,
)
from dre.errors import InputError
from dre.models.arrays import Flags, Floats, evenly_spaced

MAX_MISTYPED_SHARE = 0.01  # So few unreadable dates are slips of the pen, and too few to decide a verdict.
USUAL_FIRST_YEAR = 1969  # POSIX reads a year of two digits within the hundred that start here.
PROBE_LABELS = 200


def read_times(table: RawTable, reading: Reading, declared: Declaration, like: Cells | None) -> Reading | None:
    """None if the text holds neither. `like` is the column in another table, already read."""
    if like is not None and like.meaning not in TIMES:
        return None
    if declared.date_formats:  # These come first, since %M:%S would otherwise be read as hours and minutes.
        return _read_dates(table, reading, declared, like) or _read_durations(reading, like)
    return _read_durations(reading, like) or _read_dates(table, reading, declared, like)


def with_plain_times(reading: Reading, may_be_digits: bool) -> Reading:
    """Dates that were stored as digits with the year last, and times of day that were stored as dates."""
    meaning, distinct = reading.cells.meaning, reading.cells.number_counts[0]
    if meaning == "numeric" and may_be_digits and (unit := year_last_unit(distinct)):
        return reading.then(partial(numbers_as_dates, unit=unit))
    if meaning == "date" and (epoch := epoch_of_times(distinct)) is not None:
        return reading.then(partial(numbers_as_durations, start=epoch))
    return reading


def _read_durations(reading: Reading, like: Cells | None) -> Reading | None:
    cells, is_expected = reading.cells, like is not None and like.meaning == "duration"
    probe = evenly_spaced(cells.vocabulary, PROBE_LABELS)
    # The short pattern is there for speed: it rules out labels and plain numbers.
    if not (is_expected or (matches(probe, r"(?i)\d ?[a-zμ:']").any() and matches(probe, SURELY_A_DURATION).any())):
        return None
    seconds = read_durations(cells.vocabulary)
    read = ~np.isnan(seconds)
    if cells.is_mostly(read) or cells.share(read) >= 0.5 or (is_expected and read.any()):
        return reading.then(text_as_durations, labels_as_seconds(cells, seconds, "duration"))
    return None


def _read_dates(table: RawTable, reading: Reading, declared: Declaration, like: Cells | None) -> Reading | None:
    cells, formats = reading.cells, declared.date_formats
    known = like.numbers[~np.isnan(like.numbers)] if like and like.meaning == "date" else np.empty(0)
    if not (len(known) or _may_hold_dates(cells.vocabulary, formats)):
        return None
    readings = read_dates(cells.vocabulary, formats)
    first_year = _first_year(table, reading, readings, known)
    order = _order(table, reading, readings, first_year, known)
    seconds = readings.seconds(order, first_year)
    read = ~np.isnan(seconds)
    are_dates = bool(read.any()) and (cells.is_mostly(read) or cells.share(read) >= 0.5 or len(known) > 0)
    if not (declared.kind == "date" and cells.is_mostly(read)):
        _check_unread(table, reading, read, are_dates)
    if not are_dates or (len(known) and read_numbers(cells.vocabulary.filter(~read)).is_number.sum() > MAX_CODES):
        return None
    step = partial(text_as_dates, formats=formats, order=order, first_year=first_year)
    reading = reading.then(step, labels_as_seconds(cells, seconds, "date"))
    return replace(reading, lacks_century=cells.share(read & readings.lacks_century) > MAX_MISTYPED_SHARE)


def _first_year(table: RawTable, reading: Reading, readings: DateReadings, known: Floats) -> int:
    """The first of the hundred years that two digits stand for."""
    seconds = max(readings.by_order.values(), key=lambda each: np.count_nonzero(~np.isnan(each)))
    short = readings.lacks_century & ~np.isnan(seconds)
    if not short.any():
        return USUAL_FIRST_YEAR
    first_year = century_around(known) if len(known) else tightest_century(seconds[short])
    if first_year is None and reading.cells.share(short) > MAX_MISTYPED_SHARE:
        cause = "years have two digits while the other table's span more than a century"
        raise refusal(table, reading, short, cause, "Save them with four digits")
    return first_year or USUAL_FIRST_YEAR


def _order(table: RawTable, reading: Reading, readings: DateReadings, first_year: int, known: Floats) -> Order:
    """The order that reads the most texts. The year comes first in a tie only if the other table says so."""
    cells = reading.cells
    dates = {order: readings.seconds(order, first_year) for order in readings.by_order}
    n_read = {order: np.count_nonzero(~np.isnan(seconds)) for order, seconds in dates.items()}
    best: Order = "month" if n_read["month"] > n_read["day"] else "day"
    # A slip such as 31/02/20 is a date with the year first, so a small lead shows nothing.
    lead = (n_read["year"] - n_read[best]) / (1 + MAX_CODES + MAX_MISTYPED_SHARE * n_read[best])
    if lead > 1 or n_read["year"] > 2 * n_read[best]:
        return "year"
    if len(known) and lead > -1:
        fits = {order: cells.share((each >= known.min()) & (each <= known.max())) for order, each in dates.items()}
        if fits["year"] >= 0.9 > max(fits["day"], fits["month"]):
            return "year"
    if best == "day" and n_read["day"] == n_read["month"] and cells.is_mostly(~np.isnan(dates["day"])):
        # Nobody who writes dates with dots puts the month first.
        differs = (np.abs(dates["day"] - dates["month"]) > 0) & ~matches(cells.vocabulary, r"^\d+\.\d+\.")
        if differs.any():
            cause = "dates can be read day first or month first"
            raise refusal(table, reading, differs, cause, "Say which with --date-format, such as %d/%m/%Y")
    return best


def _check_unread(table: RawTable, reading: Reading, read: Flags, are_dates: bool) -> None:
    """As labels, dates would fail a faithful release, and as keys they would let a shifted one pass."""
    unread = ~read
    unread[unread] = look_like_dates(reading.cells.vocabulary.filter(unread))
    if are_dates:
        is_refused = unread.sum() > MAX_CODES and reading.cells.share(unread) > MAX_MISTYPED_SHARE
    else:
        is_refused = unread.any() and reading.cells.share(unread | read) >= 0.5
    if is_refused:
        raise unreadable_dates(table, reading, unread)


def unreadable_dates(table: RawTable, reading: Reading, where: Flags) -> InputError:
    remedy = (
        "Give their format with --date-format, or save them as YYYY-MM-DD. "
        "If they are no dates, give the column's kind with --type"
    )
    return refusal(table, reading, where, "text looks like dates in a form that dre does not know", remedy)


def _may_hold_dates(texts: pa.Array, formats: Sequence[str]) -> bool:
    """A quick look at some of the texts, which spares most columns the whole reading."""
    probe = evenly_spaced(texts, PROBE_LABELS)
    if formats or not len(probe):
        return bool(formats)
    probe = probe.filter(matches(probe, r"\d\d") & ~matches(probe, r"^[-+]?\d*[.,]?\d*([eE][-+]?\d+)?$"))
    return bool(len(probe)) and bool(
        look_like_dates(probe).any() or not np.isnan(np.stack([*read_dates(probe, ()).by_order.values()])).all()
    )
