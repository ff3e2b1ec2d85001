"""Dates as people and programs spell them, read as seconds since 1970 in UTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.calendars import TICKS_A_SECOND, in_century, period_starts, seconds_of
from dre.columns.durations import DAY, read_durations
from dre.columns.numbers import LARGEST, matches, rewritten
from dre.models.arrays import Flags, Floats, evenly_spaced

Order = Literal["day", "month", "year"]  # This is the part that comes first, where the spelling leaves that open.
DateUnit = str  # This is "days", a tick of Unix time, or a format of digits.

PROBE_NUMBERS = 1_000
MIN_DISTINCT_DATES = 20  # Bare digits are taken for dates only if so many of them differ.

# This covers the alphabets. Unicode's own class of letters takes milliseconds to compile.
_LETTER = r"[a-z\x{c0}-\x{1fff}]"
_GAP, _WORD = r"[-/.,:_ 年月년월]{1,2}", rf"{_LETTER}{{3,}}\.?"
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:1[6-9]|2[01])\d\d"
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_ISO = r"^(\d{4}-\d\d?-\d\d?([T ]|$)|\d{8}T\d{4})"
_WITHOUT_ORNAMENT = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +", ""),
    (r"(\d)((st|nd|rd|th)\b|[日일]|\.$)| (of|de|at)\b", r"\1"),
    (r"  +", " "),
    (r"^([a-z]+ \d+) (\d+:.*) (\d{4})$", r"\1 \3 \2"),  # C and Java print the year after the time.
    (rf"^({_YEAR}[01]\d[0-3]\d)[ _-]([0-2]\d)([0-5]\d)$", r"\1 \2:\3"),
    (rf"^({_YEAR}[01]\d[0-3]\d)[ _-]([0-2]\d)([0-5]\d)([0-5]\d)$", r"\1 \2:\3:\4"),
    (r"^(\d{4})(\d\d)(\d\d) ", r"\1-\2-\3 "),
    (r"(, | )(\d\d?) ?([ap]\.?m\.?)$", r"\1\2:00 \3"),
)
_DAY_AND_TIME = (
    rf"^(?P<day>\d{{1,4}}{_GAP}\d\d?{_GAP}\d{{1,4}}|\d{{1,4}}\W{{0,2}}[a-z]+\W{{0,2}}\d{{1,4}}|[a-z]+\W+\d\d?\W+\d+)"
    r"(?:[ t:,_-]+(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?)"
    r" ?(?:z|utc|gmt)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?$"
)
_AS_WORDS = (
    (r"(\d)([a-z])", r"\1 \2"),
    (r"([a-z])(\d)", r"\1 \2"),
    (r"[^0-9a-z]+", " "),
    (r"(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b", r"\1"),
    (" $", ""),
)
_ONE_WAY = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %d %y")
_BY_ORDER: dict[Order, tuple[str, ...]] = {
    "day": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "month": ("%m %d %Y", "%m %d %y", "%d %b %y"),
    "year": ("%y %m %d", "%y %b %d"),
}
_MONTH_ALONE = rf"^({_YEAR}[-/]\d\d|\d\d?/{_YEAR}|{_MONTH_NAME}(\W{{0,2}}{_YEAR}|-?\d\d)|{_YEAR}\W?{_MONTH_NAME})$"
_PERIOD = rf"^(?P<year>{_YEAR})(?:[ :/-]?(?P<long>[mqh])|(?P<week>w))(?P<number>\d\d?)$"
_YEAR_LAST_PERIODS = ((r"^(\d\d?) ?(q|w)k? ?(\d{4})$", r"\3\2\1"), (r"^([qh]\d)[ /-]?(\d{4})$", r"\2\1"))
_LIKE_A_DAY = (
    f"{_YEAR}{_GAP}{_DAY}{_GAP}{_DAY}",
    f"{_DAY}{_GAP}{_DAY}{_GAP}{_YEAR}",
    rf"({_DAY}[-/.]{_MONTH}|{_MONTH}[-/.]{_DAY})[-/.]\d\d|\d\d[-/]{_MONTH}[-/]{_DAY}",
    rf"{_DAY}\W{{0,2}}{_WORD}\W{{0,2}}{_YEAR}|{_DAY}[-/]?{_WORD}[-/]?\d\d",
    rf"{_WORD} {_DAY}, {_YEAR}",
    rf"{_YEAR}-([0-2]\d\d|3[0-6]\d)",  # This gives the day of the year.
)
_LIKE_A_TIME = rf":\d\d|[ t:,_-]+({_LETTER}+ )?\d\d?[:.h]\d\d\S*( \S+){{0,3}}"
_LIKE_A_DATE = rf"^({_LETTER}+[.,]* )?({'|'.join(_LIKE_A_DAY)})({_LIKE_A_TIME})?$"

_N_DIGITS = {"%Y%m%d%H%M%S": 14, "%Y%m%d": 8, "%Y%j": 7, "%Y%m": 6, "%Y": 4, "%d%m%Y": 8, "%m%d%Y": 8}

# SDV and C's strftime have directives that strptime knows under another name.
_DIRECTIVES = {"e": "%d", "k": "%H", "l": "%I", "h": "%b", "P": "%p", "F": "%Y-%m-%d", "D": "%m/%d/%y"}
_DIRECTIVES |= {"T": "%H:%M:%S", "R": "%H:%M", "r": "%I:%M:%S %p"}


@dataclass(frozen=True, repr=False)
class DateReadings:
    """Texts read in each order. NaN is no date."""

    by_order: dict[Order, Floats]
    lacks_century: Flags

    def seconds(self, order: Order, first_year: int) -> Floats:
        """A year of two digits falls in the hundred years from `first_year` on."""
        seconds = self.by_order[order].copy()
        short = self.lacks_century & ~np.isnan(seconds)
        seconds[short] = in_century(seconds[short], first_year)
        return seconds


def read_dates(texts: pa.Array, formats: Sequence[str]) -> DateReadings:
    """The declared formats are tried first. A month, a quarter or a week is read as its first day."""
    seconds, lacks_century = _parse_any(texts, formats)
    if (iso := np.isnan(seconds) & matches(texts, _ISO)).any():
        # In nanoseconds, pandas could not reach the year 9999.
        seconds[iso] = _parse(rewritten(texts.filter(iso), (r"(\.\d{6})\d+", r"\1")), "ISO8601")
    by_order = {order: seconds.copy() for order in _BY_ORDER}
    if (unread := np.isnan(seconds)).any():
        spelled = _read_spelled(_without_ornament(texts.filter(unread)))
        lacks_century[unread] = spelled.lacks_century
        for order, own in by_order.items():
            own[unread] = spelled.by_order[order]
    return DateReadings(by_order, lacks_century)


def look_like_dates(texts: pa.Array) -> Flags:
    """In any language and order, whether or not they can be read."""
    return matches(_without_ornament(texts), _LIKE_A_DATE)


def _without_ornament(texts: pa.Array) -> pa.Array:
    return rewritten(pc.utf8_lower(texts), *_WITHOUT_ORNAMENT)


def _read_spelled(texts: pa.Array) -> DateReadings:
    """Days and times of day are read apart: each has few distinct values, and any spelling of one goes with any."""
    parts = pc.extract_regex(texts, _DAY_AND_TIME)
    days, clocks, zones = (part.fill_null("").dictionary_encode() for part in parts.flatten())
    times = _times_of_day(clocks.dictionary)[clocks.indices] - _offsets(zones.dictionary)[zones.indices]
    words = rewritten(days.dictionary, *_AS_WORDS)
    settled, is_short = _parse_any(words, _ONE_WAY)
    open_words, by_order = pc.if_else(np.isnan(settled), words, None), {}
    for order, formats in _BY_ORDER.items():
        seconds, is_short_in_order = _parse_any(open_words, formats)
        by_order[order] = np.fmax(settled, seconds)[days.indices] + times
        is_short |= is_short_in_order
    lacks_century = is_short[days.indices]
    unread = np.isnan(list(by_order.values())).all(axis=0)
    starts, lacks_century[unread] = _read_periods(texts.filter(unread))
    for seconds in by_order.values():
        seconds[unread] = starts
    return DateReadings(by_order, lacks_century)


def _times_of_day(clocks: pa.Array) -> Floats:
    dots_as_colons = (r"^(\d+)\.(\d\d)\.", r"\1:\2:"), (r"^(\d+)\.", r"\1:"), (",", "."), ("^$", "0:00")
    seconds = read_durations(rewritten(clocks, *dots_as_colons))
    return np.where(seconds <= DAY, seconds, np.nan)


def _offsets(zones: pa.Array) -> Floats:
    return read_durations(rewritten(zones, (r"^$", "+00"), (r"^\+?(-?\d\d):?", r"\1:"), (":$", ":00")))


def _read_periods(texts: pa.Array) -> tuple[Floats, Flags]:
    """As pandas, Stata, SAS, SPSS and R print months, quarters, half-years and weeks."""
    months = pc.if_else(matches(texts, _MONTH_ALONE), rewritten(texts, *_AS_WORDS), None)
    seconds, lacks_century = _parse_any(months, ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y"))
    weeks = pc.if_else(matches(texts, r"^\d{4}-(w\d\d|\d\d-\d\d/\d{4}-\d\d-\d\d)$"), texts, None)
    weeks = rewritten(weeks, ("/.*", ""), (r"w(\d\d)", r"W\1-1"))
    seconds = np.fmax(seconds, _parse_any(weeks, ("%Y-%m-%d", "%G-W%V-%u"))[0])
    periods = pc.extract_regex(rewritten(texts, *_YEAR_LAST_PERIODS), _PERIOD)
    year, long, week, number = (part.to_numpy(zero_copy_only=False) for part in periods.drop_null().flatten())
    starts = period_starts(year.astype(float), number.astype(float) - 1, long + week)
    seconds[periods.is_valid().to_numpy(zero_copy_only=False)] = starts
    return seconds, lacks_century


def _parse_any(texts: pa.Array, formats: Sequence[str]) -> tuple[Floats, Flags]:
    """Each text in the first format that fits it, and whether that format lacks the century."""
    seconds, lacks_century = np.full(len(texts), np.nan), np.zeros(len(texts), bool)
    unread = pc.binary_length(texts).fill_null(0).to_numpy() > 0
    for spelling in formats:
        if unread.any():
            seconds[unread] = _parse(texts.filter(unread), spelling)
            lacks_century |= unread & ~np.isnan(seconds) & ("%y" in spelling)
            unread &= np.isnan(seconds)
    return seconds, lacks_century


def _parse(texts: pa.Array, spelling: str) -> Floats:
    return seconds_of(pa.array(pd.to_datetime(texts.to_pandas(), format=spelling, errors="coerce", utc=True)))


def strptime_format(spelling: str) -> str:
    """A format for printing, such as %-d/%-m/%Y, as one for parsing. Raises ValueError if pandas cannot use it."""
    plain = re.sub(r"%[-#_0^:]?(.)", lambda found: _DIRECTIVES.get(found[1], f"%{found[1]}"), spelling)
    try:
        pd.to_datetime([""], format=plain, errors="coerce")
    except re.error as error:
        raise ValueError(str(error)) from None
    return plain


def dates_from_numbers(numbers: Floats, unit: DateUnit) -> Floats:
    numbers = numbers.clip(-LARGEST, LARGEST)
    if n_digits := _N_DIGITS.get(unit):
        # As a number, a day or month at the start has lost its leading zero.
        fits = (numbers >= 10 ** (n_digits - 1 - (not unit.startswith("%Y")))) & (numbers < 10**n_digits)
        digits = pc.utf8_lpad(pa.array(numbers[fits].astype(np.int64)).cast(pa.string()), n_digits, "0")
        dates = np.full(len(numbers), np.nan)
        dates[fits] = _parse(digits, unit)
        return dates
    if unit == "days":
        return np.round((numbers - 25_569) * DAY, 3)  # Spreadsheets count days from 1899-12-30.
    return np.round(numbers / TICKS_A_SECOND[unit], 3)


def date_unit(numbers: Floats, earliest: float, latest: float) -> DateUnit | None:
    """Digits such as YYYYMMDD, Unix time or a day count, if exactly one of them lands among the given dates."""
    numbers = numbers[~np.isnan(numbers)].clip(-LARGEST, LARGEST)
    numbers, size = evenly_spaced(numbers, PROBE_NUMBERS), np.median(np.abs(numbers))
    # In too fine a unit, any number would be a day in early 1970.
    ticks = [unit for unit, per_second in TICKS_A_SECOND.items() if size >= max(1e8, 1e7 * per_second)]
    units = [*_N_DIGITS, "days", *ticks]
    readings = {unit: dates_from_numbers(numbers, unit) for unit in units}
    fitting = [unit for unit, read in readings.items() if np.mean((read >= earliest) & (read <= latest)) > 0.5]
    return fitting[0] if len(fitting) == 1 else None


def year_last_unit(distinct: Floats) -> DateUnit | None:
    """DDMMYYYY or MMDDYYYY, if nearly all these numbers fit one. Unlike YYYYMMDD, they are out of order as numbers."""
    probe = evenly_spaced(distinct, PROBE_NUMBERS).clip(0, 1e9)
    if len(probe) < MIN_DISTINCT_DATES or np.mean(np.isin(probe % 10_000, np.arange(1_900, 2_100))) < 0.9:
        return None
    shares = {unit: np.mean(~np.isnan(dates_from_numbers(probe, unit))) for unit in ("%d%m%Y", "%m%d%Y")}
    fitting = [unit for unit, share in shares.items() if share >= 0.9]
    return fitting[0] if len(fitting) == 1 else None
