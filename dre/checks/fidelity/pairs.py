"""The pairs of columns whose relation is wrong, and a map of where in each pair the release has too many rows."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from dre.checks.fidelity.distributions import SPARSE_CELL_NOISE, noise_level, side_shares
from dre.checks.fidelity.divergences import divergence_terms
from dre.features.bins import Binned
from dre.models.arrays import Floats, Ints, count_units
from dre.models.samples import Pooled
from dre.record import Record
from dre.rule_of_five import MIN_COUNT

RAKING_SWEEPS = 25
PAIR_CHANCE = 0.01  # This is the chance that any pair shows a divergence which is not there.
MAPPED_PAIRS, MAP_SIDE = 4, 8
CELL_CHANCE = 0.005
CELL_RATIOS = (1.15, 2.0)  # A marked cell has so many times the rows in one table, and a doubly marked one so many.


class PairMap(Record):
    first: list[str]
    """The bins of the first column, or those that matter most."""
    second: list[str]
    excess: list[list[int]]
    """By first and second bin, from -2 where the release has far too few rows to 2 where it has far too many."""


class Pair(Record):
    columns: tuple[str, str]
    divergence: float
    """Jensen-Shannon bits that remain in the binned pair once the release's margins are put right."""
    map: PairMap | None = None
    """Only the worst pairs have one."""


def pairs(pooled: Pooled, bins: Mapping[str, Binned], names: Sequence[str]) -> list[Pair]:
    """The pairs of the named columns whose relation differs beyond chance, worst first."""
    weights, noise, found = pooled.balanced_weights(), noise_level(pooled), []
    candidates = list(combinations(names, 2))
    for first, second in candidates:
        shape = len(bins[first]), len(bins[second])
        cells = bins[first].ids.astype(np.int32) * shape[1] + bins[second].ids
        shares = side_shares(cells, shape[0] * shape[1], weights, pooled.n_real).reshape(2, *shape)
        if (freedom := np.count_nonzero(shares.sum(axis=0)) - sum(shape) + 1) < 1:
            continue
        divergence = divergence_terms(*_with_common_margins(shares)).sum()
        if divergence > SPARSE_CELL_NOISE * noise * chdtri(freedom, PAIR_CHANCE / len(candidates)):
            found.append(Pair(columns=(first, second), divergence=round(divergence - noise * freedom, 5)))
    found.sort(key=lambda pair: -pair.divergence)
    mapped = [
        pair.model_copy(update={"map": _map(pooled, *(bins[name] for name in pair.columns))})
        for pair in found[:MAPPED_PAIRS]
    ]
    return mapped + found[MAPPED_PAIRS:]


def _with_common_margins(shares: Floats) -> Floats:
    """Both sides move to the margins that they have most in common, which needs no large factors."""
    # The raking matches the margins only where both sides have rows.
    shares = shares * np.outer(*((shares.sum(axis) > 0).all(axis=0) for axis in (2, 1)))
    margins = [shares.sum(axis).min(axis=0) for axis in (2, 1)]
    mass = min(margin.sum() for margin in margins)
    row_sums, column_sums = (margin * mass / (margin.sum() or 1) for margin in margins)
    for _ in range(RAKING_SWEEPS):
        shares = shares * (row_sums / np.maximum(shares.sum(axis=2), 1e-200))[:, :, None]
        shares = shares * (column_sums / np.maximum(shares.sum(axis=1), 1e-200))[:, None, :]
    return shares


def _map(pooled: Pooled, *columns: Binned) -> PairMap:
    """A cell with under five real units counts as empty, so its mark does not show how many there are."""
    (first_ids, first_names), (second_ids, second_names) = map(_coarser, columns)
    shape, n_real = (len(first_names), len(second_names)), pooled.n_real
    cells = first_ids * shape[1] + second_ids
    shares = side_shares(cells, shape[0] * shape[1], pooled.balanced_weights(), n_real)
    shares[0] *= count_units(cells[:n_real], pooled.units[:n_real], shares.shape[1]) >= MIN_COUNT
    real, synthetic = _with_common_margins(shares.reshape(2, *shape))
    # An empty cell may hold up to four units, and is marked only if it would be with that many.
    real = np.where(real > 0, real, np.minimum(synthetic, (MIN_COUNT - 1) / pooled.effective_units()[0]))
    terms = divergence_terms(real, synthetic)
    ratios = np.maximum(real, synthetic) / np.maximum(np.minimum(real, synthetic), 1e-200)
    is_sure = terms > noise_level(pooled) * chdtri(1, CELL_CHANCE)
    excess = (np.searchsorted(CELL_RATIOS, ratios) * np.sign(synthetic - real) * is_sure).astype(int)
    rows, across = (np.sort(np.argsort(-terms.sum(axis), kind="stable")[:MAP_SIDE]) for axis in (1, 0))
    return PairMap(
        first=[first_names[place] for place in rows],
        second=[second_names[place] for place in across],
        excess=excess[np.ix_(rows, across)].tolist(),
    )


def _coarser(binned: Binned) -> tuple[Ints, list[str]]:
    """With neighbouring ranges joined, so that they and a label or two fit one side of a map."""
    n_ranges = len(binned.bounds)
    spans = np.array_split(np.arange(n_ranges), min(n_ranges, MAP_SIDE - 1)) if n_ranges else []
    names = [*(binned.range_name(int(span[0]), int(span[-1])) for span in spans), *binned.names[n_ranges:]]
    sizes = [*map(len, spans), *[1] * (len(binned) - n_ranges)]
    return np.repeat(np.arange(len(names)), sizes)[binned.ids], names
