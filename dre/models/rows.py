"""Encoded rows, kept compact; dense coordinates are made a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pandas.util import hash_array

from dre.models.arrays import Array, Flags, Floats, Ints, block_slices, rows_at

View = Literal["standard", "ranks"]
_ARRAYS = ("standard", "ranks", "codes", "derived")

ONE_HOT_BUDGET = 512  # All the coded columns share this many coordinates.
MIN_WIDTH, MAX_WIDTH = 3, 24  # One coded column gets this many.
SPARE_DIRECTIONS = 1021  # These serve the levels that get no axis of their own.
NO_CODE = -1


@dataclass(frozen=True)
class Rows:
    """Numbers on two scales (NaN where a cell has none), and levels as codes, the most common first.

    Only trees and cross-tables see the derived numbers, so those move no distance and part no twins. Both count the
    features in one order: the ranks, the derived numbers, and the codes.
    """

    standard: Floats  # These are centred and scaled, in the shape (n, numeric columns).
    ranks: Floats  # These are the same cells as ranks in both tables, uniform with variance 1.
    codes: Ints  # The shape is (n, coded columns).
    levels: tuple[int, ...]  # Each coded column has so many codes.
    common_levels: tuple[int, ...]  # So many of its codes are frequent enough to learn from.
    derived: Floats  # The shape is (n, derived features), and the scale of each is arbitrary.
    suspects: tuple[tuple[int, int], ...] = ()  # These pairs of features are related differently in the two tables.

    @classmethod
    def of_numbers(cls, standard: Floats, ranks: Floats) -> Rows:
        numbers = standard.astype(np.float32), ranks.astype(np.float32)
        return cls(*numbers, np.empty((len(ranks), 0), np.int32), (), (), np.empty((len(ranks), 0), np.float32))

    @classmethod
    def of_codes(cls, codes: Ints, levels: tuple[int, ...], common_levels: tuple[int, ...]) -> Rows:
        no_numbers = np.empty((len(codes), 0), np.float32)
        return cls(no_numbers, no_numbers, codes, levels, common_levels, no_numbers)

    @classmethod
    def of_derived(cls, derived: Floats) -> Rows:
        nothing = cls.of_codes(np.empty((len(derived), 0), np.int32), (), ())
        return replace(nothing, derived=derived.clip(-1e30, 1e30).astype(np.float32))

    @classmethod
    def side_by_side(cls, parts: Sequence[Rows]) -> Rows:
        """All the features of several encodings of the same rows."""
        standard, ranks, codes, derived = (np.hstack([getattr(part, name) for part in parts]) for name in _ARRAYS)
        levels = tuple(count for part in parts for count in part.levels)
        common = tuple(count for part in parts for count in part.common_levels)
        return cls(standard, ranks, codes, levels, common, derived)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: slice | Ints | Flags) -> Rows:
        return replace(self, **{name: rows_at(getattr(self, name), index) for name in _ARRAYS})

    @property
    def n_ordered(self) -> int:
        """So many of the features are numbers."""
        return self.ranks.shape[1] + self.derived.shape[1]

    @property
    def n_features(self) -> int:
        return self.n_ordered + len(self.levels)

    def feature(self, index: int) -> Array:
        if index >= self.n_ordered:
            return self.codes[:, index - self.n_ordered]
        return self.ranks[:, index] if index < self.ranks.shape[1] else self.derived[:, index - self.ranks.shape[1]]

    @property
    def views(self) -> tuple[View, ...]:
        """The views that differ."""
        return ("standard", "ranks") if self.standard.shape[1] else ("standard",)

    @property
    def _code_widths(self) -> Ints:
        limit = min(MAX_WIDTH, max(MIN_WIDTH, ONE_HOT_BUDGET // max(len(self.levels), 1)))
        return np.array(self.levels, int).clip(max=limit)

    @property
    def width(self) -> int:
        return self.standard.shape[1] + int(self._code_widths.sum())

    def points(self, view: View, precision: DTypeLike = np.float64) -> Floats:
        """Coordinates (n, width). Two levels lie sqrt(2) apart, as two draws of a scaled number do."""
        numbers = self.standard if view == "standard" else self.ranks
        return np.hstack(
            [np.where(np.isnan(numbers), 0, numbers), coordinates(self.codes, self._code_widths, precision)]
        )

    def with_features(self, kept: Flags) -> Rows:
        numeric, derived, coded = np.split(kept, [self.ranks.shape[1], self.n_ordered])
        levels, common = (tuple(compress(counts, coded)) for counts in (self.levels, self.common_levels))
        places = (np.cumsum(kept) - 1).tolist()
        suspects = tuple((places[one], places[other]) for one, other in self.suspects if kept[one] and kept[other])
        arrays = self.standard[:, numeric], self.ranks[:, numeric], self.codes[:, coded]
        return Rows(*arrays, levels, common, self.derived[:, derived], suspects)

    def hashes(self) -> Ints:
        """One integer a row, equal for identical rows and, barring a clash of 64 bits, for no others."""
        salts = np.random.default_rng(0).integers(2**63, size=self.standard.shape[1] + len(self.levels))
        hashes = np.empty(len(self), np.uint64)
        for block in block_slices(len(self), 64 * len(salts)):
            cells = np.hstack([(self.standard[block] + 0).view(np.int32), self.codes[block]]) + salts
            hashes[block] = hash_array(cells.ravel()).reshape(cells.shape).sum(axis=1)
        return hashes

    def followed_by(self, other: Rows) -> Rows:
        standard, ranks, codes, derived = (
            np.vstack([getattr(each, name) for each in (self, other)]) for name in _ARRAYS
        )
        return replace(self, standard=standard, ranks=ranks, codes=codes, derived=derived)


def coordinates(codes: Ints, widths: Ints, precision: DTypeLike, lengths: Floats | None = None) -> Floats:
    """A vector for each code, in so many coordinates as its column has `widths`. That of NO_CODE is zero."""
    parts = [np.empty((len(codes), 0), precision)]
    for width in sorted(set(widths.tolist()) - {0}):
        own = codes[:, widths == width]
        if own.max(initial=0) >= width:
            own = np.where(own < width, own, width + own % SPARE_DIRECTIONS)
        vectors = _directions(width, np.dtype(precision)).take(own, axis=0)
        if lengths is not None:
            vectors *= lengths[:, widths == width, None]
        parts.append(vectors.reshape(len(codes), own.shape[1] * width))
    return np.hstack(parts)


@lru_cache
def _directions(width: int, precision: np.dtype) -> Floats:
    """An axis for each of the first levels, then fixed scattered unit vectors, and last the zero vector."""
    spare = np.random.default_rng(width).normal(size=(SPARE_DIRECTIONS, width))
    spare /= np.linalg.norm(spare, axis=1, keepdims=True)
    return np.vstack([np.eye(width), spare, np.zeros(width)]).astype(precision)
