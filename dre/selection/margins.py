"""The columns' means and the labels' shares, which a selection must not leave further off than the release had them."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dre.features.scales import undamped
from dre.models.arrays import Flags, Floats
from dre.models.rows import Rows
from dre.models.samples import Sample

MAX_MARGINS, MAX_LEVELS = 160, 20
MIN_HOLDERS = 20  # The share of a rarer label is mostly noise, and rests on few people.
# A margin may keep this share of the gap that the release had. To close it all would bring in the worst rows of any
# kind that the release has too few of.
KEPT_GAP = 0.5
NUMBER_PENALTY, LABEL_PENALTY = 0.005, 0.1  # These weigh a tilt against the gap that it leaves.


@dataclass(frozen=True)
class Margin:
    """A column of numbers, or one `level` of a coded column, with the mean that it should have."""

    column: int
    level: int | None
    mean: float = 0

    def gaps(self, rows: Rows) -> Floats:
        """Each row's distance from that mean. A missing number has none."""
        if self.level is None:
            return np.nan_to_num(undamped(rows.standard[:, self.column]) - self.mean)
        return (rows.codes[:, self.column] == self.level) - self.mean


@dataclass(frozen=True, repr=False)
class Margins:
    margins: list[Margin]

    @classmethod
    def of(cls, sample: Sample, is_used: Flags, chances: Floats) -> Margins:
        """For a selection with these chances. Where there are too many margins, those furthest off count."""
        real, release = (sample.rows[side] for side in sample.sides)
        real_weights, weights = np.split(sample.survey_weights, [sample.n_real])
        found = []
        for margin in _of_real(real, real_weights, is_used):
            before, after = (np.average(margin.gaps(release), weights=each) for each in (weights, weights * chances))
            allowed = np.clip(after, -KEPT_GAP * abs(before), KEPT_GAP * abs(before))
            found.append((abs(after - allowed), replace(margin, mean=margin.mean + allowed)))
        return cls([margin for _, margin in heapq.nlargest(MAX_MARGINS, found, key=lambda each: each[0])])

    @property
    def penalties(self) -> Floats:
        return np.array([NUMBER_PENALTY if each.level is None else LABEL_PENALTY for each in self.margins])

    def features(self, rows: Rows, weights: Floats) -> Floats:
        """Their totals are 0 in a selection that has the margins as it should."""
        return np.column_stack([np.empty((len(rows), 0)), *(each.gaps(rows) * weights for each in self.margins)])


def _of_real(rows: Rows, weights: Floats, is_used: Flags) -> Iterator[Margin]:
    """The means are those of all real rows. One figure a column is too little to flatter the score."""
    for column, numbers in enumerate(rows.standard.T):
        if np.count_nonzero(known := weights * ~np.isnan(numbers)) >= MIN_HOLDERS:
            yield replace(margin := Margin(column, None), mean=float(known @ margin.gaps(rows) / known.sum()))
    weights = weights * is_used
    for column, codes in enumerate(rows.codes.T):
        holders, shares = np.bincount(codes[weights > 0]), np.bincount(codes, weights) / weights.sum()
        yield from (Margin(column, int(k), shares[k]) for k in np.flatnonzero(holders >= MIN_HOLDERS)[:MAX_LEVELS])
