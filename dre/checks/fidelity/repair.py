"""Weights that move the synthetic rows towards the real distribution, and whether they help."""

from itertools import product

import numpy as np

from dre.models.arrays import Floats, Ints, block_slices
from dre.models.rows import Pooled
from dre.record import Record

POWERS = (1.0, 0.75, 0.5)
CAPS = (1.0, 0.3, 0.1)  # times the square root of the rows: the largest weight (Ionides 2008)
MIN_GAIN = 0.8  # the error must fall to this share
MIN_EFFECTIVE_ROWS = 100


class Repair(Record):
    recommended: bool
    reason: str
    error_before: float
    """Mean absolute error of the column means, in real standard deviations."""
    error_after: float
    error_by_chance: float
    """What fresh real rows would show."""
    effective_rows: float
    power: float
    cap: float
    """The weights are min(ratio^power, cap), scaled to mean 1 before and after the cap."""


def repair(pooled: Pooled, everyone: Pooled, log_ratios: Floats, places: Ints) -> tuple[Repair, Floats]:
    """The stabilised weights with the least error in the sample: one for each synthetic row, with mean 1.

    `places` are those of the sampled rows among everyone.
    """
    logs, survey = log_ratios[everyone.n_real :], everyone.survey_weights[everyone.n_real :]
    sampled = places[pooled.n_real :] - everyone.n_real
    choices = [(power, cap * np.sqrt(len(sampled))) for power, cap in product(POWERS, CAPS)]
    options = np.array([np.ones(len(sampled))] + [_stabilised(logs[sampled], *choice) for choice in choices])
    errors = _mean_errors(pooled, options * survey[sampled])
    overall = errors.mean(axis=0)
    best = 1 + int(np.argmin((errors[:, 1:] / np.maximum(errors[:, :1], 1e-12)).mean(axis=0)))
    weights = _stabilised(logs, *choices[best - 1])
    effective = (weights @ survey) ** 2 / np.sum((weights * survey) ** 2)
    by_chance = np.sqrt(2 / np.pi * sum(1 / rows for rows in pooled.effective_rows()))
    if overall[0] < 1.5 * by_chance:
        objection = "The column means are already about as right as fresh real rows would have them."
    elif (errors[:, best] > errors[:, 0]).any() or overall[best] > MIN_GAIN * overall[0]:
        objection = "They do not clearly lower the error of the column means."
    elif effective < MIN_EFFECTIVE_ROWS:
        objection = "They leave too few effective rows."
    else:
        objection = None
    result = Repair(
        recommended=objection is None,
        reason=objection or "They clearly lower the error of the column means.",
        error_before=overall[0],
        error_after=overall[best],
        error_by_chance=by_chance,
        effective_rows=effective,
        power=choices[best - 1][0],
        cap=max(1, choices[best - 1][1]),
    )
    return result, weights


def _stabilised(log_ratios: Floats, power: float, cap: float) -> Floats:
    weights = np.exp(power * log_ratios)
    weights = np.minimum(weights / weights.mean(), max(1, cap))
    return weights / weights.mean()


def _mean_errors(pooled: Pooled, options: Floats) -> Floats:
    """(kinds, options): the mean error of the numbers' means, and of the levels' shares, under each weighting."""
    rows, n_real = pooled.rows, pooled.n_real
    real_weights = 2 * pooled.balanced_weights()[:n_real]
    options = options / options.sum(axis=1, keepdims=True)
    numbers, levels = [], []
    for block in block_slices(rows.standard.shape[1], 8 * len(rows)):
        known = ~np.isnan(rows.standard[:, block])
        values = np.where(known, rows.standard[:, block], 0).astype(float)
        mass = np.maximum(real_weights @ known[:n_real], 1e-300)
        mean = real_weights @ values[:n_real] / mass
        spread = np.sqrt(np.maximum(real_weights @ values[:n_real] ** 2 / mass - mean**2, 0))
        means = options @ values[n_real:] / np.maximum(options @ known[n_real:], 1e-300)
        numbers += list((np.abs(means - mean) / np.maximum(spread, 0.1)).T)
    for codes, common in zip(rows.codes.T, rows.common_levels, strict=True):
        codes = np.minimum(codes, min(common, 20))
        real = np.bincount(codes[:n_real], real_weights, 21)
        gaps = np.abs([np.bincount(codes[n_real:], weights, 21) - real for weights in options])
        levels.append(gaps.sum(axis=1) / max(np.sqrt(real * (1 - real).clip(0)).sum(), 0.1))
    return np.array([np.mean(errors, axis=0) for errors in (numbers, levels) if errors])
