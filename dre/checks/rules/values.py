"""Rules about one column: its known values, that it is never missing, its steps, and its place in the calendar."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dre.checks.rules.rule import MAX_EXCEPTIONS, NO_BREACH, Learned, Read, RealRows, Rules, is_telling
from dre.checks.rules.states import States
from dre.features.calendar import calendar_part
from dre.features.heaping import is_multiple, round_steps, step_name
from dre.models.arrays import Flags, Floats, Ints

FINEST_STEP = 0.01  # Money is counted in cents, however large the sums are.
_PARTS = {
    "weekday": (7, "days of the week"),
    "hour": (24, "hours of the day"),
    "day": (31, "days of the month"),
    "month": (12, "months of the year"),
}


@dataclass(frozen=True, repr=False)
class Filled(Rules):
    kind = "filled"

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        return np.where(read(self.columns[0]).is_missing, 0, NO_BREACH)


@dataclass(frozen=True, repr=False)
class KnownValues(Rules):
    kind = "known values"
    states: States

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        cells = read(self.columns[0])
        is_judged = ~cells.is_missing
        # Such numbers are left to the rules on ranges and steps.
        if self.states.has_only_signs or self.states.has_many_values:
            is_judged &= np.isnan(cells.numbers)
        if not is_judged.any():
            return np.full(len(is_judged), NO_BREACH)
        is_new = np.append(self.states.counts, 0)[read.codes(self.columns[0], self.states)] <= was_learned
        return np.where(is_new & is_judged, 0, NO_BREACH)


@dataclass(frozen=True, repr=False)
class Steps(Rules):
    kind = "steps"
    step: float

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        cells = read(self.columns[0])
        return np.where(is_multiple(cells.numbers, self.step, cells.meaning) | np.isnan(cells.numbers), NO_BREACH, 0)


@dataclass(frozen=True, repr=False)
class Calendar(Rules):
    kind = "calendar"
    part: str
    never: Ints

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        return np.where(np.isin(calendar_part(read(self.columns[0]).numbers, self.part), self.never), 0, NO_BREACH)


def learn(real: RealRows) -> Learned:
    rules: list[Rules] = []
    for name, cells in real.cells.items():
        states = real.states[name][0] if name in real.states else States.fit(cells, real.units)
        candidates = [
            Filled((name,), (f"{name} is not missing",)),
            KnownValues((name,), (f"{name} holds one of its known values",), states),
        ]
        was_learned = np.ones(len(real), bool)
        rules += [
            each
            for each in candidates
            if np.mean(each.broken(Read(real.cells.__getitem__), was_learned) == 0) <= MAX_EXCEPTIONS
        ]
        if name in real.numbers:
            known = real.numbers[name][~np.isnan(cells.numbers)]
            rules += [*_steps(name, known, real), *(_calendar(name, known) if cells.meaning == "date" else ())]
    # A release that breaks a step breaks the larger ones too, so they count as a few rules and not as many.
    return Learned(rules, 2 * len(real.cells) + 8 * len(real.numbers))


def _steps(name: str, numbers: Floats, real: RealRows) -> Iterator[Steps]:
    """The largest step. Zero is a multiple of every step, and so is no evidence for any."""
    meaning, (distinct, counts) = real.cells[name].meaning, np.unique(numbers[numbers != 0], return_counts=True)
    for step in round_steps(meaning, float(np.subtract(*np.percentile(distinct, [84, 16]))) / 2, FINEST_STEP)[::-1]:
        is_on_step = is_multiple(distinct, step, meaning)
        if is_telling(counts[~is_on_step].sum(), counts.sum(), counts.sum()) and real.tail_rows * 2 <= counts.sum():
            yield Steps((name,), (f"{name} comes in {step_name(step, meaning)}",), step)
            return


def _calendar(name: str, seconds: Floats) -> Iterator[Calendar]:
    """A part of the calendar counts as avoided only if dates spread evenly over the same span would fall in it."""
    first, last = np.percentile(seconds, [1, 99])
    evenly = np.random.default_rng(0).uniform(first, last, len(seconds))
    for part, (size, words) in _PARTS.items():
        seen, expected = (
            np.bincount(np.nan_to_num(calendar_part(each, part), nan=32).astype(int), minlength=33)[:32]
            for each in (seconds, evenly)
        )
        never = np.flatnonzero(is_telling(seen, expected, len(seconds)))
        is_midnight = part == "hour" and len(never) == size - 1 and 0 not in never  # The rule on steps says this.
        if len(never) and seen[never].sum() <= MAX_EXCEPTIONS * len(seconds) and not is_midnight:
            which = "weekends" if part == "weekday" and never.tolist() == [5, 6] else f"{len(never)} of the {words}"
            yield Calendar((name,), (f"{name} avoids {which}",), part, never)
