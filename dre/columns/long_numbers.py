"""Whole numbers past 2^53, which floats would confuse: codes stay labels, and measurements lose a common base."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dre.columns.cells import Cells
from dre.columns.numbers import EXACT_WHOLE, PRINTING_ERROR, matches, rewritten
from dre.limits import MIN_ROWS
from dre.models.arrays import Flags
from dre.rule_of_five import MIN_COUNT

MAX_CONFUSED_SHARE = 0.005  # Floats may confuse this share of the rows, as happens to nanosecond timestamps by chance.
CLEARANCE = 10**15  # The base lies so far below the long numbers that none comes out as a short one.
NARROW = 1e-9  # Floats leave few steps between numbers whose range is this share of their size.


@dataclass(frozen=True, repr=False)
class LongNumbers:
    """How a column's long whole numbers are kept distinct."""

    base: int | None  # This is subtracted from each number. It is None if they are read as labels.

    @classmethod
    def of(cls, stored: Sequence[Cells], are_numeric: bool) -> LongNumbers | None:
        """From the real column and the other one, as stored. None if floats serve."""
        is_long, real = _digits(stored[0].vocabulary)
        if not is_long.any():
            return None
        counts, values = stored[0].label_counts[is_long], _floats(real)
        low, high = np.quantile(np.repeat(values, counts), [0.05, 0.95])
        are_most = counts.sum() >= max(MIN_ROWS, stored[0].label_counts.sum() / 2)
        are_measured = are_numeric or counts.sum() < MIN_COUNT * len(counts)
        if are_most and are_measured and high - low < NARROW * abs(low):
            # So round a number gives nothing away about any one row.
            zeros = len(str(int(NARROW * abs(low)))) + 1
            return cls(int(low) // 10**zeros * 10**zeros - CLEARANCE)
        pooled = np.sort(_floats(pa.concat_arrays([real, _digits(stored[-1].vocabulary)[1]]).unique()))
        reach = PRINTING_ERROR * np.abs(values)
        n_near = np.searchsorted(pooled, values + reach, "right") - np.searchsorted(pooled, values - reach)
        n_confused = counts[(counts > 1) & (n_near > 1)].sum()
        return cls(None) if n_confused > MAX_CONFUSED_SHARE * len(stored[0].labels) and not are_numeric else None

    def read(self, cells: Cells, values: np.ndarray) -> Cells:
        """`values` holds each label as a float, or NaN if it is no number."""
        is_long, digits = _digits(cells.vocabulary)
        if self.base is None:
            cells = cells.without_labels(~np.isnan(values) & ~is_long, values)
            is_long, digits = _digits(cells.vocabulary)
            return cells.relabelled(digits.take(pa.array(np.cumsum(is_long) - 1, mask=~is_long)))
        numbers, values = (
            np.where(np.abs(each) < EXACT_WHOLE, each, each - self.base * 1.0) for each in (cells.numbers, values)
        )
        values[is_long] = [int(each) - self.base for each in digits.to_pylist()]
        return replace(cells, numbers=numbers).without_labels(~np.isnan(values), values)


def _digits(texts: pa.Array) -> tuple[Flags, pa.Array]:
    """Which texts are long whole numbers, and those in their plain spelling."""
    is_long = matches(texts, r"^[-+]?0*([1-9]\d{16,99}|9\d{15})(\.0*)?$")
    digits = rewritten(texts.filter(is_long), (r"^\+?(-?)0*(\d+).*", r"\1\2"))
    is_past = np.abs(_floats(digits)) >= EXACT_WHOLE
    is_long[is_long] = is_past
    return is_long, digits.filter(is_past)


def _floats(digits: pa.Array) -> np.ndarray:
    return digits.cast(pa.float64()).to_numpy()
