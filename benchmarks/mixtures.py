"""Pairs of Gaussian mixtures whose density ratio is known, after Gruber et al. (2024)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, random_correlation

from dre.models.arrays import Floats
from dre.models.losses import LOSSES
from dre.settings import LossName


@dataclass(frozen=True)
class Mixture:
    weights: Floats
    components: list[Any]

    def sample(self, n_rows: int, rng: np.random.Generator) -> Floats:
        counts = rng.multinomial(n_rows, self.weights)
        parts = [
            rng.multivariate_normal(component.mean, component.cov, count)
            for component, count in zip(self.components, counts, strict=True)
        ]
        return rng.permutation(np.vstack(parts))

    def log_density(self, points: Floats) -> Floats:
        logs = np.array([component.logpdf(points) for component in self.components])
        return logsumexp(logs, b=self.weights[:, None], axis=0)


@dataclass(frozen=True)
class Problem:
    real: Floats
    synthetic: Floats
    test_rows: Floats  # fresh synthetic rows
    true_ratios: Floats

    def error(self, loss: LossName, ratios: Floats) -> float:
        """The Bregman error of ratios estimated at `test_rows`."""
        return float(LOSSES[loss].bregman(self.true_ratios, ratios).mean())


def draw_problem(dimensions: int, n_rows: int, seed: int, draw: int = 0) -> Problem:
    """Four components, split between the sides. The seed fixes the mixtures, and `draw` the rows taken from them."""
    rng = np.random.default_rng([dimensions, seed])
    real_components = int(rng.integers(1, 4))
    real, synthetic = (_mixture(count, dimensions, rng) for count in (real_components, 4 - real_components))
    if draw:
        rng = np.random.default_rng([dimensions, seed, draw])
    test_rows = synthetic.sample(20_000, rng)
    true_ratios = np.exp(real.log_density(test_rows) - synthetic.log_density(test_rows))
    return Problem(real.sample(n_rows, rng), synthetic.sample(n_rows, rng), test_rows, true_ratios)


def _mixture(count: int, dimensions: int, rng: np.random.Generator) -> Mixture:
    components = []
    for _ in range(count):
        eigenvalues = rng.uniform(1.5, 2.5, dimensions)
        correlation = random_correlation.rvs(eigenvalues / eigenvalues.mean(), random_state=rng, tol=1e-9)
        scales = rng.uniform(0.7, 1, dimensions)
        covariance = correlation * np.outer(scales, scales)
        components.append(multivariate_normal(rng.uniform(0, 0.5, dimensions), covariance))
    weights = rng.random(count)
    return Mixture(weights / weights.sum(), components)
