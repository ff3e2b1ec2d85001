"""Which features of a wide table are worth the trees' time. Most are right, and each one slows every round."""

import numpy as np

from dre.models.arrays import Flags, Floats, Ints, block_slices
from dre.models.samples import Pooled

MIN_FEATURES, MIN_CELLS = 100, 4_000_000  # A smaller table keeps all its features.
LEAST_KEPT = 32
MIN_EVIDENCE = 3.0  # About one in thirty of the features that are right reaches this z-score.
BINS = (1_024, 64, 8)  # The ranks of a number are cut into so many ranges, and each count divides the one before.


def screened_features(pooled: Pooled, folds: Ints, n_folds: int) -> Flags:
    """(folds, features): those that differ alone or in a pair, and the next likeliest. No fold's rows have a say."""
    rows = pooled.rows
    if rows.n_features <= MIN_FEATURES or len(rows) * rows.n_features < MIN_CELLS:
        return np.ones((n_folds, rows.n_features), bool)
    groups = 2 * folds + ~pooled.is_real
    evidence = np.full((rows.n_features, n_folds), np.inf)  # A derived feature is there because it differs.

    def counted(cells: Ints, size: int) -> Floats:
        counts = np.bincount(groups * size + cells, pooled.survey_weights, 2 * (n_folds + 1) * size).reshape(
            -1, 2, size
        )
        return counts.sum(axis=0) - counts[:n_folds]

    effective = np.array(pooled.effective_units()) * np.mean(folds != 0)
    for block in block_slices(rows.ranks.shape[1], len(rows)):
        places = ((rows.ranks[:, block].T / np.sqrt(np.float32(12)) + 0.5) * BINS[0]).clip(0, BINS[0] - 1)
        for feature, cells in enumerate(np.nan_to_num(places, nan=BINS[0]).astype(np.int16, order="C"), block.start):
            known = counted(cells, BINS[0] + 1)[..., :-1]  # The column's code says whether a cell is missing.
            tables = (known.reshape(n_folds, 2, size, -1).sum(axis=3) for size in BINS)
            evidence[feature] = np.max([_evidence(each, effective) for each in tables], axis=0)
    for block in block_slices(len(rows.levels), len(rows)):
        for place, codes in enumerate(rows.codes[:, block].T.copy(), block.start):
            common = rows.common_levels[place]
            evidence[rows.n_ordered + place] = _evidence(counted(np.minimum(codes, common), common + 1), effective)
    evidence[np.array(rows.suspects, int).ravel()] = np.inf
    floors = -np.sort(-np.where(np.isinf(evidence), -np.inf, evidence), axis=0)[LEAST_KEPT - 1]
    return (evidence >= np.minimum(floors, MIN_EVIDENCE)).T


def _evidence(counts: Floats, sizes: Floats) -> Floats:
    """Pearson's chi-square of counts (folds, sides, cells) as a z-score, for sides of so many effective rows."""
    shares = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
    pooled = sizes @ shares / sizes.sum()
    statistic = ((shares[:, 0] - shares[:, 1]) ** 2 / np.maximum(pooled, 1e-300)).sum(axis=1) / (1 / sizes).sum()
    freedom = np.maximum(np.count_nonzero(pooled > 1e-12, axis=1) - 1, 1)
    return (statistic - freedom) / np.sqrt(2 * freedom)
