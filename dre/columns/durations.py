"""Durations and times of day as programs print them, read as seconds."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.numbers import LARGEST, matches, rewritten
from dre.models.arrays import Floats

DAY = 86_400.0
MONTH = 365.25 / 12 * DAY
UNIT_SECONDS = (DAY, 3_600.0, 60.0, 1.0, 1e-3, 1e-6, 1e-9)
UNIT_TOLERANCE = 1.5  # Units differ by a factor of 24 or more, and 14:30 written as 1430 is 1.6 times its minutes.

_CLOCK = r"\d+:[0-5]\d(:[0-5]\d)?(\.\d+)?"
_AMOUNT = r"\d+(\.\d+)?"
_IN_WORDS = rf"{_AMOUNT} ?(week|day|hour|hr|minute|min|(milli|micro|nano)?second|sec)s?"
_IN_LETTERS = rf"{_AMOUNT} ?(d|h|m|s|ms|us|μs|ns)"
_IN_MONTHS = r"\d+ (year|month|mon)s?"
_ISO = r"^-?P(-?\d+[YMWD]){0,4}(T(\d+(\.\d+)?[HMS]){1,3})?$"
_SPELLINGS = (
    rf"(- *)?(\d+[ .])?{_CLOCK}(z|\+00(:?00)?)?",
    rf"{_CLOCK} ?[ap]\.?m\.?",
    rf"-?({_IN_MONTHS},? ){{0,2}}(({_IN_WORDS},? ?)+([-+]?{_CLOCK})?|{_CLOCK})",
    rf"-?(({_IN_LETTERS}|{_IN_WORDS}) ?){{2,}}",
    rf"-?{_IN_LETTERS} \(~.*\)",  # R's lubridate writes this.
    r"interval '[-\d :.]+' (day|hour|minute|second)( to (minute|second))?",  # Spark and SQL write this.
    r"-?p(\d+[ym])*((-?\d+d)?t\d[\d.hms]*[hms]|\d+d)",
)
SURELY_A_DURATION = rf"(?i)^({'|'.join(_SPELLINGS)})$"
# A lone "5m" may be five metres, and "2 years" a label, so they count only in a column that has durations for sure.
_MAYBE_A_DURATION = rf"{SURELY_A_DURATION}|^(-?{_IN_LETTERS}|({_IN_MONTHS},? ?)+|p(\d+[ymw])+)$"


_FOR_PANDAS = (
    (r"^(\d+)[ .](\d+:)", r"\1 days \2"),
    (r" ?[ap]\.?m\.?$| \(~.*$|z$|\+00(00|:00)?$", ""),
    (r"^(\d+:\d\d\.\d+)$", r"0:\1"),
    (r"(^|[ +])(\d+:\d\d)$", r"\1\2:00"),
    (r"(min|sec|hr)s\b", r"\1"),
    (r"weeks?", "W"),
    (r"(\d) ?d(\b|\d)", r"\1D\2"),
    ("μs", "us"),
)


def read_durations(texts: pa.Array) -> Floats:
    """NaN where a text is no duration. A year is 365.25 days, and a month a twelfth of that."""
    seconds = np.full(len(texts), np.nan)
    is_duration, is_iso = matches(texts, _MAYBE_A_DURATION), matches(texts, _ISO)
    periods = texts.filter(is_duration & is_iso)
    in_months = _in_months(periods, r"^-?P(?P<count>\d+)Y", r"^[^T]*?(?P<count>\d+)M")
    without_months = rewritten(periods, (r"P(\d+Y)?(\d+M)?", "P"), ("P$", "P0D"))
    seconds[is_duration & is_iso] = _parse(without_months) + np.where(matches(periods, "^-"), -in_months, in_months)
    spelled = pc.utf8_lower(texts.filter(is_duration & ~is_iso))
    spelled = rewritten(spelled, (r"^interval '(.*)' .* to .*", r"\1"), (r"^interval '(.*)'", r"\1"))
    in_months = _in_months(spelled, r"(?P<count>\d+) year", r"(?P<count>\d+) mon")
    spelled = rewritten(spelled, (rf"({_IN_MONTHS},? ?)+", ""), ("^$", "0s"))
    # Python's "-1 day, 22:00:00" is minus two hours. In every other spelling the sign covers the whole.
    is_negative = matches(spelled, "^-") & ~matches(spelled, r"days?,? \+?\d+:")
    lengths = _parse(rewritten(pc.if_else(is_negative, rewritten(spelled, ("- *", "")), spelled), *_FOR_PANDAS))
    on_a_dial = lengths % (DAY / 2) + DAY / 2 * matches(spelled, r"p\.?m\.?$")
    lengths = np.where(matches(spelled, r"[ap]\.?m\.?$"), on_a_dial, lengths) + in_months
    seconds[is_duration & ~is_iso] = np.where(is_negative, -lengths, lengths)
    return seconds.round(3)


def _in_months(texts: pa.Array, years: str, months: str) -> Floats:
    """The seconds in the years and months that the two patterns find, which pandas does not read."""
    counts = [
        pc.extract_regex(texts, pattern).flatten()[0].cast(pa.float64()).fill_null(0) for pattern in (years, months)
    ]
    return (12 * counts[0].to_numpy() + counts[1].to_numpy()).clip(max=LARGEST) * MONTH


def _parse(texts: pa.Array) -> Floats:
    return pd.to_timedelta(texts.to_numpy(zero_copy_only=False), errors="coerce").total_seconds().to_numpy()


def duration_unit(numbers: Floats, durations: Floats) -> float | None:
    """The seconds in the unit that makes bare numbers as long as the given durations, if any unit does."""
    sizes = [np.abs(side[np.abs(side) > 0]).clip(1 / LARGEST, LARGEST) for side in (numbers, durations)]
    if not all(map(len, sizes)):
        return 1.0
    wanted = np.median(sizes[1]) / np.median(sizes[0])
    return next((unit for unit in UNIT_SECONDS if 1 / UNIT_TOLERANCE < wanted / unit < UNIT_TOLERANCE), None)


def spell_duration(seconds: float) -> str:
    days, milliseconds = divmod(round(abs(seconds) * 1000), round(DAY * 1000))
    clock = (pd.Timestamp(0) + pd.Timedelta(milliseconds=milliseconds)).strftime("%H:%M:%S.%f")[:-3]
    parts = [f"{days:,} day{'s' if days > 1 else ''}"] if days else []
    if milliseconds or not days:
        parts.append(clock.removesuffix(".000"))
    return ("-" if seconds < 0 else "") + " ".join(parts)
