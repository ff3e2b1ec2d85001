"""Folds that keep twins together.

A copied row that trains under one label while its twin is scored under the other makes every model wrong
on purpose. Groups never exceed two rows: larger ones blind the score on categorical tables. Labels are
never looked at, so they stay exchangeable when both tables have one distribution.
"""

from collections.abc import Iterator

import numpy as np
from pandas import factorize

from dre.models.arrays import Ints, generator, squared_distances
from dre.models.rows import Pooled, Rows, Sample
from dre.settings import Settings

CELL_ROWS = 512
SEARCH_TREES = 2  # twins that one tree parts usually share a cell of the other
SPLIT_SAMPLE = 256
TIE_NOISE = 1e-9  # far above rounding error, so ties fall the same way under any BLAS


def split_into_folds(pooled: Pooled, settings: Settings) -> Sample:
    n_folds, rng = settings.folds, generator(settings.seed, "folds")
    leaders = np.minimum(np.arange(len(pooled)), find_twins(pooled.rows, rng))
    _, groups = np.unique(leaders, return_inverse=True)
    folds = rng.permutation(groups.max() + 1)[groups] % n_folds
    return Sample(pooled.rows, pooled.n_real, pooled.survey_weights, folds, n_folds)


def find_twins(rows: Rows, rng: np.random.Generator) -> Ints:
    """Each row's twin, or its own index: identical rows pair first, then mutual nearest neighbours."""
    twins = _pair_identical(rows, rng)
    everyone = np.arange(len(rows))
    single = rng.permutation(everyone[twins == everyone])
    nearest, distance = everyone.copy(), np.full(len(rows), np.inf)
    for _ in range(SEARCH_TREES if len(single) > CELL_ROWS else 1):
        for cell in _cells(rows, single, rng):
            points = rows[cell].points("standard")
            distances = squared_distances(points, points)
            distances += TIE_NOISE * rng.random(len(cell))
            np.fill_diagonal(distances, np.inf)
            best = distances.argmin(axis=1)
            found = distances[np.arange(len(cell)), best]
            closer = found < distance[cell]
            nearest[cell[closer]], distance[cell[closer]] = cell[best[closer]], found[closer]
    return np.where((nearest != everyone) & (nearest[nearest] == everyone), nearest, twins)


def nearest_folds(sample: Sample, rows: Rows, rng: np.random.Generator) -> Ints:
    """For further rows, the fold of the nearest sampled row in their cell: its models never saw that row."""
    folds, everyone = rng.integers(sample.n_folds, size=len(rows)), sample.rows.joined(rows)
    for cell in _cells(everyone, rng.permutation(len(everyone)), rng):
        is_new = cell >= len(sample)
        if is_new.any() and not is_new.all():
            points = everyone[cell].points("standard")
            distances = squared_distances(points[is_new], points[~is_new])
            distances += TIE_NOISE * rng.random(distances.shape[1])
            folds[cell[is_new] - len(sample)] = sample.folds[cell[~is_new][distances.argmin(axis=1)]]
    return folds


def _pair_identical(rows: Rows, rng: np.random.Generator) -> Ints:
    identities = factorize(rows.hashes())[0]  # by first appearance, so that rounding in one cell moves no other row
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
    left = _cut(rows, members, rng)
    yield from _cells(rows, members[left], rng)
    yield from _cells(rows, members[~left], rng)


def _cut(rows: Rows, members: Ints, rng: np.random.Generator) -> np.ndarray:
    probe = rows[rng.choice(members, SPLIT_SAMPLE)]
    numbers = np.nan_to_num(probe.standard)
    thresholds = numbers.mean(axis=0)  # unlike the median, seldom a value that many rows share
    level_sets = rng.random((len(rows.levels), 64)) < 0.5
    halves = np.hstack([numbers < thresholds, level_sets[np.arange(len(level_sets)), probe.codes % 64]])
    # Noise never moves a level, so levels count for more than numbers.
    spread = np.concatenate([np.minimum(numbers.std(axis=0), 1), np.full(len(level_sets), 2.0)])
    column = int(np.argmax(halves.var(axis=0) * spread * rng.uniform(0.3, 1, len(spread))))
    if column < len(thresholds):
        left = np.nan_to_num(rows.standard[members, column]) < thresholds[column]
    else:
        column -= len(thresholds)
        left = level_sets[column, rows.codes[members, column] % 64]
    if 0.02 < left.mean() < 0.98:
        return left
    return np.arange(len(members)) < len(members) // 2
