"""Folds that keep units and twins together.

A copied row that trains under one label while its twin is scored under the other makes every model wrong
on purpose. Groups never exceed two units: larger ones blind the score on categorical tables. Labels are
never looked at, so they stay exchangeable when both tables have one distribution.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pandas import factorize

from dre.models.arrays import Flags, Floats, Ints, block_slices, generator
from dre.models.rows import Rows
from dre.models.samples import Pooled, Sample
from dre.settings import Settings

CELL_ROWS = 512
SEARCH_TREES = 2  # Twins that one tree parts usually share a cell of the other.
SPLIT_SAMPLE = 256
DIRECTIONS, PROJECTED_CELLS = 32, 3_000_000  # A sample with more coordinates than this in all is projected.
TIE_NOISE = 1e-9  # This is far above rounding error, so ties fall the same way under any BLAS.

Cut = Callable[[Rows, Ints], Flags]  # A cut says which of the given rows go to its left.


def split_into_folds(pooled: Pooled, settings: Settings) -> Sample:
    n_folds, rng = settings.folds, generator(settings.seed, "folds")
    units = np.unique(pooled.units, return_inverse=True)[1]
    own = np.arange(units.max() + 1)
    twins = find_twins(pooled.rows if len(own) == len(units) else _unit_means(pooled.rows, units), rng)
    _, groups = np.unique(np.where(twins[twins] == own, np.minimum(own, twins), own), return_inverse=True)
    folds = rng.permutation(groups.max() + 1)[groups[units]] % n_folds
    return Sample(pooled.rows, pooled.n_real, pooled.survey_weights, units, folds, n_folds)


def _unit_means(rows: Rows, units: Ints) -> Rows:
    """A row for each unit, which a copy of the unit would be nearest to. Labels count by how common they are."""
    sizes = np.bincount(units)
    columns = [*map(np.nan_to_num, rows.standard.T), *map(np.log1p, rows.codes.T)]
    means = np.column_stack([np.log(sizes), *(np.bincount(units, column) / sizes for column in columns)])
    return Rows.of_numbers(means, means)


@dataclass(frozen=True, repr=False)
class Places:
    """Where the rows of a sample lie. A large one is projected on a few random directions, which keeps twins close."""

    directions: Floats | None
    points: Floats

    @classmethod
    def of(cls, rows: Rows) -> Places:
        is_large = rows.width > DIRECTIONS and len(rows) * rows.width > PROJECTED_CELLS
        directions = (
            np.random.default_rng(0).standard_normal((rows.width, DIRECTIONS), np.float32) if is_large else None
        )
        places = cls(directions, np.empty(0))
        return replace(places, points=places.of_others(rows))

    def of_others(self, rows: Rows) -> Floats:
        if self.directions is None:
            return rows.points("standard")
        blocks = block_slices(len(rows), 8 * rows.width)
        return np.vstack([rows[block].points("standard", np.float32) @ self.directions for block in blocks])


def _distances(points: Floats, others: Floats, extras: Floats) -> Floats:
    """Squared distances in float64, with an extra for each of the others, from one matrix product."""
    points, others = points.astype(float), others.astype(float)
    left = np.column_stack([points, np.vecdot(points, points), np.ones(len(points))])
    return left @ np.column_stack([-2 * others, np.ones(len(others)), np.vecdot(others, others) + extras]).T


def find_twins(rows: Rows, rng: np.random.Generator) -> Ints:
    """Each row's twin, or its own index: identical rows pair first, then mutual nearest neighbours."""
    twins = _pair_identical(rows, rng)
    indices = np.arange(len(rows))
    single = rng.permutation(indices[twins == indices])
    nearest, distance = indices.copy(), np.full(len(rows), np.inf)
    places = Places.of(rows)
    for _ in range(SEARCH_TREES if len(single) > CELL_ROWS else 1):
        for cell in _cells(rows, single, rng):
            points = places.points[cell]
            distances = _distances(points, points, TIE_NOISE * rng.random(len(cell)))
            np.fill_diagonal(distances, np.inf)
            best = distances.argmin(axis=1)
            found = distances[np.arange(len(cell)), best]
            closer = found < distance[cell]
            nearest[cell[closer]], distance[cell[closer]] = cell[best[closer]], found[closer]
    return np.where((nearest != indices) & (nearest[nearest] == indices), nearest, twins)


@dataclass(frozen=True, repr=False)
class _Branch:
    cut: Cut
    left: _Branch | Ints
    right: _Branch | Ints


