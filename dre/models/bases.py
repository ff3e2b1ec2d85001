"""Kernels as finite bases: f(x) = features(x) @ coefficients, with |f|^2 = coefficients' penalty coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from dre.models.arrays import Array, Floats, like, namespace, squared_distances
from dre.models.rows import Rows, View

Bandwidths = dict[View, tuple[float, ...]]  # These are multiples of the median distance.

MEDIAN_POINTS = 1000
JITTER = 1e-6  # This keeps the penalty positive definite when centres repeat.
LEADING_CENTRES = 900
MANY_ROWS, MANY_COORDINATES = 4_000, 12  # From here on float32 is worth its rounding, and the centres lie well apart.
MAX_PAIRED_COLUMNS = 50
MAX_COLUMN_FEATURES = 1_500
POLYNOMIAL_RANGE = 4.0  # Beyond so many standard deviations, a polynomial would only follow outliers.


@dataclass(frozen=True, repr=False)
class Basis(ABC):
    name: str
    view: View
    anchor: Array  # All the work on this basis uses this array's library and device.

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    def settings(self) -> dict[str, float]:
        return {"features": self.size}

    @abstractmethod
    def features(self, points: Array) -> Array:
        """Shape (n, size), in the precision of the points."""

    def _alike(self, points: Array) -> tuple[Array, Array]:
        """The points on the anchor's device, and the anchor in their precision."""
        points = namespace(self.anchor).asarray(points, device=self.anchor.device)
        return points, like(self.anchor, points)

    def penalty(self) -> Array:
        return namespace(self.anchor).eye(self.size, dtype=self.anchor.dtype, device=self.anchor.device)

    def whitening(self) -> Array:
        """W (size, rank), so that features @ W has the identity as its penalty."""
        return self.penalty()


@dataclass(frozen=True, repr=False)
class Gaussian(Basis):
    """Nystrom: k(x, c) = exp(-|x - c|^2 / (2 bandwidth^2)) at the anchor's rows c, which must never be published."""

    bandwidth: float

    @property
    def size(self) -> int:
        return self.anchor.shape[0]

    @property
    def settings(self) -> dict[str, float]:
        return {"bandwidth": float(f"{self.bandwidth:.3g}"), "centres": self.size}

    def features(self, points: Array) -> Array:
        points, centres = self._alike(points)
        xp = namespace(points)
        # Two more coordinates let one matrix product give the whole exponent.
        left, right = (xp.vecdot(part, part)[:, None] for part in (points, centres))
        left = xp.concat([points, left, xp.ones_like(left)], axis=1)
        right = -0.5 / self.bandwidth**2 * xp.concat([-2 * centres, xp.ones_like(right), right], axis=1)
        return xp.exp(left @ right.T)

    def penalty(self) -> Array:
        return self.features(self.anchor) + JITTER * super().penalty()

    def whitening(self) -> Array:
        """The kernel's eigenvectors. Where its spectrum is flat, only the first centres need them."""
        xp, penalty, lead = namespace(self.anchor), self.penalty(), LEADING_CENTRES
        if self.size <= 2 * lead or (first := _eigen_whitening(penalty[:lead, :lead])).shape[1] < lead:
            return _eigen_whitening(penalty)
        # What the other centres add is small and alike in all directions, so any square root will do.
        shared = first.T @ penalty[:lead, lead:]
        rest = xp.linalg.inv(xp.linalg.cholesky(penalty[lead:, lead:] - shared.T @ shared)).T
        top = xp.concat([first, -(first @ shared) @ rest], axis=1)
        return xp.concat([top, xp.concat([xp.zeros_like(shared.T), rest], axis=1)])


def _eigen_whitening(penalty: Array) -> Array:
    xp = namespace(penalty)
    values, vectors = xp.linalg.eigh(penalty)
    dropped = int(xp.sum(values < 1.01 * JITTER))
    return vectors[:, dropped:] / xp.sqrt(values[dropped:])


