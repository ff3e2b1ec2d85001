"""Features that show what no single split of a column can. Many are proposed, and those that differ are kept.

This choice looks at which table is real. It demands so much evidence that two tables with one distribution get any
derived feature in about one run of ten thousand, and so it costs the score and the test no honesty.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, xlogy

from dre.columns.cells import Cells
from dre.features.block import Block
from dre.features.probe import Probe
from dre.models.arrays import Floats
from dre.models.contrasts import differing_pairs
from dre.models.rows import Rows

CHANCE = 5e-5  # Each of the two screens has this chance of keeping anything on noise.
# A feature is cut at these quantiles. Those near the ends isolate a fault in a hundredth of the rows.
QUANTILES = np.array([0.004, 0.02, *np.arange(1, 12) / 12, 0.98, 0.996])
MAX_ALONE, MAX_IN_PAIRS = 16, 6  # So many features are kept for their own distribution, and so many for a relation.
PAIRED_FEATURES = 200  # Proposed features join the screen of pairs until it has so many.
MAX_SUSPECTS = 100


@dataclass(frozen=True, repr=False)
class Derived(Block):
    """One number for each row, which only trees and cross-tables see."""

    @classmethod
    @abstractmethod
    def propose(cls, probe: Probe) -> Iterator[Self]:
        """Every feature of this kind that may be worth a look."""

    @abstractmethod
    def values(self, cells: Sequence[Cells]) -> Floats:
        """From the cells of each of `columns`. A row that has no value gets NaN."""

    def sampled_values(self, cells: Sequence[Cells]) -> Floats:
        return self.values(cells)

    def encode(self, cells: Sequence[Cells]) -> Rows:
        return Rows.of_derived(self.values(cells)[:, None])

    def encode_sampled(self, cells: Sequence[Cells]) -> Rows:
        return Rows.of_derived(self.sampled_values(cells)[:, None])


# A feature is given by its block, or by its position among the features that were there before.
Feature = int | Derived


def choose(
    proposed: Sequence[Derived], probe: Probe, present: tuple[Rows, Rows]
) -> tuple[list[Derived], list[tuple[Feature, Feature]]]:
    """The features to keep, and the suspect pairs. `present` holds the features that the probe's rows have already."""

    def on_sides(block: Derived) -> list[Floats]:
        return [block.sampled_values([probe.cells[name][side] for name in block.columns]) for side in (0, 1)]

    of_column = {name: _difference(*(side.numbers for side in probe.cells[name]))[0] for name in probe.scales}
    news, varying = {}, []
    for index, block in enumerate(proposed):
        size, p_value = _difference(*on_sides(block))
        # A difference of two columns differs whenever one of them does, which is no news.
        known = max(of_column.get(name, 0) for name in block.columns) if len(block.columns) > 1 else 0
        if p_value < CHANCE / len(proposed) and size > known / 2:
            news[index] = size - known / 2
        elif p_value < 1:
            varying.append(index)
    kept = sorted(news, key=lambda index: -news[index])[:MAX_ALONE]

    # A feature may also be right alone, and wrong in its relation with another column.
    n_ordered = present[0].n_ordered
    tried = kept + varying[: max(0, PAIRED_FEATURES - present[0].n_features)]
    values = [on_sides(proposed[index]) for index in tried]
    real, other = (
        Rows.side_by_side([rows, *(Rows.of_derived(each[side][:, None]) for each in values)])
        for side, rows in enumerate(present)
    )
    suspects, room = list[tuple[int, int]](), len(kept) + MAX_IN_PAIRS
    for pair in differing_pairs(real, other, CHANCE, 10 * MAX_SUSPECTS):
        new = [tried[place - n_ordered] for place in pair if n_ordered <= place < real.n_ordered]
        if len(wider := list(dict.fromkeys(kept + new))) <= room and len(suspects) < MAX_SUSPECTS:
            kept = wider
            suspects.append(pair)
    features: list[Feature] = [*range(n_ordered), *(proposed[index] for index in tried)]
    features += range(n_ordered, present[0].n_features)
    return [proposed[index] for index in kept], [(features[first], features[second]) for first, second in suspects]


def _difference(real: Floats, other: Floats) -> tuple[float, float]:
    """The likelihood-ratio statistic of two samples in bins, less its mean under chance, and its p-value."""
    sides = [np.sort(side) for side in (real, other)]
    known = [side[: np.searchsorted(side, np.nan)] for side in sides]
    pooled = np.sort(np.concatenate(known), kind="stable")
    cuts = pooled[(QUANTILES * len(pooled)).astype(int)] if len(pooled) else pooled
    # A value that fills more than one range gets a bin of its own.
    is_repeated = cuts[1:] == cuts[:-1]
    past_repeats = np.nextafter(cuts[1:][is_repeated], np.inf)
    edges = np.union1d(cuts, past_repeats)
    counts = np.array([np.diff([0, *np.searchsorted(side, [*edges, np.nan]), len(side)]) for side in sides])
    counts = counts[:, counts.any(axis=0)]
    if (freedom := counts.shape[1] - 1) < 1:
        return 0.0, 1.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = max(0.0, 2 * xlogy(counts, counts / expected).sum())
    return statistic - freedom, min(float(chdtrc(freedom, statistic)), 0.999)
