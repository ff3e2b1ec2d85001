"""Which differences between numbers are only rounding error, left by storage, printing or arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre.columns.cells import TIMES, Cells
from dre.columns.numbers import EXACT_WHOLE, LARGEST, PRINTING_ERROR
from dre.models.arrays import Floats, evenly_spaced
from dre.rule_of_five import MIN_COUNT

TAIL_SHARE = 0.001  # This share at each end is left out of a column's size, mean and deviation.
# These are the relative errors after a long sum in float64, and after a short one in float32.
DOUBLE_ERROR, SINGLE_ERROR = 2.0**-40, 2.0**-20
RESIDUE_SIZE, RESIDUE_BITS = 2.0**-36, 8  # What a subtraction leaves in place of 0 is tiny, and has few binary digits.
PROBE_NUMBERS = 200


@dataclass(frozen=True, repr=False)
class Precision:
    is_single: bool  # If this is true, numbers are compared as float32.
    anchors: Floats  # These are in ascending order.
    reaches: Floats  # A number this close to an anchor is that anchor.
    exact_below: float  # Whole numbers that float64 holds exactly have no error.
    residue_size: float

    @classmethod
    def fit(cls, sides: Sequence[Cells], pooled: Floats) -> Precision:
        """`pooled` holds both sides' numbers in order, or evenly spaced quantiles of them."""
        body, counted = without_tails(pooled), [side.number_counts for side in sides if len(side.number_counts[0])]
        size = max(-body[0], body[-1])
        is_time = sides[0].meaning in TIMES
        is_whole = all((distinct == distinct.round()).all() for distinct, _ in counted)
        is_single = not is_time and 1e-30 < size < 1e30
        residue_size = 0.0 if is_time or is_whole else RESIDUE_SIZE * max(size, 1)
        exact_below = EXACT_WHOLE if is_whole else 0
        error = PRINTING_ERROR if is_whole else DOUBLE_ERROR
        if not is_time and np.abs(body).min() >= exact_below and (constant := _shared_constant(counted, error)):
            return cls(is_single, np.array(constant[:1]), np.array(constant[1:]), exact_below, residue_size)
        is_single = is_single and not _needs_double(pooled, size, float(body.std()))
        if is_whole:  # These may be codes, which only storage as float32 excuses from being equal.
            is_single = is_single and any(_was_single(distinct) for distinct, _ in counted)
            is_single = is_single and not any(_merges_in_single(*side) for side in counted)
        anchors = np.empty(0) if is_single else np.unique(pooled[np.abs(pooled) >= exact_below])
        anchors = anchors[np.diff(anchors, prepend=-np.inf) > PRINTING_ERROR * np.abs(anchors)]
        return cls(bool(is_single), anchors, PRINTING_ERROR * np.abs(anchors), exact_below, residue_size)

    def rounded(self, numbers: Floats) -> Floats:
        if len(self.anchors):
            nearest = np.searchsorted((self.anchors[1:] + self.anchors[:-1]) / 2, numbers)
            anchors = self.anchors[nearest]
            is_near = (np.abs(numbers - anchors) <= self.reaches[nearest]) & (np.abs(numbers) >= self.exact_below)
            numbers = np.where(is_near, anchors, numbers)
        if (is_tiny := (np.abs(numbers) < self.residue_size) & (numbers != 0)).any():
            digits = np.frexp(numbers[is_tiny])[0].astype(np.float32) * 2**RESIDUE_BITS
            numbers = numbers.copy()
            numbers[is_tiny] = np.where(digits == digits.round(), 0, numbers[is_tiny])
        return _single(numbers).astype(np.float64) if self.is_single else numbers


def without_tails(ordered: Floats) -> Floats:
    tail = int(TAIL_SHARE * len(ordered))
    return ordered.clip(ordered[tail], ordered[-1 - tail])


def _shared_constant(counted: Sequence[tuple[Floats, np.ndarray]], error: float) -> tuple[float, float] | None:
    """The value that both sides hold throughout, but for rounding error, and how far that error reaches."""
    ends, errors = [], []
    for distinct, counts in counted:
        tail = int(TAIL_SHARE * counts.sum())
        ends.append(
            distinct[np.searchsorted(np.cumsum(counts), [tail + 1, counts.sum() - tail])].clip(-LARGEST, LARGEST)
        )
        size = np.abs(ends[0]).max() or 1
        may_be_single = _was_single(distinct) and size * SINGLE_ERROR < 1
        errors.append(size * (SINGLE_ERROR if may_be_single and ends[0].any() else error))
        if np.ptp(ends[-1]) > errors[-1]:
            return None
    distinct, counts = counted[0]
    return (float(distinct[counts.argmax()]), float(max(errors))) if np.ptp(ends) <= max(errors) else None


def _needs_double(pooled: Floats, size: float, spread: float) -> bool:
    """Storage as float32 must not tell the sides apart, unless only float64 can resolve the column."""
    if spread <= 2**-20 * size:
        return spread > 0 and len(np.unique(pooled)) > 2
    return bool(spread < 2**-12 * size and (_single(pooled) != pooled).any())


def _was_single(distinct: Floats) -> bool:
    """Whether these numbers could have been stored as float32, or printed from it."""
    probe = evenly_spaced(distinct, PROBE_NUMBERS)
    return bool((_single(probe) == probe).all() or (_single(probe).astype(str).astype(float) == probe).all())


def _merges_in_single(distinct: Floats, counts: np.ndarray) -> bool:
    common = distinct[counts >= MIN_COUNT]
    errors = np.where(np.abs(common) < EXACT_WHOLE, 0, PRINTING_ERROR * np.abs(common))
    return bool(((np.diff(_single(common)) == 0) & (np.diff(common) > errors[:-1])).any())


def _single(numbers: Floats) -> Floats:
    return numbers.clip(-1e38, 1e38).astype(np.float32)
