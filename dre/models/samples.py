"""The sampled rows of two tables together, with their weights, units and folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dre.models.arrays import Flags, Floats, Ints, at_most, one_a_unit
from dre.models.rows import Rows


@dataclass(frozen=True)
class Pooled:
    """The rows of both tables, the real ones first.

    A unit is a person or household, whose rows are not independent draws. Units are numbered from 0 across both
    tables, and whatever draws, counts or holds out rows does so a whole unit at a time.
    """

    rows: Rows
    n_real: int
    survey_weights: Floats  # These are all 1 for an unweighted table.
    units: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_real(self) -> Flags:
        return np.arange(len(self)) < self.n_real

    @property
    def labels(self) -> Floats:
        return np.where(self.is_real, 1.0, -1.0)

    @property
    def sides(self) -> tuple[Ints, Ints]:
        """The indices of the real and of the synthetic rows."""
        return np.arange(self.n_real), np.arange(self.n_real, len(self))

    def balanced_weights(self, among: Flags | None = None) -> Floats:
        """Row weights that give each side one half in all, and nothing to rows outside `among`."""
        weights = self.survey_weights * (1.0 if among is None else among)
        for side in np.split(weights, [self.n_real]):
            side /= 2 * (side.sum() or 1.0)
        return weights

    def without_columns(self) -> Pooled:
        """The sides, weights and units alone, which are cheap to take rows of."""
        nothing = np.empty((len(self), 0))
        return Pooled(Rows.of_numbers(nothing, nothing), self.n_real, self.survey_weights, self.units)

    def among(self, taken: Flags) -> Pooled:
        rows = self.rows if taken.all() else self.rows[taken]
        return Pooled(rows, int(taken[: self.n_real].sum()), self.survey_weights[taken], self.units[taken])

    def subsample(self, per_side: int, rng: np.random.Generator, among: Flags | None = None) -> Flags:
        """Which rows a uniform sample of whole units takes, for about `per_side` rows a side at most."""
        is_drawn = np.zeros(self.units.max(initial=0) + 1, bool)
        for side in self.sides:
            candidates = self.units[side if among is None else side[among[side]]]
            units = np.flatnonzero(np.bincount(candidates))
            is_drawn[at_most(units, max(1, per_side * len(units) // max(len(candidates), 1)), rng)] = True
        return is_drawn[self.units] & (True if among is None else among)

    def one_row_a_unit(self, rng: np.random.Generator) -> Flags:
        """A random row of each unit. These rows are independent, so their labels may be permuted."""
        taken = np.zeros(len(self), bool)
        taken[one_a_unit(self.units, rng)] = True
        return taken

    def thinned(self, rng: np.random.Generator) -> Flags:
        """Rows kept with probability proportional to their weight: a plain sample of the weighted population."""
        chances = np.concatenate([weights / weights.max() for weights in np.split(self.survey_weights, [self.n_real])])
        return rng.random(len(self)) < chances

    @cached_property
    def unit_sizes(self) -> tuple[Ints, Ints]:
        """The number of rows of each real unit, and of each synthetic one."""
        real, synthetic = (np.unique(self.units[side], return_counts=True)[1] for side in self.sides)
        return real, synthetic

    @property
    def is_clustered(self) -> bool:
        """Whether some unit has several rows."""
        return sum(map(len, self.unit_sizes)) < len(self)

    @property
    def noun(self) -> str:
        """What a sentence calls the things that are counted."""
        return "units" if self.is_clustered else "rows"

    def counted_units(self) -> float:
        return min(self.counted_by_side())

    def counted_by_side(self) -> list[float]:
        """The units of each table, as `min_rows` counts them. Survey weights lower this, and sizes do not."""
        sums = ((np.bincount(self.units[side], self.survey_weights[side]), self.units[side]) for side in self.sides)
        means = (total / np.maximum(np.bincount(units), 1) for total, units in sums)
        return [float(each.sum() ** 2 / (each @ each or 1)) for each in means]

    def effective_units(self) -> tuple[float, float]:
        """Kish's effective number of units, (sum of w)^2 / (sum of w^2), in the real and in the synthetic table."""
        weights = (np.bincount(self.units[side], self.survey_weights[side]) for side in self.sides)
        real, synthetic = (each.sum() ** 2 / (each @ each or 1) for each in weights)
        return float(real), float(synthetic)


@dataclass(frozen=True)
class Sample(Pooled):
    """Pooled rows, each held out in one fold."""

    folds: Ints
    n_folds: int

    @cached_property
    def identities(self) -> tuple[Ints, Ints]:
        """The distinct hashes of the rows in order, and the position of each row's hash among them."""
        return np.unique(self.rows.hashes(), return_inverse=True)

    @property
    def first_part(self) -> Flags:
        """About half of the rows, with no unit or twins parted. A fault found in these is measured on the others."""
        return self.folds < (self.n_folds + 1) // 2

    def training_weights(self) -> Floats:
        """(n, folds): column k weighs the rows that train the models which score fold k."""
        return np.column_stack([self.balanced_weights(self.folds != fold) for fold in range(self.n_folds)])
