"""Weighted linear and logistic regression, and whether two tables give the same coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dre.models.arrays import Floats, Ints
from dre.record import Z_95

# This slight penalty on each coefficient, beside a loss summed over the rows, keeps it finite when terms are
# collinear or separate the two outcomes.
RIDGE = 1e-3
MAX_STEPS = 50
MIN_WIDTH = 1e-9  # A narrower interval belongs to a term that the table cannot estimate.


@dataclass(frozen=True, repr=False)
class Regression:
    """The rows of one table. The design's first column is the intercept."""

    design: Floats
    outcome: Floats
    weights: Floats
    units: Ints
    is_binary: bool

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted residual, and the inverse Hessian H^-1 of the penalised loss."""
        fitted = expit(self.design @ coefficients) if self.is_binary else self.design @ coefficients
        weighted = self.design * np.sqrt(self.weights * (fitted * (1 - fitted) if self.is_binary else 1))[:, None]
        hessian = weighted.T @ weighted + RIDGE * np.eye(len(coefficients))
        return self.weights * (self.outcome - fitted), np.linalg.pinv(hessian, 1e-14, hermitian=True)

    def _loss(self, coefficients: Floats) -> float:
        scores = self.design @ coefficients
        losses = np.logaddexp(0, scores) - self.outcome * scores if self.is_binary else (self.outcome - scores) ** 2 / 2
        return float(self.weights @ losses + RIDGE / 2 * coefficients @ coefficients)

    def fit(self, start: Floats | None = None) -> Floats:
        """Newton's method, with each step halved until it lowers the loss."""
        coefficients = np.zeros(self.design.shape[1]) if start is None else start
        loss = self._loss(coefficients)
        for _ in range(MAX_STEPS):
            residuals, inverse = self.derivatives(coefficients)
            step = inverse @ (residuals @ self.design - RIDGE * coefficients)
            trials = ((self._loss(trial := coefficients + step / 2**halvings), trial) for halvings in range(30))
            new_loss, coefficients = next((each for each in trials if each[0] <= loss), (loss, coefficients))
            gain, loss = loss - new_loss, new_loss
            if gain < 1e-7 or not self.is_binary:
                break
        return coefficients

    def spread(self, residuals: Floats) -> Floats:
        """S'S, where S has a row for each unit: the sum of its rows' residual times design."""
        scores = self.design * residuals[:, None]
        distinct, positions = np.unique(self.units, return_inverse=True)
        if len(distinct) < len(positions):
            scores = np.column_stack([np.bincount(positions, column) for column in scores.T])
        return scores.T @ scores

    def intervals(self, coefficients: Floats) -> Floats:
        """The 95% limits, in the shape (2, terms). The sandwich H^-1 S'S H^-1 holds under any weights."""
        residuals, inverse = self.derivatives(coefficients)
        errors = np.sqrt(np.diag(inverse @ self.spread(residuals) @ inverse).clip(0))
        return coefficients + Z_95 * np.outer([-1, 1], errors)


def difference_scores(first: Regression, second: Regression, pooled: Floats) -> Floats:
    """For each term, a z-score of the difference between two tables, given the coefficients of both together.

    Each table takes one Newton step from there. Unlike the difference of two separate fits, this stays calibrated
    where a rare level separates the outcomes in one table.
    """
    sides = [(each, *each.derivatives(pooled)) for each in (first, second)]
    spreads = [each.spread(residuals) for each, residuals, _ in sides]
    masses = [each.weights @ each.weights for each in (first, second)]
    steps, variance = [], np.zeros(len(pooled))
    for (each, residuals, inverse), own, mass in zip(sides, spreads, masses, strict=True):
        steps.append(inverse @ (residuals @ each.design))
        # A small table may have missed the rare large residuals, so it gets at least the spread of both together.
        shared = (spreads[0] + spreads[1]) * mass / sum(masses)
        variance += np.maximum(*(np.diag(inverse @ spread @ inverse) for spread in (own, shared)))
    return (steps[1] - steps[0]) / np.sqrt(np.maximum(variance, 1e-18))


def interval_overlap(first: Floats, second: Floats) -> Floats:
    """For each term, the length that its two intervals share as a part of each one's width, averaged over the two.

    It is negative where they lie apart. A term that one table cannot estimate counts as no overlap.
    """
    common = np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])
    widths = np.array([first[1] - first[0], second[1] - second[0]])
    return np.where(widths.min(axis=0) > MIN_WIDTH, (common / np.maximum(widths, MIN_WIDTH)).mean(axis=0), 0)