@dataclass(frozen=True, repr=False)
class SingleColumns(Basis):
    """A constant, each coordinate less its mean (the anchor), and the square of each number.

    A Gaussian kernel spreads its few centres over every interaction, and so misses faults in single columns.
    """

    n_numbers: int

    @property
    def size(self) -> int:
        return 1 + self.anchor.shape[0] + self.n_numbers

    def features(self, points: Array) -> Array:
        xp, (points, means) = namespace(self.anchor), self._alike(points)
        centred = xp.clip(points - means, -POLYNOMIAL_RANGE, POLYNOMIAL_RANGE)
        squares = (centred[:, : self.n_numbers] ** 2 - 1) / 2**0.5
        return xp.concat([xp.ones_like(centred[:, :1]), centred, squares], axis=1) / self.size**0.5


@dataclass(frozen=True, repr=False)
class ColumnPairs(Basis):
    """A constant and the product of each pair of numbers, less their means (the anchor): correlations."""

    @property
    def size(self) -> int:
        return 1 + self.anchor.shape[0] * (self.anchor.shape[0] - 1) // 2

    def features(self, points: Array) -> Array:
        xp, count = namespace(self.anchor), self.anchor.shape[0]
        points, means = self._alike(points[:, :count])
        centred = xp.clip(points - means, -POLYNOMIAL_RANGE, POLYNOMIAL_RANGE) / self.size**0.25
        products = [centred[:, :column] * centred[:, column : column + 1] for column in range(1, count)]
        return xp.concat([xp.ones_like(centred[:, :1]) / self.size**0.5, *products], axis=1)


@dataclass(frozen=True, repr=False)
class Spanned(Basis):
    """Another basis, in the directions (the anchor) that a few rows span. A ridge fit to them uses no others."""

    whole: Basis

    @classmethod
    def by(cls, rows: Rows, whole: Basis) -> Spanned:
        return cls(whole.name, whole.view, np.linalg.qr(whole.features(rows.points(whole.view)).T)[0], whole)

    @property
    def size(self) -> int:
        return self.anchor.shape[1]

    def features(self, points: Array) -> Array:
        features, directions = self._alike(self.whole.features(points))
        return features @ directions


def working_precision(rows: Rows) -> DTypeLike:
    """That of the features of so many rows. Their sums are always float64, since a wide kernel needs that."""
    return np.float32 if len(rows) >= MANY_ROWS and rows.width >= MANY_COORDINATES else np.float64


def median_distance(points: Floats) -> float:
    """The median distance between points that differ; 1 if none do."""
    points = points[:MEDIAN_POINTS]
    distances = squared_distances(points, points)
    apart = distances[np.tri(len(points), k=-1, dtype=bool) & (distances > 1e-10)]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0


def several_bandwidths(shuffled: Rows, n_centres: int, factors: Bandwidths) -> list[Basis]:
    bases: list[Basis] = []
    for view in shuffled.views:
        points = shuffled[: max(n_centres, MEDIAN_POINTS)].points(view)
        median = median_distance(points)
        for factor in factors[view]:
            bases.append(Gaussian(f"gaussian {view} ×{factor:g}", view, points[:n_centres], factor * median))
    return bases


def polynomials(shuffled: Rows) -> list[Basis]:
    """Those that are small enough for the table's width."""
    means, n_numbers = shuffled[:MEDIAN_POINTS].points("standard").mean(axis=0), shuffled.standard.shape[1]
    bases: list[Basis] = []
    if len(means) + n_numbers <= MAX_COLUMN_FEATURES:
        bases.append(SingleColumns("single columns", "standard", means, n_numbers))
    if 1 < n_numbers <= MAX_PAIRED_COLUMNS:
        bases.append(ColumnPairs("column pairs", "standard", means[:n_numbers]))
    return [Spanned.by(shuffled, basis) if len(shuffled) < basis.size else basis for basis in bases]
