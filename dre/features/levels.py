"""The codes of a column's labels. They are fitted on both tables pooled, and blind to which is which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import NO_LABEL, Cells
from dre.models.arrays import Ints

COMMON_COUNT = 5
MAX_COMMON_LEVELS = 1_000


@dataclass(frozen=True, repr=False)
class Levels:
    """Codes for a column's states (holding a number, missing, each label), the most common first."""

    vocabulary: pa.Array
    codes: Ints  # The first is that of a number, the second that of a missing cell, and each label's follows.
    count: int  # This many states occur, and any other state gets this number as its code.
    common: int  # This many states are frequent enough to learn from.

    @classmethod
    def fit(cls, sides: Sequence[Cells]) -> Levels:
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
