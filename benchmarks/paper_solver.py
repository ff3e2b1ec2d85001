"""The paper's way to fit LR, as the yardstick for ours: the full kernel matrix and SciPy's conjugate gradients."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel

from dre.models.aggregation import Combiner
from dre.models.arrays import Floats
from dre.models.family import LAMBDAS
from dre.models.losses import LOGISTIC
from dre.settings import Settings


def fit_full_kernel(real: Floats, synthetic: Floats, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """Trains on four fifths of the rows and aggregates on the rest. The sides must be of one size."""
    order = rng.permutation(2 * len(real))
    points, labels = np.vstack([real, synthetic])[order], np.repeat([1.0, -1.0], len(real))[order]
    cut = len(points) * 4 // 5
    gamma = 0.5 / np.median(pdist(points[:1_000])) ** 2
    kernel = rbf_kernel(points[:cut], gamma=gamma)

    def objective(coefficients: Floats, strength: float) -> tuple[float, Floats]:
        scores = kernel @ coefficients
        value = LOGISTIC.value(labels[:cut], scores).mean() + strength / 2 * coefficients @ scores
        return value, kernel @ (LOGISTIC.derivatives(labels[:cut], scores)[0] / cut + strength * coefficients)

    path = np.column_stack([minimize(objective, np.zeros(cut), (each,), "CG", jac=True).x for each in LAMBDAS])
    held_out = rbf_kernel(points[cut:], points[:cut], gamma=gamma) @ path
    weights = Combiner(LOGISTIC, held_out, labels[cut:], Settings()).fit(np.full(len(held_out), 1 / len(held_out)))
    return lambda rows: np.exp(rbf_kernel(rows, points[:cut], gamma=gamma) @ (path @ weights))
