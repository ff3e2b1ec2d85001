"""The score and the divergences, from held-out log-ratios f = log(p_real / p_synthetic)."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from dre.checks.fidelity.ratios import Ratios
from dre.models.arrays import Floats
from dre.models.losses import LOGISTIC
from dre.record import Z_95, Interval, Record

LOW_OVERLAP = 0.5  # Above this many bits, the unbounded divergences are mostly extrapolation.


class Utility(Record):
    score: float
    """1 minus the Jensen-Shannon divergence in bits. An upper bound on fidelity."""
    interval: Interval
    """95%, for sampling noise only."""

    def __str__(self) -> str:
        return "{:.3f} ({:.3f} to {:.3f})".format(self.score, *self.interval)


class Divergences(Record):
    jensen_shannon: float
    """In bits."""
    total_variation: float
    hellinger: float
    kl: float
    """KL(real || synthetic), in nats."""
    pearson: float
    """E_synthetic (ratio - 1)^2 / 2."""
    low_overlap: bool
    """The sides barely overlap, so kl and pearson say only that they are large."""


def score(ratios: Ratios) -> Utility:
    """Logistic risk / log 2, where each side carries half of the weight."""
    losses, weights = LOGISTIC.value(ratios.labels, ratios.log_ratios) / np.log(2), ratios.weights
    variance = sum(
        ratios.squared_weights[side] @ (losses[side] - 2 * weights[side] @ losses[side]) ** 2 for side in ratios.sides
    )
    estimate = min(1.0, float(weights @ losses))
    # Each fold helps to train the models of the others. That doubles the variance where the signal is weak.
    margin = Z_95 * np.sqrt(2 * variance * ratios.design_effect)
    # A part with share 3/n can go unsampled, which costs half its share: so nothing learned is not [1, 1].
    unseen = 1.5 / ratios.effective_units
    return Utility(score=estimate, interval=(max(0, estimate - margin - unseen), min(1, estimate + margin)))


def divergences(ratios: Ratios) -> Divergences:
    """Each is a variational bound, so error in the ratio lowers it, and only to second order."""
    weights, labels, is_real, log_ratios = ratios.weights, ratios.labels, ratios.is_real, ratios.log_ratios
    # No sample supports a ratio beyond its size, and a single row would decide the unbounded measures.
    limit = np.log(ratios.effective_units)
    logs = log_ratios.clip(-limit, limit)

    def best_bound(bound_terms: Callable[[Floats], Floats]) -> float:
        """A few capped versions of the ratio each give a bound; all are valid, so take the tightest."""
        return max(
            0.0,
            *(float(2 * weights @ bound_terms(logs.clip(-limit, cap))) for cap in (limit, limit / 2, limit / 4)),
        )

    jensen_shannon = 1 - score(ratios).score
    return Divergences(
        jensen_shannon=jensen_shannon,
        total_variation=float(np.clip(weights @ (labels * np.sign(ratios.keys)), 0, 1)),
        hellinger=np.sqrt(min(1, best_bound(lambda f: (1 - np.exp(-labels * f / 2)) / 2))),
        kl=best_bound(lambda f: np.where(is_real, f, 1 - np.exp(f))),
        pearson=best_bound(lambda f: np.where(is_real, np.expm1(f), -np.expm1(2 * f) / 2)),
        low_overlap=jensen_shannon > LOW_OVERLAP,
    )


def divergence_terms(real_shares: Floats, synthetic_shares: Floats) -> Floats:
    """What each part of a partition adds to the Jensen-Shannon divergence, in bits."""
    middle = np.maximum((real_shares + synthetic_shares) / 2, 1e-300)
    real, synthetic = (xlogy(shares, shares / middle) for shares in (real_shares, synthetic_shares))
    return (real + synthetic) / (2 * np.log(2))
