"""Which pairs of features are related differently in the two tables. A few matrix products screen all pairs."""

import numpy as np
from scipy.special import ndtri

from dre.models.arrays import Floats, block_slices
from dre.models.rows import Rows

MAX_CONTRASTS = 4  # With four waves along each column, relations that bend or turn back show as well as straight ones.
CONTRAST_BUDGET = 2_000  # All features share this many contrasts, but each gets at least one.
PRODUCT_BUDGET = 1e10  # Rows times contrasts squared stay within this on each side, down to MIN_ROWS.
MIN_ROWS = 4_000


def contrasts(rows: Rows, count: int) -> Floats:
    """(rows, features, count), centred and scaled: cosines along a number's ranks, or sets of a code's levels."""
    result = np.empty((len(rows), rows.n_features, count), np.float32)
    level_sets = np.random.default_rng(0).random((1_021, count)) < 0.5
    # The commonest levels get a contrast each, and all the others fall into random halves.
    level_sets[:count] = np.eye(count)
    for feature in range(rows.n_features):
        values = rows.feature(feature)
        if feature < rows.n_ordered:
            distinct, positions, sizes = np.unique(values, return_inverse=True, return_counts=True)
            places = (sizes.cumsum() - sizes / 2) / max(sizes @ (is_known := ~np.isnan(distinct)), 1)
            result[:, feature] = (np.cos(np.pi * np.outer(places, np.arange(1, count + 1))) * is_known[:, None])[
                positions
            ]
        else:
            result[:, feature] = level_sets[values % len(level_sets)]
    result -= result.mean(axis=0)
    spreads = result.std(axis=0)
    return np.divide(result, spreads, out=np.zeros_like(result), where=spreads > 1e-3)


def differing_pairs(real: Rows, synthetic: Rows, chance: float, limit: int) -> list[tuple[int, int]]:
    """At most `limit` pairs of features, worst first. The rows must be in random order.

    Each side is ranked and scaled alone, so a fault within one column marks no pair. Tables with one distribution
    give any pair with no more than this chance.
    """
    n_features = real.n_features
    count = int(np.clip(CONTRAST_BUDGET // max(n_features, 1), 1, MAX_CONTRASTS))
    width = n_features * count
    if n_features < 2:
        return []
    n_rows = max(MIN_ROWS, int(PRODUCT_BUDGET / width**2))
    sides = [contrasts(side[:n_rows], count).reshape(-1, width) for side in (real, synthetic)]
    squares, sizes = [side**2 for side in sides], [len(side) for side in sides]
    evidence = np.zeros((n_features, n_features), np.float32)
    for block in block_slices(n_features, 4 * count * width, 2**22):
        own, later = slice(block.start * count, block.stop * count), slice(block.start * count, None)
        means = [side[:, own].T @ side[:, later] / len(side) for side in sides]
        # The larger side's variance serves for both, and is never under that of independent columns. A rare level
        # would otherwise look certain in a table that happens to lack it.
        variance = np.maximum(np.maximum(*(side[:, own].T @ side[:, later] / len(side) for side in squares)), 1)
        scores = np.abs(means[0] - means[1]) / np.sqrt(variance * (1 / sizes[0] + 1 / sizes[1]))
        evidence[block, block.start :] = scores.reshape(block.stop - block.start, count, -1, count).max(axis=(1, 3))
    first, second = np.nonzero(np.triu(evidence, 1) > -ndtri(chance / width**2))
    return [(int(first[index]), int(second[index])) for index in np.argsort(-evidence[first, second])[:limit]]
