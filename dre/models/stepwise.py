"""Least squares on the few columns that explain another, chosen one at a time."""

from collections.abc import Callable
from functools import cache

import numpy as np

from dre.models.arrays import Floats

MAX_TERMS = 24
ROWS_A_TERM = 25
EXACT = 1e-13  # A smaller share of the variance is rounding error.
MIN_SQUARED_T = 16.0  # A term needs this, beyond the best that chance gives among the columns.


class Stepwise:
    """Regressions among the columns of one matrix. A missing cell counts as its column's mean."""

    def __init__(self, numbers: Floats) -> None:
        is_known = ~np.isnan(numbers)
        self.means = np.where(is_known, numbers, 0).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
        centred = np.where(is_known, numbers - self.means, 0)
        self.sizes = np.linalg.norm(centred, axis=0)
        self.sizes[self.sizes <= 1e-12 * np.abs(self.means) * np.sqrt(len(numbers))] = np.inf
        self.columns = columns = centred / self.sizes
        self.correlations: Callable[[int], Floats] = cache(lambda column: columns[:, column] @ columns)

    def for_all_targets(self) -> Stepwise:
        """One matrix product is far quicker than one for each column."""
        self.correlations = (self.columns.T @ self.columns).__getitem__
        return self

    def choose(self, target: int) -> tuple[list[int], float]:
        """The columns that explain the target beyond chance, and the share of its variance that they leave."""
        n_rows, n_columns = self.columns.shape
        needed = (MIN_SQUARED_T + 2 * np.log(n_columns)) / n_rows
        # These are each column's covariance with what is left of the target, and its own variance that is left.
        covariances, variances = self.correlations(target).copy(), np.ones(n_columns)
        variances[target], left, chosen, directions = 0, 1.0, list[int](), np.empty((0, n_columns))
        while left > EXACT and len(chosen) < min(MAX_TERMS, n_rows // ROWS_A_TERM):
            gains = np.where(variances > 1e-11, covariances**2 / np.maximum(variances, 1e-11), 0)
            if gains[best := int(gains.argmax())] <= needed * left:
                break
            direction = (self.correlations(best) - directions[:, best] @ directions) / np.sqrt(variances[best])
            covariances -= covariances[best] / np.sqrt(variances[best]) * direction
            variances, directions = variances - direction**2, np.vstack([directions, direction])
            left = max(left - gains[best], 0)
            chosen.append(best)
        # An early choice may only have stood in for later ones.
        while len(chosen) > 1:
            inverse = np.linalg.pinv(np.array([self.correlations(each)[chosen] for each in chosen]), hermitian=True)
            costs = (inverse @ self.correlations(target)[chosen]) ** 2 / np.diag(inverse)
            if costs.min() > max(needed * left, 10 * EXACT):
                break
            left += costs.min()
            del chosen[costs.argmin()]
        return chosen, left

    def fit(self, target: int, chosen: list[int]) -> tuple[Floats, float]:
        """The coefficients and the intercept, in the columns' own units."""
        scaled = np.linalg.lstsq(self.columns[:, chosen], self.columns[:, target], rcond=None)[0]
        coefficients = scaled * self.sizes[target] / self.sizes[chosen]
        return coefficients, float(self.means[target] - coefficients @ self.means[chosen])
