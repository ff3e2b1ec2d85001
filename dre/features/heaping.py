"""How round a number is. People report 40 hours and 30,000 a year, and a synthesizer may smooth that away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre.columns.cells import TIMES, Cells, Meaning
from dre.columns.durations import DAY
from dre.features.derived import Derived
from dre.features.probe import Probe
from dre.models.arrays import Flags, Floats

TIME_STEPS = (60.0, 300.0, 900.0, 1_800.0, 3_600.0, DAY)
FINER_STEPS = "finer steps"
_TIME_STEP_NAMES = (
    "whole minutes",
    "steps of 5 minutes",
    "quarters of an hour",
    "half hours",
    "whole hours",
    "whole days",
)
STEP_ERROR = 2.0**-22  # Storage as float32 moves a number off its step by less than this share of its size.
FINEST_SHARE = 1e-3  # Decimals that are finer than this share of a column's deviation only show how it was printed.


def round_steps(meaning: Meaning, spread: float, finest: float) -> list[float]:
    """The round steps that matter in a column with this deviation, and all from `finest` up. The least is first."""
    if meaning in TIMES:
        return list(TIME_STEPS)
    steps = (float(f"{digit}e{power}") for power in range(-6, 10) for digit in (1, 2, 2.5, 5))
    return [step for step in steps if min(finest, FINEST_SHARE * spread) <= step <= max(10 * spread, 1)]


def step_name(step: float, meaning: Meaning) -> str:
    if meaning in TIMES:
        return _TIME_STEP_NAMES[TIME_STEPS.index(step)]
    return "whole numbers" if step == 1 else f"steps of {step:,.10g}"


def is_multiple(numbers: Floats, step: float, meaning: Meaning) -> Flags:
    """Only a whole number is known to be exact. Another counts if its storage could have moved it off the step."""
    error = 0.5 if meaning in TIMES else np.where(numbers == numbers.round(), 1e-9 * step, STEP_ERROR * np.abs(numbers))
    return np.abs(numbers - (numbers / step).round() * step) <= np.maximum(error, 1e-9 * step)


@dataclass(frozen=True, repr=False)
class Heaping(Derived):
    """The position of the largest step of which the number is a multiple."""

    steps: tuple[float, ...]
    meaning: Meaning
    title = "How round the value is"

    def label(self, position: int) -> str:
        return step_name(self.steps[position - 1], self.meaning) if position else FINER_STEPS

    @classmethod
    def propose(cls, probe: Probe) -> Iterator[Self]:
        for name, scale in probe.scales.items():
            # Where float32 cannot hold the units, a table that was stored in it would look rounder.
            is_exact = not scale.precision.is_single or abs(scale.centre) + scale.spread < 2**20
            least = 0 if is_exact else (abs(scale.centre) + scale.spread) / 2**16
            steps = [step for step in round_steps(probe.cells[name][0].meaning, scale.spread, 1) if step >= least]
            if len(scale.knots) > 32 and steps:  # With fewer values, each has a bin of its own anyway.
                yield cls((name,), tuple(steps), probe.cells[name][0].meaning)

    def values(self, cells: Sequence[Cells]) -> Floats:
        numbers, meaning = cells[0].numbers, cells[0].meaning
        if meaning not in TIMES:  # Every table is read as if it had been stored as float32, unless it is whole.
            numbers = np.where(numbers == numbers.round(), numbers, numbers.clip(-1e38, 1e38).astype(np.float32))
        distinct, positions = np.unique(numbers.clip(-1e38, 1e38), return_inverse=True)
        roundness = np.where(np.isnan(distinct), np.nan, 0)
        for position, step in enumerate(self.steps, 1):
            roundness[is_multiple(distinct, step, meaning)] = position
        return roundness[positions]
