"""The parts of a date that come round again. A split of the date itself cannot tell Sundays from Mondays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre.columns.calendars import LARGEST_SECONDS
from dre.columns.cells import Cells
from dre.columns.durations import DAY
from dre.features.derived import Derived
from dre.features.probe import Probe
from dre.models.arrays import Array, Floats

# Each takes moments in whole seconds. Weekdays count from Monday as 0, and 1 January 1970 was a Thursday.
PARTS: dict[str, Callable[[Array], Array]] = {
    "year": lambda moments: moments.astype("M8[Y]").astype(int) + 1970,
    "month": lambda moments: moments.astype("M8[M]").astype(int) % 12 + 1,
    "day": lambda moments: (moments.astype("M8[D]") - moments.astype("M8[M]")).astype(int) + 1,
    "weekday": lambda moments: (moments.astype("M8[D]").astype(int) + 3) % 7,
    "hour": lambda moments: moments.astype(int) % int(DAY) // 3_600,
    "minute": lambda moments: moments.astype(int) % 3_600 // 60,
}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def calendar_part(seconds: Floats, part: str) -> Floats:
    """A date that is stored as a fraction of a day may fall just short of its second, so it is rounded first."""
    is_known = np.abs(seconds) < LARGEST_SECONDS
    moments = np.where(is_known, seconds, 0).round().astype(np.int64).astype("M8[s]")
    return np.where(is_known, PARTS[part](moments), np.nan)


@dataclass(frozen=True, repr=False)
class CalendarPart(Derived):
    part: str

    @property
    def title(self) -> str:
        return f"The {self.part}" + {"day": " of the month", "hour": " of the day"}.get(self.part, "")

    def label(self, number: int) -> str:
        if self.part == "weekday":
            return _WEEKDAYS[number]
        return f"{number:02}:00 to {number:02}:59" if self.part == "hour" else f"{self.part} {number}"

    @classmethod
    def propose(cls, probe: Probe) -> Iterator[Self]:
        for name in probe.scales:
            parts = {"date": ("month", "day", "weekday", "hour", "minute"), "duration": ("minute",)}
            yield from (cls((name,), part) for part in parts.get(probe.cells[name][0].meaning, ()))

    def values(self, cells: Sequence[Cells]) -> Floats:
        return calendar_part(cells[0].numbers, self.part)
