"""One Newton step of the logistic loss on a table of cells, smoothed along its ordered axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dre.models.arrays import Floats, Ints
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False, eq=False)
class Axis:
    """One feature in bins. A number's last bin is for missing cells, and a code's last bin is for all rarer levels."""

    feature: int
    size: int
    edges: Floats | None = None  # A code has none.

    @classmethod
    def of(cls, rows: Rows, feature: int, max_ranges: int, max_levels: int) -> Axis:
        if feature >= rows.n_ordered:
            return cls(feature, min(rows.levels[feature - rows.n_ordered], max_levels) + 1)
        values = np.sort(rows.feature(feature))
        values = values[: np.searchsorted(values, np.nan)]
        edges = np.unique(values)[1:]
        if len(edges) >= max_ranges:
            edges, repeats = np.unique(values[np.arange(max_ranges) * len(values) // max_ranges], return_counts=True)
            # A value that many rows share gets a bin of its own.
            edges = np.union1d(edges[1:], np.nextafter(edges[repeats > 1], np.float32(np.inf)))
        return cls(feature, len(edges) + 2, edges)

    def bins(self, rows: Rows) -> Ints:
        values = rows.feature(self.feature)
        if self.edges is None:
            return np.minimum(values, self.size - 1)
        return np.where(np.isnan(values), self.size - 1, np.searchsorted(self.edges, values, "right")).astype(np.int16)


@dataclass(frozen=True, repr=False)
class Step:
    """What smoothing proposes for each of several tables."""

    changes: Floats  # These are added to the cells' log-ratios.
    gains: Floats  # Each is the fall in the summed loss that new rows can expect.
    evidence: Floats  # Each is a z-score against a table of pure noise.


def smoothed_step(sums: Floats, axes: Sequence[Axis], width: float, strength: float) -> Step:
    """The change is t K g / (K h + λ), for sums (3, tables, cells...) of the rows' g, g^2 and h.

    g is the negative slope of a row's loss and h its curvature. K is a Gaussian with peak 1, whose `width` is a share
    of each axis. The length t is the best one with each row left out of its own cell, so noise gets no step.
    """
    slopes, squares, curvatures = sums
    inverse = 1 / (_smoothed(curvatures, axes, width) + strength)
    changes = _smoothed(slopes, axes, width) * inverse

    def total(cells: Floats) -> Floats:
        return cells.reshape(len(cells), -1).sum(axis=1) + 1e-12

    fit, noise, cost = total(slopes * changes), total(squares * inverse), total(curvatures * changes**2)
    lengths = np.clip((fit - noise) / cost, 0, 1.5)
    # Under noise `fit` is about a scaled chi-square, whose cube root is about normal (Wilson and Hilferty, 1931).
    spread = 2 / 9 * total(squares * _smoothed(squares, axes, width / np.sqrt(2)) * inverse**2) / noise**2
    evidence = (np.cbrt(fit / noise) - 1 + spread) / np.sqrt(spread)
    gains = lengths * (fit - noise) - lengths**2 * cost / 2
    return Step(changes * lengths.reshape(-1, *[1] * len(axes)), gains, np.where(gains > 1e-6, evidence, 0))


def _smoothed(tables: Floats, axes: Sequence[Axis], width: float) -> Floats:
    if width and axes[-1].edges is not None:
        tables = tables @ _gaussian(axes[-1].size, width)
    if width and len(axes) == 2 and axes[0].edges is not None:
        tables = _gaussian(axes[0].size, width) @ tables
    return tables


@lru_cache(64)
def _gaussian(size: int, width: float) -> Floats:
    """The bin of the missing cells is no neighbour of any other."""
    places = np.append(np.arange(size - 1) / size, 1_000) / width
    distances = np.abs(places[:, None] - places)
    return np.where(distances < 5, np.exp(-(np.minimum(distances, 5) ** 2) / 2), 0)
