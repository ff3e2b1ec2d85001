"""The two nearest real rows of some query rows, sought a batch of real rows at a time."""

from collections.abc import Sequence

import numpy as np

from dre.models.arrays import Floats, Ints, block_slices
from dre.models.rows import Rows

CANDIDATES = 3  # One more than is wanted, since float32 may misorder two rows that are almost equally near.
QUERY_BYTES = 32 * 2**20
SEARCH_BLOCK = 2_048


def nearest_of_all(parts: Sequence[Floats]) -> Floats:
    """The two least distances of each query, from those found in several batches."""
    return np.sort(np.hstack(parts), axis=1)[:, :2]


def two_nearest(queries: Rows, own_rows: Ints, real: Rows) -> Floats:
    """Distances of shape (queries, 2) to the nearest real rows, or infinity where there are too few.

    `own_rows` gives each query's position among the real rows, or -1. A query is not its own neighbour.
    """
    nearest = np.empty((len(queries), 2))
    for block in block_slices(len(queries), 8 * real.width, QUERY_BYTES):
        nearest[block] = _search(queries[block].points("standard"), own_rows[block], real)
    return nearest


def _search(points: Floats, own_rows: Ints, real: Rows) -> Floats:
    """A float32 search a block at a time names candidates, whose distances are then taken exactly."""
    extended = np.hstack([-2 * points, np.ones((len(points), 1))]).astype(np.float32)
    best = np.full((len(points), CANDIDATES), np.inf, np.float32)
    found = np.zeros((len(points), CANDIDATES), np.int64)
    for start in range(0, len(real), SEARCH_BLOCK):
        others = real[start : start + SEARCH_BLOCK].points("standard")
        others = np.hstack([others, (others**2).sum(axis=1, keepdims=True)]).astype(np.float32)
        for block in block_slices(len(points), 16 * len(others)):
            distances = extended[block] @ others.T  # These lack each query's own squared length, which orders nothing.
            own = np.flatnonzero((own_rows[block] >= start) & (own_rows[block] < start + len(others)))
            distances[own, own_rows[block][own] - start] = np.inf
            _keep_nearest(distances, start, best[block], found[block])
    exact = np.column_stack([np.linalg.norm(points - real[column].points("standard"), axis=1) for column in found.T])
    return np.sort(np.where(np.isinf(best), np.inf, exact), axis=1)[:, :2]


def _keep_nearest(distances: Floats, start: int, best: Floats, found: Ints) -> None:
    """Put closer rows in place of the worst candidates. After the first blocks few queries have any."""
    pending = np.arange(len(distances))
    while len(pending):
        column = distances.argmin(axis=1)
        value, worst = distances[np.arange(len(pending)), column], best[pending].argmax(axis=1)
        closer = value < best[pending, worst]
        pending, column, worst, distances = pending[closer], column[closer], worst[closer], distances[closer]
        best[pending, worst], found[pending, worst] = value[closer], start + column
        distances[np.arange(len(pending)), column] = np.inf
