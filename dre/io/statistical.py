"""Files of Stata, SPSS and SAS, with what they say about their columns: dates, missing codes and value labels."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dre import limits
from dre.columns.arrow_types import as_text
from dre.columns.calendars import LARGEST_SECONDS, PERIODS_A_YEAR, period_starts
from dre.columns.durations import DAY
from dre.columns.numbers import without_mark
from dre.columns.raw import RawTable
from dre.io.frames import from_series
from dre.models.arrays import Floats
from dre.settings import Settings

_YEAR_1960, _YEAR_1582 = (np.datetime64(day, "s").astype(float) for day in ("1960-01-01", "1582-10-14"))


@dataclass(frozen=True)
class TimeFormat:
    """A family of display formats, and what the numbers that they display count."""

    pattern: str
    seconds: Callable[[Floats], Floats]
    is_duration: bool = False


def _stata_periods(unit: str, numbers: Floats) -> Floats:
    years, within = np.divmod(np.floor(numbers), PERIODS_A_YEAR[unit])
    return period_starts(years + (0 if unit == "y" else 1960), within, unit)


_SAS_WIDTH, _SAS_ISO = r"\d*\.?\d*", "([BE]|IS)8601"
_SAS_DATES = (
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|(YY)?WEEK[UVW]|WEEKDAY",
    "(WEEK|WORD)DAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPSZ]?|NENGO|MINGUO|H(EB)?DATE",
    f"{_SAS_ISO}DA|NLDATE[A-Z]*|[A-Z]{{3}}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)",
)
# TOD and TIMEAMPM also show times of day, which then fall on 1 January 1960 and are later read as times.
_SAS_DATETIMES = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)",
    f"{_SAS_ISO}(D[NTXZ]|LX)|NLDATM[A-Z]*|[A-Z]{{3}}DFDT|TOD|TIMEAMPM",
)
_SAS = (
    TimeFormat(f"({'|'.join(_SAS_DATES)}){_SAS_WIDTH}", lambda days: days * DAY + _YEAR_1960),
    TimeFormat(f"({'|'.join(_SAS_DATETIMES)}){_SAS_WIDTH}", lambda seconds: seconds + _YEAR_1960),
    TimeFormat(f"(TIME|HHMM|HOUR|MMSS|NLTIM(E|AP)|{_SAS_ISO}(T[MXZ]|LZ)){_SAS_WIDTH}", np.asarray, is_duration=True),
)
_SPSS = (
    TimeFormat(r"([AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS)[\d.]*", lambda seconds: seconds + _YEAR_1582),
    TimeFormat(r"[DM]?TIME[\d.]*", np.asarray, is_duration=True),
)
_STATA = (
    TimeFormat("%-?tc.*", lambda milliseconds: milliseconds / 1000 + _YEAR_1960),
    TimeFormat("%-?t?d.*", lambda days: days * DAY + _YEAR_1960),
    *(TimeFormat(f"%-?t{unit}.*", partial(_stata_periods, unit)) for unit in PERIODS_A_YEAR),
)
_TIME_FORMATS = {"sav": _SPSS, "dta": _STATA, "sas7bdat": _SAS, "xport": _SAS}


def read_statistical(package: str, stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    frame, description = read_described(package, stream.read())
    columns, value_labels, missing_ranges = [], {}, {}
    for name, column in frame.items():
        shown_as = description.original_variable_types.get(name) or ""
        time = next((each for each in _TIME_FORMATS[package] if re.fullmatch(each.pattern, shown_as, re.I)), None)
        labels = description.variable_value_labels.get(name, {})
        if description.readstat_variable_types[name] == "string":
            columns.append(from_series(column))
        elif description.missing_user_values.get(name):
            columns.append(_with_tags(column, time))
            labels = {_spell_code(code): label for code, label in labels.items()}
        else:
            columns.append(_typed(column.to_numpy(float, na_value=np.nan), time))
            ranges = description.missing_ranges.get(name, ())
            missing_ranges[name.strip()] = [(each["lo"], each["hi"]) for each in ranges]
        value_labels[name.strip()] = labels
    cells = pa.table(columns, names=list(frame.columns))
    yield RawTable(cells, value_labels=value_labels, missing_ranges=missing_ranges)


def read_described(package: str, data: bytes) -> tuple[pd.DataFrame, Any]:
    """The cells as they are stored, and what the file says about its columns."""
    try:
        return _read(package, data, None)
    except UnicodeDecodeError:  # A transport file does not say what its encoding is.
        return _read(package, data, "WINDOWS-1252")


def _read(package: str, data: bytes, encoding: str | None) -> tuple[pd.DataFrame, Any]:
    """pyreadstat knows only some date formats, so it is asked for the bare numbers."""
    import pyreadstat

    # `read_xport` alone has no `user_missing`, but the function that it calls does.
    read_xport = partial(pyreadstat.pyreadstat.parser_entry_point, parser_format="xport")
    read = partial(read_xport if package == "xport" else getattr(pyreadstat, f"read_{package}"), encoding=encoding)
    _, description = read(io.BytesIO(data), metadataonly=True)
    limits.check_whole_shape(description.number_rows or 0, description.number_columns)
    return read(io.BytesIO(data), user_missing=True, disable_datetime_conversion=True)


def _typed(numbers: Floats, time: TimeFormat | None) -> pa.Array:
    if time is None:
        return pa.array(numbers, from_pandas=True)
    seconds = time.seconds(numbers).clip(-LARGEST_SECONDS, LARGEST_SECONDS)
    milliseconds = pa.array((seconds * 1000).round(), from_pandas=True).cast(pa.int64())
    return milliseconds.cast(pa.duration("ms") if time.is_duration else pa.timestamp("ms"))


def _with_tags(column: pd.Series, time: TimeFormat | None) -> pa.Array:
    """Numbers among the missing values .a to .z, all as text."""
    positions, distinct = pd.factorize(column)
    texts = pa.array(map(_spell_code, distinct), pa.large_string())
    if time is not None:
        times = _typed(pd.to_numeric(distinct, errors="coerce").to_numpy(float), time)
        texts = pc.coalesce(as_text(times), texts)
    return texts.take(pa.array(positions, mask=positions < 0))


def _spell_code(code: Any) -> str:
    return f".{code.lower()}" if isinstance(code, str) else without_mark(float(code))
