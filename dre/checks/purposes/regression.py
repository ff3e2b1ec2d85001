"""Confidence intervals for the coefficients of a weighted regression, and how far two sets of them overlap."""

import numpy as np
from scipy.special import expit

from dre.models.arrays import Floats
from dre.record import Z_95

# This slight penalty keeps the coefficients finite when terms are collinear or separate the two outcomes.
RIDGE = 1e-6
MIN_WIDTH = 1e-9  # A narrower interval belongs to a term that the table cannot estimate.


def confidence_intervals(design: Floats, outcome: Floats, weights: Floats, is_binary: bool) -> Floats:
    """The lower and upper 95% limits of a logistic or linear model's coefficients, in the shape (2, terms).

    The covariance is the sandwich H^-1 S'S H^-1, which holds under any weights. H is the Hessian of the
    penalised loss, and row i of S is weight_i * residual_i * design_i.
    """
    weights = weights / weights.sum()
    coefficients = _fit(design, outcome, weights, is_binary)
    fitted = expit(design @ coefficients) if is_binary else design @ coefficients
    curvatures = weights * fitted * (1 - fitted) if is_binary else weights
    hessian = (design.T * curvatures) @ design + RIDGE * np.eye(len(coefficients))
    scores = design * (weights * (outcome - fitted))[:, None]
    errors = np.linalg.norm(scores @ np.linalg.inv(hessian), axis=0)
    return coefficients + Z_95 * np.outer([-1, 1], errors)


def _fit(design: Floats, outcome: Floats, weights: Floats, is_binary: bool) -> Floats:
    # scikit-learn is slow to import, and only a run with a target needs it.
    from sklearn.linear_model import LogisticRegression, Ridge

    if is_binary:
        model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    else:
        model = Ridge(alpha=RIDGE, fit_intercept=False, solver="cholesky")
    return model.fit(design, outcome, sample_weight=weights).coef_.ravel()


def interval_overlap(first: Floats, second: Floats) -> Floats:
    """For each term, the length that its two intervals share as a part of each one's width, averaged over the two.

    It is negative where they lie apart. A term that one table cannot estimate counts as no overlap.
    """
    common = np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])
    widths = np.array([first[1] - first[0], second[1] - second[0]])
    return np.where(widths.min(axis=0) > MIN_WIDTH, (common / np.maximum(widths, MIN_WIDTH)).mean(axis=0), 0)
