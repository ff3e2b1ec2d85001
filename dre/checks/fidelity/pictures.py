"""Bars of something else than a column's values: how round they are, or how they move from step to step.

A reader can set these beside the column's histogram, so their real shares are too coarse to subtract from it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from scipy.special import chdtri

from dre.checks.fidelity.distributions import SPARSE_CELL_NOISE, Bar, noise_level, side_shares
from dre.checks.fidelity.divergences import divergence_terms
from dre.features.calendar import CalendarPart
from dre.features.categorical import Categorical
from dre.features.encoding import Encoding
from dre.features.heaping import Heaping
from dre.features.numeric import Numeric
from dre.models.arrays import Array, Ints, count_units
from dre.models.samples import Pooled
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, rounded

CHANCE = 1e-4
MAX_BARS = 24
COMMON_SHARE = 0.02  # A value that this share of the real units hold is common, and not merely repeated.
_SHARED_WITH = "The exact value is shared with"

# The first two are by how often a value occurs in the real table, and in the release.
Aspect = Literal["repeats", "spikes", "roundness", "calendar", "steps"]


class Picture(Record):
    column: str
    aspect: Aspect
    title: str
    bars: list[Bar]
    """The real shares are rounded to five units, and to two digits."""
    divergence: float
    """What these bars show, in bits."""


def pictured(
    pooled: Pooled, column: str, aspect: Aspect, title: str, ids: Ints, labels: Sequence[str]
) -> Iterator[Picture]:
    """The picture of these bins of the pooled rows, if the tables differ in them beyond chance."""
    n_real, size = pooled.n_real, len(labels)
    if not 0 < n_real < len(pooled):
        return
    holders = count_units(ids[:n_real], pooled.units[:n_real], size)
    is_shown = (holders >= MIN_COUNT) | (np.bincount(ids[n_real:], minlength=size) >= MIN_COUNT)
    ids = np.where(pooled.is_real & (holders < MIN_COUNT)[ids], holders.argmax(), ids)
    shares, noise = side_shares(ids, size, pooled.balanced_weights(), n_real)[:, is_shown], noise_level(pooled)
    divergence, freedom = divergence_terms(*shares).sum(), is_shown.sum() - 1
    if holders.max() < MIN_COUNT or freedom < 1 or divergence < SPARSE_CELL_NOISE * noise * chdtri(freedom, CHANCE):
        return
    step = MIN_COUNT / len(pooled.unit_sizes[0])
    bars = [
        Bar(
            label=label,
            real_share=min(1, rounded(max(1, round(real / step)) * step, 2)) if real else 0,
            synthetic_share=rounded(synthetic, 2),
        )
        for label, real, synthetic in zip(np.array(labels, object)[is_shown], *shares.tolist(), strict=True)
    ]
    yield Picture(
        column=column, aspect=aspect, title=title, bars=bars, divergence=rounded(float(divergence - noise * freedom), 2)
    )


def clearest(pictures: Iterable[Picture]) -> Picture | None:
    return max(pictures, key=lambda each: each.divergence, default=None)


def close_ups(sample: Pooled, encoding: Encoding, column: str) -> Iterator[Picture]:
    """Each way in which one column differs in its fine detail."""
    pooled = sample.without_columns()
    for feature, block in enumerate(encoding.makers):
        if block.columns != (column,):
            continue
        values = sample.rows.standard[:, feature] if isinstance(block, Numeric) else sample.rows.feature(feature)
        if isinstance(block, Numeric | Categorical):
            yield from pictured(pooled, column, "repeats", _SHARED_WITH, *_by_holders(pooled, values, 0))
        if isinstance(block, Numeric):
            yield from pictured(pooled, column, "spikes", _SHARED_WITH, *_by_holders(pooled, values, 1))
        if isinstance(block, Heaping | CalendarPart):
            ids, kept = _commonest(values)
            labels = [*(block.label(int(each)) for each in kept), "(other)"]
            aspect: Aspect = "roundness" if isinstance(block, Heaping) else "calendar"
            yield from pictured(pooled, column, aspect, block.title, ids, labels)


def _by_holders(pooled: Pooled, values: Array, side: int) -> tuple[Ints, list[str]]:
    """Each row by how many units of one side, other than its own, have its value."""
    (distinct, positions), rows = np.unique(values, return_inverse=True), pooled.sides[side]
    holders = count_units(positions[rows], pooled.units[rows], len(distinct))
    many = int(rounded(max(10 * MIN_COUNT, COMMON_SHARE * len(pooled.unit_sizes[side])), 1))
    ids = np.searchsorted([1, MIN_COUNT, many], holders[positions] - (pooled.is_real != side), side="right")
    counts = ["no", f"1 to {MIN_COUNT - 1}", f"{MIN_COUNT} to {many - 1:,}", f"{many:,} or more"]
    return ids, [f"{count} {'synthetic' if side else 'real'} people" for count in counts]


def _commonest(values: Array) -> tuple[Ints, Array]:
    """The commonest values in their order, and each row's position among them. Any other row comes after those."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    kept = np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_BARS]])
    return np.where(np.isin(values, kept), np.searchsorted(kept, values), len(kept)), kept
