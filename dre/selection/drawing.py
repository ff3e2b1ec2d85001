"""Drawing candidates without replacement, with chances that follow their ratios and totals that come out as meant."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from dre.models.arrays import Flags, Floats, block_slices

SUREST = 1 - 1e-3  # No chance is quite 1, so that every candidate has log-odds to adjust.
NEWTON_STEPS = 25
LAST_STAGE = 20  # The draw goes on in halves until about so many candidates are left to take.
BALANCE_PENALTY = 2.0  # At this cost of a tilt, a total that chance has put off by one row or so is left as it is.


def offset_for(log_ratios: Floats, sizes: Floats, total: float) -> float:
    """The c for which the chances min(1, exp(log-ratio + c)) are expected to keep this total of the sizes.

    Of all ways to keep so many, these chances leave the least divergence.
    """
    low, high = np.log(total / sizes.sum()) - log_ratios.max() - 1, -log_ratios.min()
    if total >= sizes.sum():
        return float(high)
    return float(brentq(lambda offset: sizes @ np.exp(np.minimum(log_ratios + offset, 0)) - total, low, high))


def log_odds(log_ratios: Floats, offset: float) -> Floats:
    return logit(SUREST * np.exp((log_ratios + offset).clip(-50, 0)))


def tilt(odds: Floats, features: Floats, totals: Floats, penalties: Floats) -> Floats:
    """The b with which the chances expit(odds + features b) are expected to give these totals of the features.

    It minimises sum(softplus(odds + features b)) - b totals + penalties b^2 / 2, so it stays small if no b would do.
    """

    def objective(slopes: Floats) -> float:
        return np.logaddexp(0, odds + features @ slopes).sum() - slopes @ totals + penalties @ slopes**2 / 2

    slopes = np.zeros(len(totals))
    for _ in range(NEWTON_STEPS):
        chances, curvature = expit(odds + features @ slopes), np.diag(penalties)
        gradient = chances @ features - totals + penalties * slopes
        for block in block_slices(len(odds), 8 * len(totals)):
            curvature += (features[block].T * (chances * (1 - chances))[block]) @ features[block]
        step, before = np.linalg.solve(curvature, gradient), objective(slopes)
        if gradient @ step < 1e-3:
            break
        while objective(slopes - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        slopes -= step
    return slopes


def in_order_drawn(odds: Floats, sizes: Floats, total: float, rng: np.random.Generator) -> Flags:
    """As many candidates as fit the total, each with about its own chance (Rosén's Pareto sampling)."""
    order, is_drawn = np.argsort(rng.logistic(size=len(odds)) - odds), np.zeros(len(odds), bool)
    # Once a large unit does not fit, smaller ones may still fill the room.
    while len(order := order[sizes[order] <= total]):
        fitting, order = np.split(order, [np.searchsorted(np.cumsum(sizes[order]), total, side="right")])
        is_drawn[fitting], total = True, total - float(sizes[fitting].sum())
    return is_drawn


def balanced(odds: Floats, sizes: Floats, total: int, features: Floats, rng: np.random.Generator) -> Flags:
    """Draw half of the candidates at a time, and tilt the others' chances to make up for what chance has added."""
    features = np.column_stack([sizes / sizes.mean(), features])
    wanted, penalties = expit(odds) @ features, np.full(features.shape[1], BALANCE_PENALTY)
    wanted[0], penalties[0] = total / sizes.mean(), 1e-3
    is_drawn, left = np.zeros(len(odds), bool), rng.permutation(len(odds))
    while len(left):
        tilted = odds[left] + features[left] @ tilt(odds[left], features[left], wanted, penalties)
        room = total - sizes @ is_drawn
        if wanted[0] <= LAST_STAGE or len(left) <= 2 * LAST_STAGE:
            is_drawn[left] = in_order_drawn(tilted, sizes[left], room, rng)
            break
        (now, left), first = np.array_split(left, 2), tilted[: (len(left) + 1) // 2]
        # What is left must be able to fill the rest of the total.
        share = np.clip(round(sizes[now] @ expit(first)), room - sizes[left].sum(), room)
        is_drawn[now] = in_order_drawn(first, sizes[now], share, rng)
        wanted = wanted - is_drawn[now] @ features[now]
    return is_drawn
