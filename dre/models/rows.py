"""Encoded rows, kept compact; dense coordinates are made a block at a time."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Literal

import numpy as np
from pandas.util import hash_array

from dre.models.arrays import Flags, Floats, Ints, at_most, block_slices

View = Literal["standard", "ranks"]

ONE_HOT_BUDGET = 512  # coordinates shared by all the coded columns
MIN_WIDTH, MAX_WIDTH = 3, 24  # coordinates of one coded column
SPARE_DIRECTIONS = 1021  # for the levels that get no axis of their own


@dataclass(frozen=True)
class Rows:
    """Numbers on two scales (NaN where a cell has none), and levels as codes, the most common first."""

    standard: Floats  # (n, numeric columns): centred and scaled
    ranks: Floats  # the same cells as pooled ranks, uniform with variance 1
    codes: Ints  # (n, coded columns)
    levels: tuple[int, ...]  # how many codes each coded column has
    common_levels: tuple[int, ...]  # how many of them are frequent enough to learn from

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: slice | Ints | Flags) -> "Rows":
        return replace(self, standard=self.standard[index], ranks=self.ranks[index], codes=self.codes[index])

    @property
    def views(self) -> tuple[View, ...]:
        """The views that differ."""
        return ("standard", "ranks") if self.standard.shape[1] else ("standard",)

    @property
    def _code_widths(self) -> list[int]:
        limit = min(MAX_WIDTH, max(MIN_WIDTH, ONE_HOT_BUDGET // max(len(self.levels), 1)))
        return [min(levels, limit) for levels in self.levels]

    @property
    def width(self) -> int:
        return self.standard.shape[1] + sum(self._code_widths)

    def points(self, view: View) -> Floats:
        """Float64 coordinates (n, width). Two levels lie sqrt(2) apart, as two draws of a scaled number do."""
        numbers = self.standard if view == "standard" else self.ranks
        points = np.empty((len(self), self.width))
        start = numbers.shape[1]
        points[:, :start] = np.where(np.isnan(numbers), 0, numbers)
        for codes, width in zip(self.codes.T, self._code_widths, strict=True):
            directions = np.where(codes < width, codes, width + codes % SPARE_DIRECTIONS)
            points[:, start : start + width] = _directions(width).take(directions, axis=0)
            start += width
        return points

    def with_columns(self, numeric: Flags, coded: Flags) -> "Rows":
        levels, common = (tuple(compress(counts, coded)) for counts in (self.levels, self.common_levels))
        return Rows(self.standard[:, numeric], self.ranks[:, numeric], self.codes[:, coded], levels, common)

    def hashes(self) -> Ints:
        """One integer a row, equal for identical rows and, barring a clash of 64 bits, for no others."""
        salts = np.random.default_rng(0).integers(2**63, size=self.standard.shape[1] + len(self.levels))
        hashes = np.empty(len(self), np.uint64)
        for block in block_slices(len(self), 64 * len(salts)):
            cells = np.hstack([(self.standard[block] + 0).view(np.int32), self.codes[block]]) + salts
            hashes[block] = hash_array(cells.ravel()).reshape(cells.shape).sum(axis=1)
        return hashes

    def joined(self, other: "Rows") -> "Rows":
        arrays = {
            name: np.vstack([getattr(self, name), getattr(other, name)]) for name in ("standard", "ranks", "codes")
        }
        return Rows(**arrays, levels=self.levels, common_levels=self.common_levels)


@lru_cache
def _directions(width: int) -> Floats:
    """An axis for each of the first levels, then fixed scattered unit vectors."""
    spare = np.random.default_rng(width).normal(size=(SPARE_DIRECTIONS, width))
    return np.vstack([np.eye(width), spare / np.linalg.norm(spare, axis=1, keepdims=True)])


@dataclass(frozen=True)
class Pooled:
    """Both tables, the real rows first."""

    rows: Rows
    n_real: int
    survey_weights: Floats  # all 1 for an unweighted table

    @classmethod
    def of_sizes(cls, n_real: int, survey_weights: Floats) -> "Pooled":
        """With no columns: for work that needs only the sides and the weights."""
        nothing = np.empty((len(survey_weights), 0), np.float32)
        return Pooled(Rows(nothing, nothing, nothing.astype(np.int32), (), ()), n_real, survey_weights)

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

    def without_columns(self) -> "Pooled":
        return Pooled.of_sizes(self.n_real, self.survey_weights)

    def among(self, taken: Flags) -> "Pooled":
        return Pooled(
            self.rows if taken.all() else self.rows[taken], int(taken[: self.n_real].sum()), self.survey_weights[taken]
        )

    def subsample(self, per_side: int, rng: np.random.Generator, among: Flags | None = None) -> Flags:
        """Which rows a uniform sample of at most so many rows a side takes."""
        taken = np.zeros(len(self), bool)
        for side in self.sides:
            taken[at_most(side if among is None else side[among[side]], per_side, rng)] = True
        return taken

    def thinned(self, rng: np.random.Generator) -> Flags:
        """Rows kept with probability proportional to their weight: a plain sample of the weighted population."""
        chances = np.concatenate([weights / weights.max() for weights in np.split(self.survey_weights, [self.n_real])])
        return rng.random(len(self)) < chances

    def effective_rows(self) -> tuple[float, float]:
        """Kish's effective size of the real and the synthetic table."""
        real, synthetic = (w.sum() ** 2 / (w @ w or 1) for w in np.split(self.survey_weights, [self.n_real]))
        return float(real), float(synthetic)


@dataclass(frozen=True)
class Sample(Pooled):
    """Pooled rows, each held out in one fold."""

    folds: Ints
    n_folds: int

    @property
    def first_part(self) -> Flags:
        """About half of the rows, with no twins parted: for finding what the others then measure."""
        return self.folds < (self.n_folds + 1) // 2

    def training_weights(self) -> Floats:
        """(n, folds): column k weighs the rows that train the models which score fold k."""
        return np.column_stack([self.balanced_weights(self.folds != fold) for fold in range(self.n_folds)])
