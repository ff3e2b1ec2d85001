"""Weights for combining models, from their held-out scores (the paper's Algorithm 1, corrected)."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from dre.models.arrays import Floats, block_slices
from dre.models.losses import Loss
from dre.settings import Settings

SHRINKAGE = 0.5  # A model needs so many standard errors of evidence before it gets any weight.
SILENT = 1e-9  # Scores this small are rounding error.
RIDGE = 1e-7
MAX_STEPS = 60
NEW_MODELS = 12  # One step may add so many models to those in use.


def held_out_risks(loss: Loss, offsets: Floats, labels: Floats, weights: Floats) -> Floats:
    """Each model's risk, from scores (n, k) and row weights that sum to 1."""
    return sum(
        weights[block] @ loss.value(labels[block, None].astype(offsets.dtype), loss.neutral_score + offsets[block])
        for block in block_slices(len(offsets), 64 * offsets.shape[1])
    ) + np.zeros(offsets.shape[1])


class Combiner:
    """Finds the weights of models with held-out scores `offsets` (n, k), on any weighting of the rows."""

    def __init__(self, loss: Loss, offsets: Floats, labels: Floats, settings: Settings) -> None:
        self.loss, self.labels, self.settings = loss, labels, settings
        sizes = np.sqrt(np.einsum("ij,ij->j", offsets, offsets, dtype=np.float64) / len(offsets))
        self.scales = np.where(sizes > SILENT, 1 / np.maximum(sizes, SILENT), 0)
        self.offsets = offsets
        self.columns = np.multiply(offsets.T, self.scales[:, None], order="C", dtype=np.float32)

    def fit(self, weights: Floats, start: Floats | None = None) -> Floats:
        count = len(self.scales)
        if self.settings.combine == "average":
            return np.full(count, 1 / count)
        if self.settings.combine == "select" or start is None:
            best = np.argmin(held_out_risks(self.loss, self.offsets, self.labels, weights))
            start = np.eye(count)[best]
        if self.settings.combine == "select":
            return start
        scaled_start = np.divide(start, self.scales, out=np.zeros(count), where=self.scales > 0)
        return self._minimise(weights, scaled_start) * self.scales

    def _minimise(self, weights: Floats, alpha: Floats) -> Floats:
        """Newton steps alpha = G^-1 r, with G = mean(h f f') and r = mean(f (h f0 - l')) at the current f0.

        One step is exact for a quadratic loss. The price on each unit of weight keeps noise out of the
        aggregate and keeps it finite where the sides do not overlap; it vanishes as the rows grow.
        """
        free = not self.settings.nonnegative

        def scores_of(alpha: Floats) -> Floats:
            used = np.flatnonzero(alpha)
            return self.loss.neutral_score + alpha[used] @ self.columns[used]

        def objective(alpha: Floats, scores: Floats) -> float:
            return weights @ self.loss.value(self.labels, scores) + price @ alpha + RIDGE / 2 * alpha @ alpha

        scores = scores_of(alpha)
        noise = (weights * self.loss.derivatives(self.labels, scores)[0]).astype(np.float32)
        price = (0.0 if free else SHRINKAGE) * np.sqrt(np.einsum("kn,kn,n->k", self.columns, self.columns, noise**2))
        value = objective(alpha, scores)
        for _ in range(MAX_STEPS):
            slopes, curvatures = self.loss.derivatives(self.labels, scores)
            gradient = self.columns @ (weights * slopes).astype(np.float32) + price + RIDGE * alpha
            # G is formed only for the models in use and the most promising others.
            promising = np.argsort(np.where(alpha > 0, -np.inf, gradient))[: np.count_nonzero(alpha) + NEW_MODELS]
            active = np.arange(len(alpha)) if free else promising
            weighted = self.columns[active] * np.sqrt(weights * curvatures)
            gram = weighted @ weighted.T + RIDGE * np.eye(len(active))
            target = np.zeros_like(alpha)
            target[active] = _solve(gram, gram @ alpha[active] - gradient[active], free)
            change = scores_of(target) - scores
            for length in 0.5 ** np.arange(30):
                trial = alpha + length * (target - alpha)
                if (new_value := objective(trial, scores + length * change)) <= value:
                    break
            else:
                break
            alpha, scores, gain, value = trial, scores + length * change, value - new_value, new_value
            if gain < 1e-8:
                break
        return alpha


def _solve(gram: Floats, products: Floats, free: bool) -> Floats:
    """Minimise alpha' G alpha - 2 r' alpha, over alpha >= 0 unless `free`."""
    if free:
        return np.linalg.solve(gram, products)
    root = np.linalg.cholesky(gram)
    return nnls(root.T, solve_triangular(root, products, lower=True), maxiter=100 * len(products))[0]
