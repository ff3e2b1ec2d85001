"""Calendar arithmetic on seconds since 1970: years, centuries and numbered periods."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from dre.columns.durations import DAY
from dre.models.arrays import Floats, Ints

TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
LARGEST_SECONDS = 1e15  # So many still fit in 64 bits as milliseconds.
PERIODS_A_YEAR = {"y": 1, "h": 2, "q": 4, "m": 12, "w": 52}
YEARS_AHEAD = 15  # A year of two digits is not taken to lie further in the future.
MIN_COVERED = 0.99  # The hundred years that two digits can name must cover this share of the other table's dates.
# A time of day that is stored as a date falls on one of the days from which programs count.
EPOCH_DAYS = np.array(["1899-12-30", "1899-12-31", "1900-01-01", "1960-01-01", "1970-01-01"], "M8[D]").astype(int)


def seconds_of(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Any Arrow date, time, timestamp or duration, to the millisecond."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64()).cast(pa.float64(), safe=False)
    return np.round(ticks.to_numpy(zero_copy_only=False) / TICKS_A_SECOND[column.type.unit], 3)


def period_starts(years: Floats, numbers: Floats, units: np.ndarray | str) -> Floats:
    """The first day of each period, counted from 0 within its year. As in Stata, week 0 starts on 1 January."""
    per_year = np.select([units == unit for unit in PERIODS_A_YEAR], list(PERIODS_A_YEAR.values()), 1)
    is_week = per_year == PERIODS_A_YEAR["w"]
    is_valid = (np.abs(years) < 1e5) & (numbers >= 0) & (numbers < per_year + is_week)
    months = np.where(is_valid, 12 * (years - 1970) + np.where(is_week, 0, numbers * 12 // per_year), 0)
    return np.where(is_valid, _start_of(months.astype(int)) + is_week * numbers * 7 * DAY, np.nan)


def years_of(seconds: Floats) -> Ints:
    return _months_of(seconds) // 12 + 1970


def latest_plausible_year() -> int:
    return datetime.now(UTC).year + YEARS_AHEAD


def in_century(seconds: Floats, first_year: int) -> Floats:
    """Moved by whole centuries into the hundred years from `first_year` on."""
    months = _months_of(seconds)
    centuries = (years_of(seconds) - first_year) // 100
    return np.round(seconds - _start_of(months) + _start_of(months - 1200 * centuries), 3)


def century_around(dates: Floats) -> int | None:
    """The first of the hundred years that have these dates in their middle; None if the dates do not fit in."""
    years = np.sort(years_of(dates).clip(0, 10_000))
    firsts = np.arange(years[0] - 99, years[-1] + 1)
    covered = np.searchsorted(years, firsts + 100) - np.searchsorted(years, firsts)
    best = firsts[covered == covered.max()]
    return int(best[len(best) // 2]) if covered.max() >= MIN_COVERED * len(years) else None


def tightest_century(dates: Floats) -> int:
    """With nothing else to go by: the latest plausible hundred years in which these dates lie closest together."""
    years = np.unique(years_of(dates))
    firsts = np.arange(latest_plausible_year() - 99, 1899, -1)
    return int(firsts[np.argmin(np.ptp((years - firsts[:, None]) % 100, axis=1))])


def epoch_of_times(dates: Floats) -> float | None:
    """The start of the day on which these distinct dates all fall, if they are times of day."""
    if len(dates) > 1 and (day := dates[0] // DAY) == dates[-1] // DAY and day in EPOCH_DAYS:
        return float(day * DAY)
    return None


def _months_of(seconds: Floats) -> Ints:
    whole = np.floor(seconds.clip(-LARGEST_SECONDS, LARGEST_SECONDS)).astype(np.int64)
    return whole.astype("M8[s]").astype("M8[M]").astype(np.int64)


def _start_of(months: Ints) -> Floats:
    return months.astype("M8[M]").astype("M8[s]").astype(float)
