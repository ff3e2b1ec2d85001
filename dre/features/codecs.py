"""One column's encoding, fitted on both tables pooled and blind to which is which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import NO_LABEL, Cells
from dre.columns.numbers import LARGEST
from dre.columns.precision import Precision, without_tails
from dre.models.arrays import Floats, Ints

MAX_KNOTS = 16_384
LINEAR_DEVIATIONS = 5.0  # beyond this the standard scale grows with the logarithm
COMMON_COUNT = 5
MAX_COMMON_LEVELS = 1_000


@dataclass(frozen=True, repr=False)
class Scale:
    """Numbers as standard scores with damped tails, and as pooled mid-ranks."""

    precision: Precision
    centre: float
    spread: float
    knots: Floats
    shares_below: Floats  # of the pooled numbers, at each knot and past the last

    @classmethod
    def fit(cls, sides: Sequence[Cells]) -> "Scale | None":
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


@dataclass(frozen=True, repr=False)
class Levels:
    """Codes for a column's states (holding a number, missing, each label), the most common first."""

    vocabulary: pa.Array
    codes: Ints  # of a number, of a missing cell, then of each label in the vocabulary
    count: int  # states that occur; any other state gets this as its code
    common: int

    @classmethod
    def fit(cls, sides: Sequence[Cells]) -> "Levels":
        vocabulary = pa.concat_arrays([side.vocabulary for side in sides]).unique().sort()
        counts = sum(np.bincount(states(side, vocabulary), minlength=len(vocabulary) + 2) for side in sides)
        count = int(np.count_nonzero(counts))
        codes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), count).astype(np.int32)
        common = min(int(np.count_nonzero(np.asarray(counts) >= COMMON_COUNT)), MAX_COMMON_LEVELS)
        return cls(vocabulary, codes, count, common)

    def encode(self, cells: Cells) -> Ints:
        return np.append(self.codes, np.int32(self.count))[states(cells, self.vocabulary)]


NUMBER_STATE, MISSING_STATE, FIRST_LABEL_STATE = 0, 1, 2


def states(cells: Cells, vocabulary: pa.Array) -> Ints:
    positions = pc.index_in(cells.vocabulary, vocabulary).fill_null(len(vocabulary)).to_numpy()
    states = cells.spread(positions + FIRST_LABEL_STATE, NUMBER_STATE)
    return np.where(np.isnan(cells.numbers) & (cells.labels == NO_LABEL), MISSING_STATE, states)
