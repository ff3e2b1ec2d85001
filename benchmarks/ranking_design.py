"""The ranking experiment of Volker, de Wolf and van Kesteren (2024)."""

import numpy as np

from dre.models.arrays import Floats


def draw_tables(n_rows: int, dimensions: int, rng: np.random.Generator) -> tuple[Floats, list[Floats]]:
    """A real table and three releases fitted to it, the best first."""
    n_curved = 1 if dimensions == 5 else 5
    n_normal = dimensions - n_curved
    powers = range(2, n_curved + 2)
    normal = np.sqrt(0.5) * (rng.normal(size=(n_rows, n_normal)) + rng.normal(size=(n_rows, 1)))
    noise = np.sqrt([_normal_moment(2 * power) - _normal_moment(power) ** 2 for power in powers])
    terms = normal[:, :n_curved] ** np.array(powers)
    curved = terms + noise * rng.normal(size=terms.shape)
    real = np.hstack([normal, curved])

    block = _fitted_normal(normal, rng)
    regressions = []
    for index, power in enumerate(powers):
        line = np.polyfit(terms[:, index], curved[:, index], 1)
        spread = np.std(curved[:, index] - np.polyval(line, terms[:, index]), ddof=2)
        regressions.append(np.polyval(line, block[:, index] ** power) + rng.normal(0, spread, n_rows))
    independent = rng.normal(real.mean(axis=0), real.std(axis=0, ddof=1), real.shape)
    return real, [np.column_stack([block, *regressions]), _fitted_normal(real, rng), independent]


def _fitted_normal(table: Floats, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal(table.mean(axis=0), np.cov(table.T), len(table))


def _normal_moment(order: int) -> float:
    return 0.0 if order % 2 else float(np.prod(np.arange(1, order, 2)))
