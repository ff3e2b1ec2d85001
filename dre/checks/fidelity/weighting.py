"""Weights that move the synthetic rows towards the real distribution, and whether they help."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dre.checks.fidelity.ratios import Ratios
from dre.models.arrays import Floats, block_slices
from dre.models.samples import Pooled
from dre.record import Record

POWERS = (1.0, 0.75, 0.5)
CAPS = (1.0, 0.3, 0.1)  # The largest weight is one of these times the square root of the rows (Ionides 2008).
MIN_GAIN = 0.8  # The error must fall to this share of what it was.
BEYOND_CHANCE = 1.5  # An error counts only if it is so many times that of fresh real rows.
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


@dataclass(frozen=True)
class Weighting:
    """Turns log-ratios into weights of mean 1: min(ratio^power / mean_power, cap) / mean_capped."""

    power: float
    cap: float
    mean_power: float
    mean_capped: float

    @classmethod
    def fit(cls, power: float, cap: float, mean_of: Callable[[Callable[[Floats], Floats]], float]) -> Weighting:
        """`mean_of` gives the mean, over all synthetic rows, of a function of their log-ratios."""
        uncapped = cls(power, np.inf, 1, 1)
        capped = replace(uncapped, cap=cap, mean_power=mean_of(uncapped))
        return replace(capped, mean_capped=mean_of(capped))

    @classmethod
    def among(cls, power: float, cap: float, log_ratios: Floats, rows: Floats | None = None) -> Weighting:
        """Fit on some log-ratios, each of which stands for so many rows."""
        return cls.fit(power, cap, lambda function: float(np.average(function(log_ratios), weights=rows)))

    def __call__(self, log_ratios: Floats) -> Floats:
        return np.minimum(np.exp(self.power * log_ratios) / self.mean_power, self.cap) / self.mean_capped


def repair(pooled: Pooled, sampled_log_ratios: Floats, ratios: Ratios) -> tuple[Repair, Floats]:
    """Choose the weighting with the least error in the sample. The sampled synthetic rows' weights are returned too."""
    logs, survey = sampled_log_ratios[pooled.n_real :], pooled.survey_weights[pooled.n_real :]
    choices = [(power, max(1, cap * np.sqrt(len(logs)))) for power, cap in product(POWERS, CAPS)]
    options = np.array([np.ones(len(logs))] + [Weighting.among(*choice, logs)(logs) for choice in choices])
    errors = _mean_errors(pooled, options * survey)
    overall = errors.mean(axis=0)
    best = 1 + int(np.argmin((errors[:, 1:] / np.maximum(errors[:, :1], 1e-12)).mean(axis=0)))
    groups = ~ratios.is_real
    weighting = Weighting.among(*choices[best - 1], ratios.log_ratios[groups], ratios.rows[groups])
    weights = weighting(ratios.log_ratios[groups])
    effective = (weights @ ratios.weights[groups]) ** 2 / (weights**2 @ ratios.squared_weights[groups])
    by_chance = np.sqrt(2 / np.pi * sum(1 / rows for rows in pooled.effective_units()))
    if overall[0] < BEYOND_CHANCE * by_chance:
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
        power=weighting.power,
        cap=weighting.cap,
    )
    return result, weighting(logs)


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
