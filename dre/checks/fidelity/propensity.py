"""The measures that users already report, from the same held-out ratios."""

import numpy as np
from scipy.special import expit

from dre.checks.fidelity.ratios import Ratios
from dre.models.arrays import at_most, squared_distances
from dre.models.samples import Pooled
from dre.record import Record

NEIGHBOUR_ROWS = 2_000


class Propensity(Record):
    pmse: float
    """mean((s - c)^2), for propensities s and the synthetic share of rows c."""
    pmse_ratio: float
    """The pMSE of the kernel model in the two-sample test, over its mean under permuted labels."""
    specks: float
    """Kolmogorov-Smirnov distance between the sides' propensities."""
    percent_correct: float
    """With the sides weighted equally, so 50 is chance."""
    auc: float
    nearest_neighbour_kl: float | None
    reason: str | None
    """Why nearest_neighbour_kl is null."""


def propensity(sample: Pooled, ratios: Ratios, pmse_ratio: float, rng: np.random.Generator) -> Propensity:
    """These come from the ratios of all rows, except the KL by nearest neighbours, which needs the sample's columns."""
    n_real, n_synthetic = (ratios.rows[side].sum() for side in ratios.sides)
    propensities = expit(np.log(n_synthetic / n_real) - ratios.log_ratios)
    as_rows = ratios.weights * np.where(ratios.is_real, n_real, n_synthetic)
    _, levels = np.unique(ratios.keys, return_inverse=True)
    real, synthetic = (np.bincount(levels[side], 2 * ratios.weights[side], levels.max() + 1) for side in ratios.sides)
    neighbour_kl = nearest_neighbour_kl(sample, rng)
    return Propensity(
        pmse=np.average((propensities - n_synthetic / (n_real + n_synthetic)) ** 2, weights=as_rows),
        pmse_ratio=pmse_ratio,
        specks=min(1, np.abs(np.cumsum(real - synthetic)).max()),
        percent_correct=50 + 50 * ratios.weights @ (ratios.labels * np.sign(ratios.keys)),
        auc=min(1, real @ (np.cumsum(synthetic) - synthetic / 2)),
        nearest_neighbour_kl=neighbour_kl,
        reason="Rows repeat too often for distances to give a density." if neighbour_kl is None else None,
    )


def nearest_neighbour_kl(pooled: Pooled, rng: np.random.Generator) -> float | None:
    """Wang, Kulkarni and Verdu (2009): d mean log(v_k / r_k) + log(m / (n - 1)), with k = sqrt(n)."""
    taken = pooled.thinned(rng)
    sides = [at_most(side[taken[side]], NEIGHBOUR_ROWS, rng) for side in pooled.sides]
    real, synthetic = (pooled.rows[side].points("standard") for side in sides)
    k = int(np.sqrt(min(len(real), len(synthetic))))
    if k < 2:
        return None
    within = np.partition(squared_distances(real, real), k, axis=1)[:, k]
    across = np.partition(squared_distances(real, synthetic), k - 1, axis=1)[:, k - 1]
    apart = np.minimum(within, across) > 1e-12
    if apart.mean() < 0.9:
        return None
    dimensions = pooled.rows.standard.shape[1] + pooled.rows.codes.shape[1]
    return dimensions * np.log(across[apart] / within[apart]).mean() / 2 + np.log(len(synthetic) / (len(real) - 1))
