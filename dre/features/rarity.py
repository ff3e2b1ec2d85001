"""How common a label is. Trees pool the rare levels, and so cannot see a release that has too few or too many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre.columns.cells import Cells
from dre.features.derived import Derived
from dre.features.levels import Levels
from dre.features.probe import Probe
from dre.models.arrays import Floats, Ints

MANY_LEVELS = 30


@dataclass(frozen=True, repr=False)
class Rarity(Derived):
    """How many other units of the two samples have the row's label."""

    levels: Levels
    counts: Ints

    @classmethod
    def propose(cls, probe: Probe) -> Iterator[Self]:
        for name, sides in probe.cells.items():
            if max(len(side.vocabulary) for side in sides) > MANY_LEVELS:
                levels = (pooled := probe.read(name)).levels
                codes = np.concatenate([levels.encode(side) for side in pooled.sides])
                yield cls((name,), levels, pooled.count(codes, levels.count + 1))

    def values(self, cells: Sequence[Cells]) -> Floats:
        return self.counts[self.levels.encode(cells[0])].astype(float)

    def sampled_values(self, cells: Sequence[Cells]) -> Floats:
        return self.values(cells) - 1
