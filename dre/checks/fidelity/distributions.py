"""Real against synthetic in bins: single columns, and the ratios themselves."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dre.checks.fidelity.ratios import Ratios
from dre.models.arrays import Floats, Ints, count_units
from dre.models.samples import Pooled
from dre.record import Record
from dre.rule_of_five import MIN_COUNT

SPARSE_CELL_NOISE = 1.4  # Cells with few rows add up to 40% to the noise that the chi-square law gives.
RATIO_EDGES = (1 / 100, 1 / 20, 1 / 5, 1 / 2, 4 / 5, 5 / 4, 2, 5, 20, 100)


class Bar(Record):
    label: str
    real_share: float
    """0 stands for fewer than five real rows; any such rows are counted in the largest bar."""
    synthetic_share: float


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
