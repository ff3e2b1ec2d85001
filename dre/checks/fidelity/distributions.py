"""Real against synthetic in bins: single columns, pairs of columns and the ratios themselves."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.special import chdtri

from dre.checks.fidelity.divergences import divergence_terms
from dre.checks.fidelity.ratios import Ratios
from dre.features.bins import Binned
from dre.models.arrays import Floats, Ints, count_units
from dre.models.samples import Pooled
from dre.record import Record
from dre.rule_of_five import MIN_COUNT

RAKING_SWEEPS = 25
PAIR_CHANCE = 0.01  # This is the chance that any pair shows a divergence which is not there.
SPARSE_CELL_NOISE = 1.4  # Cells with few rows add up to 40% to the noise that the chi-square law gives.
RATIO_EDGES = (1 / 100, 1 / 20, 1 / 5, 1 / 2, 4 / 5, 5 / 4, 2, 5, 20, 100)


class Bar(Record):
    label: str
    real_share: float
    """0 stands for fewer than five real rows; any such rows are counted in the largest bar."""
    synthetic_share: float


class Pair(Record):
    columns: tuple[str, str]
    divergence: float
    """Jensen-Shannon bits that remain in the binned pair once the release's margins are put right."""


def side_shares(ids: Ints, size: int, weights: Floats, n_real: int) -> Floats:
    """(2, size): the share of real, then of synthetic weight in each bin, for balanced weights."""
    return 2 * np.array([np.bincount(ids[side], weights[side], size) for side in (slice(n_real), slice(n_real, None))])


def bars(labels: Sequence[str], shares: Floats) -> list[Bar]:
    return [
        Bar(label=label, real_share=round(real, 5), synthetic_share=round(synthetic, 5))
        for label, real, synthetic in zip(labels, *shares.tolist(), strict=True)
    ]


def noise_level(pooled: Pooled) -> float:
    """The divergence in bits that sampling noise adds for each degree of freedom of a table of shares."""
    return sum(1 / rows for rows in pooled.effective_units()) / (8 * np.log(2))


def pairs(pooled: Pooled, bins: Mapping[str, Binned], names: Sequence[str]) -> list[Pair]:
    """The pairs of the named columns whose relation differs beyond chance, worst first."""
    weights, noise, found = pooled.balanced_weights(), noise_level(pooled), []
    candidates = list(combinations(names, 2))
    for first, second in candidates:
        shape = len(bins[first]), len(bins[second])
        cells = bins[first].ids.astype(np.int32) * shape[1] + bins[second].ids
        real, synthetic = side_shares(cells, shape[0] * shape[1], weights, pooled.n_real).reshape(2, *shape)
        freedom = np.count_nonzero(real + synthetic) - sum(shape) + 1
        # The raking matches the margins only where both sides have rows.
        shared = np.outer(*((real.sum(axis) > 0) & (synthetic.sum(axis) > 0) for axis in (1, 0)))
        real, synthetic = real * shared, synthetic * shared
        if freedom < 1 or min(real.sum(), synthetic.sum()) == 0:
            continue
        # Both move to the margins that they have most in common, which needs no large factors.
        margins = [np.minimum(real.sum(axis), synthetic.sum(axis)) for axis in (1, 0)]
        mass = min(margin.sum() for margin in margins)
        margins = [margin * mass / (margin.sum() or 1) for margin in margins]
        divergence = divergence_terms(_raked(real, *margins), _raked(synthetic, *margins)).sum()
        if divergence > SPARSE_CELL_NOISE * noise * chdtri(freedom, PAIR_CHANCE / len(candidates)):
            found.append(Pair(columns=(first, second), divergence=round(divergence - noise * freedom, 5)))
    return sorted(found, key=lambda pair: -pair.divergence)


def _raked(table: Floats, row_sums: Floats, column_sums: Floats) -> Floats:
    for _ in range(RAKING_SWEEPS):
        table = table * (row_sums / np.maximum(table.sum(axis=1), 1e-200))[:, None]
        table = table * (column_sums / np.maximum(table.sum(axis=0), 1e-200))
    return table


def ratio_bars(ratios: Ratios, sample: Pooled, sampled_log_ratios: Floats) -> list[Bar]:
    """The shares are of all rows. A bar shows its real rows only if enough sampled units fall in it."""
    ids, sampled_ids = (np.searchsorted(np.log(RATIO_EDGES), logs) for logs in (ratios.log_ratios, sampled_log_ratios))
    counts = count_units(sampled_ids[: sample.n_real], sample.units[: sample.n_real], len(RATIO_EDGES) + 1)
    ids[ratios.is_real & (counts[ids] < MIN_COUNT)] = counts.argmax()
    edges = [f"{edge:g}" for edge in RATIO_EDGES]
    labels = [
        f"under {edges[0]}",
        *(f"{low} to {high}" for low, high in pairwise(edges)),
        f"over {edges[-1]}",
    ]
    return bars(labels, side_shares(ids, len(labels), ratios.weights, int(ratios.is_real.sum())))
