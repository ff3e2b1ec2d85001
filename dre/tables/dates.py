"""Dates and times as people spell them, read as seconds since 1970 in UTC."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dre.models.arrays import Floats
from dre.tables.numbers import matches

DateUnit = Literal["digits", "days", "seconds", "milliseconds"]

DAY = 86_400.0
PROBE_TEXTS = 40

_CLOCK = r"^\d{1,2}:\d\d(:\d\d(\.\d+)?)?$"
_LIKE_A_DATE = (
    r"^(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}|\d\d[A-Za-z]{3}\d{4})"
)
_TIMES = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %H:%M:%S%z", " %I:%M:%S %p", " %I:%M %p")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y")
_ONE_WAY = (
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)


def read_dates(texts: pa.Array, formats: Sequence[str]) -> tuple[Floats, Floats]:
    """With the day first, and with the month first where the spelling leaves that open. NaN is no date."""
    seconds = np.full(len(texts), np.nan)
    for declared in formats:
        seconds = np.where(np.isnan(seconds), _parse(texts, declared), seconds)
    if (clock := np.isnan(seconds) & matches(texts, _CLOCK)).any():
        padded = pc.replace_substring_regex(texts.filter(clock), r"^(\d+:\d+)$", r"\1:00")
        seconds[clock] = pd.to_timedelta(padded.to_pandas(), errors="coerce").dt.total_seconds()
    if (iso := np.isnan(seconds) & matches(texts, r"^\d{4}-\d\d?-\d")).any():
        seconds[iso] = _parse(pc.replace_substring_regex(texts.filter(iso), " UTC$", "Z"), "ISO8601")
    seconds = _fill(seconds, texts, _ONE_WAY)
    return _fill(seconds, texts, _DAY_FIRST), _fill(seconds, texts, _MONTH_FIRST)


def _fill(seconds: Floats, texts: pa.Array, date_formats: Sequence[str]) -> Floats:
    """Read what is still unread with each of the formats that fits a probe of it."""
    seconds = seconds.copy()
    unread = np.flatnonzero(np.isnan(seconds) & matches(texts, _LIKE_A_DATE))
    for spelling in (date + time for time in _TIMES for date in date_formats):
        if not len(unread):
            break
        if not np.isnan(_parse(texts.take(unread[:: 1 + len(unread) // PROBE_TEXTS]), spelling)).all():
            seconds[unread] = _parse(texts.take(unread), spelling)
            unread = unread[np.isnan(seconds[unread])]
    return seconds


def _parse(texts: pa.Array, spelling: str) -> Floats:
    moments = pd.to_datetime(texts.to_pandas(), format=spelling, errors="coerce", utc=True)
    return seconds_of(pa.array(moments))


def seconds_of(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Any Arrow date, time, timestamp or duration, to the millisecond."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64()).cast(pa.float64(), safe=False)
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
    return np.round(ticks.to_numpy(zero_copy_only=False) / per_second, 3)


def dates_from_numbers(numbers: Floats, unit: DateUnit) -> Floats:
    if unit == "digits":
        digits = pa.array(np.nan_to_num(numbers).clip(0, 1e9).astype(np.int64)).cast(pa.string())
        return np.where(numbers > 1e7, _parse(digits, "%Y%m%d"), np.nan)
    if unit == "days":
        return np.round((numbers - 25_569) * DAY, 3)  # spreadsheets count days from 1899-12-30
    return np.round(numbers / (1 if unit == "seconds" else 1e3), 3)


def date_unit(numbers: Floats, earliest: float, latest: float) -> DateUnit | None:
    """YYYYMMDD, Unix time or a day count, if exactly one of them lands among the given dates."""
    units: list[DateUnit] = ["digits", "days"]
    if abs(np.nanmedian(numbers)) >= 1e8:  # as Unix time, any small number would be a day in 1970
        units += ["seconds", "milliseconds"]
    known = np.count_nonzero(~np.isnan(numbers))
    readings = {unit: dates_from_numbers(numbers, unit) for unit in units}
    fitting = [unit for unit, read in readings.items() if 2 * np.sum((read >= earliest) & (read <= latest)) > known]
    return fitting[0] if len(fitting) == 1 else None