class FoldFinder:
    """Gives a row outside the sample the fold of its nearest sampled row, whose models never saw that possible twin.

    The k-d tree is built on the sample alone, so a row's fold does not depend on the rows that are scored with it.
    """

    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample, rng = sample, generator(seed, "fold finder")
        self.tie_noise = TIE_NOISE * rng.random(len(sample))
        self.places = Places.of(sample.rows)
        order = rng.permutation(len(sample))
        self.root = self._grow(order[np.unique(sample.identities[1][order], return_index=True)[1]], rng)

    def _grow(self, members: Ints, rng: np.random.Generator) -> _Branch | Ints:
        if len(members) <= CELL_ROWS:
            return members
        rows = self.sample.rows
        cut = _column_cut(rows, members, rng)
        if not _is_balanced(left := cut(rows, members)):
            cut = _slanted_cut(rows, members, rng)
            left = cut(rows, members)
        if not _is_balanced(left):  # These rows differ, but their coordinates do not, so any of them is the nearest.
            return members[:CELL_ROWS]
        return _Branch(cut, self._grow(members[left], rng), self._grow(members[~left], rng))

    def folds_of(self, rows: Rows) -> Ints:
        folds, pending = np.empty(len(rows), int), [(self.root, np.arange(len(rows)))]
        points = self.places.of_others(rows)
        while pending:
            node, members = pending.pop()
            if isinstance(node, _Branch):
                left = node.cut(rows, members)
                pending += [each for each in ((node.left, members[left]), (node.right, members[~left])) if len(each[1])]
                continue
            for block in block_slices(len(members), 8 * len(node)):
                distances = _distances(points[members[block]], self.places.points[node], self.tie_noise[node])
                folds[members[block]] = self.sample.folds[node[distances.argmin(axis=1)]]
        return folds


def _pair_identical(rows: Rows, rng: np.random.Generator) -> Ints:
    identities = factorize(rows.hashes())[0]  # In order of appearance, rounding in one cell moves no other row.
    order = np.lexsort((rng.permutation(len(rows)), identities))
    ordered = identities[order]
    place_in_run = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    seconds = np.flatnonzero(place_in_run % 2)
    twins = np.arange(len(rows))
    twins[order[seconds]], twins[order[seconds - 1]] = order[seconds - 1], order[seconds]
    return twins


def _cells(rows: Rows, members: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Leaves of a randomised k-d tree. A cut along one column parts few twins that differ in another."""
    if len(members) <= CELL_ROWS:
        if len(members) > 1:
            yield members
        return
    left = _column_cut(rows, members, rng)(rows, members)
    if not _is_balanced(left):
        left = np.arange(len(members)) < len(members) // 2
    yield from _cells(rows, members[left], rng)
    yield from _cells(rows, members[~left], rng)


def _is_balanced(left: Flags) -> bool:
    return bool(0.02 < left.mean() < 0.98)


def _column_cut(rows: Rows, members: Ints, rng: np.random.Generator) -> Cut:
    """A cut along a column that spreads the rows well, with some chance in the choice."""
    probe = rows[rng.choice(members, SPLIT_SAMPLE)]
    numbers = np.nan_to_num(probe.standard)
    thresholds = numbers.mean(axis=0)  # Unlike the median, this is seldom a value that many rows share.
    level_sets = rng.random((len(rows.levels), 64)) < 0.5
    halves = np.hstack([numbers < thresholds, level_sets[np.arange(len(level_sets)), probe.codes % 64]])
    # Noise never moves a level, so levels count for more than numbers.
    spread = np.concatenate([np.minimum(numbers.std(axis=0), 1), np.full(len(level_sets), 2.0)])
    column = int(np.argmax(halves.var(axis=0) * spread * rng.uniform(0.3, 1, len(spread))))
    if column < len(thresholds):
        return partial(_is_below, column, thresholds[column])
    return partial(_has_level, column - len(thresholds), level_sets[column - len(thresholds)])


def _slanted_cut(rows: Rows, members: Ints, rng: np.random.Generator) -> Cut:
    """A cut across all columns at once, for sparse rows that no single column divides evenly."""
    direction = rng.normal(size=rows.width)
    heights = np.unique(rows[rng.choice(members, SPLIT_SAMPLE)].points("standard") @ direction)
    # The plane passes between two rows, so that rounding error cannot put a row on both sides of it.
    return partial(_is_under_plane, direction, heights[(len(heights) - 1) // 2 :][:2].mean())


def _is_below(column: int, threshold: float, rows: Rows, members: Ints) -> Flags:
    return np.nan_to_num(rows.standard[members, column]) < threshold


def _has_level(column: int, chosen: Flags, rows: Rows, members: Ints) -> Flags:
    return chosen[rows.codes[members, column] % len(chosen)]


def _is_under_plane(direction: Floats, height: float, rows: Rows, members: Ints) -> Flags:
    blocks = block_slices(len(members), 8 * rows.width)
    return np.concatenate([rows[members[block]].points("standard") @ direction < height for block in blocks])
