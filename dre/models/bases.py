"""Nystrom bases: f(x) = features(x) @ coefficients, with |f|^2 = coefficients' penalty coefficients."""

from dataclasses import dataclass

import numpy as np

from dre.models.arrays import Array, Floats, like, namespace, squared_distances
from dre.models.rows import Rows, View

Bandwidths = dict[View, tuple[float, ...]]  # as multiples of the median distance

MEDIAN_POINTS = 1000
JITTER = 1e-6  # keeps the penalty positive definite when centres repeat


@dataclass(frozen=True, repr=False)
class Basis:
    """k(x, c) = exp(-|x - c|^2 / (2 bandwidth^2)) at each centre c. The centres are rows: never publish them."""

    name: str
    view: View
    centres: Array
    bandwidth: float

    @property
    def size(self) -> int:
        return self.centres.shape[0]

    def features(self, points: Array) -> Array:
        """Shape (n, size), in float64: a float32 Gram matrix is ruined in few dimensions."""
        points = like(points, self.centres)
        xp = namespace(points)
        scale = -0.5 / self.bandwidth**2
        # Two more coordinates let one matrix product give the whole exponent.
        left, right = (xp.sum(part * part, axis=1, keepdims=True) for part in (points, self.centres))
        left = xp.concat([points, left, xp.ones_like(left)], axis=1)
        right = scale * xp.concat([-2 * self.centres, xp.ones_like(right), right], axis=1)
        return xp.exp(left @ right.T)

    def penalty(self) -> Array:
        kernel = self.features(self.centres)
        return kernel + JITTER * namespace(kernel).eye(self.size, dtype=kernel.dtype, device=kernel.device)

    def whitening(self) -> Array:
        """W (size, rank), so that features @ W has the identity as its penalty."""
        xp = namespace(self.centres)
        values, vectors = xp.linalg.eigh(self.penalty())
        dropped = int(xp.sum(values < 1.01 * JITTER))
        return vectors[:, dropped:] / xp.sqrt(values[dropped:])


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
            bases.append(Basis(f"gaussian {view} ×{factor:g}", view, points[:n_centres], factor * median))
    return bases
