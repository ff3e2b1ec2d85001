"""The scale of a column's numbers. It is fitted on both tables pooled, and blind to which is which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre.columns.cells import Cells
from dre.columns.numbers import LARGEST
from dre.columns.precision import Precision, without_tails
from dre.models.arrays import Floats

MAX_KNOTS = 16_384
LINEAR_DEVIATIONS = 5.0  # Beyond this the standard scale grows with the logarithm.


def undamped(scores: Floats) -> Floats:
    """Standard scores as they were before their tails were damped, but none beyond a hundred deviations or so."""
    sizes = np.abs(scores, dtype=float)
    return np.sign(scores) * (sizes.clip(max=LINEAR_DEVIATIONS) + np.expm1((sizes - LINEAR_DEVIATIONS).clip(0, 4.5)))


@dataclass(frozen=True, repr=False)
class Scale:
    """Numbers as standard scores with damped tails, and as pooled mid-ranks."""

    precision: Precision
    centre: float
    spread: float
    knots: Floats
    shares_below: Floats  # This is the share of the pooled numbers below each knot, and then 1.

    @classmethod
    def fit(cls, sides: Sequence[Cells]) -> Scale | None:
        numbers = np.concatenate([side.numbers[~np.isnan(side.numbers)] for side in sides])
        if not len(numbers):
            return None
        numbers = np.sort(numbers.clip(-LARGEST, LARGEST))
        numbers = numbers[np.linspace(0, len(numbers) - 1, min(len(numbers), MAX_KNOTS)).round().astype(int)]
        precision = Precision.fit(sides, numbers)
        numbers = precision.rounded(numbers)
        body = without_tails(numbers)
        centre, spread = body.mean(), body.std() if body[0] < body[-1] else 0
        knots, counts = np.unique(numbers, return_counts=True)
        shares = np.append(0, np.cumsum(counts)) / len(numbers)
        if len(knots) == 1:
            centre, spread = knots[0], abs(knots[0]) or 1
        return cls(precision, float(centre), float(spread or numbers.std() or 1), knots, shares)

    def rounded(self, numbers: Floats) -> Floats:
        return self.precision.rounded(numbers.clip(-LARGEST, LARGEST))

    def standard(self, numbers: Floats) -> Floats:
        scores = (self.rounded(numbers) - self.centre) / self.spread
        far = np.abs(scores) > LINEAR_DEVIATIONS
        scores[far] = np.sign(scores[far]) * (LINEAR_DEVIATIONS + np.log1p(np.abs(scores[far]) - LINEAR_DEVIATIONS))
        return scores

    def ranks(self, numbers: Floats) -> Floats:
        numbers = self.rounded(numbers)
        below = np.searchsorted(self.knots, numbers)
        through = below + (self.knots[np.minimum(below, len(self.knots) - 1)] == numbers)
        middle = (self.shares_below[below] + self.shares_below[through]) / 2
        return np.where(np.isnan(numbers), np.nan, (middle - 0.5) * np.sqrt(12))
