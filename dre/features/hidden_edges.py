"""Further edges for a histogram whose usual bars would hide a fault, such as a lost tail or values far out of range.

No edge is taken from the release, which may hold a value of one real person.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from dre.models.arrays import Array, Floats, Ints
from dre.rule_of_five import MIN_COUNT

Edge = tuple[float, bool]  # This is a number, and whether it belongs to the bar on its right.

MAX_ADDED = 4
MIN_STATISTIC = 40.0  # Chance lifts the likelihood-ratio statistic so far for under one column in a million.
MIN_GAIN = 0.25  # An edge must also add this share to what the histogram shows already.
QUANTILES = np.array([0.003, 0.008, *np.arange(1, 64) / 64, 0.992, 0.997])
N_POINTS = 8
# An edge outside the real range lies within one of these shares of that range from its end. The rounder wins a tie.
OUTER_REACHES = (0.25, 0.02)


@dataclass(frozen=True, repr=False)
class Tally:
    """One side's distinct numbers in order, and how many units hold each."""

    distinct: Floats
    counts: Array

    def below(self, limits: Floats) -> Floats:
        return np.append(0, np.cumsum(self.counts))[np.searchsorted(self.distinct, limits)]

    def at_ranks(self, ranks: Ints) -> Floats:
        return self.distinct[np.searchsorted(np.cumsum(self.counts), ranks, side="right")]


def hidden_edges(
    real: Tally, release: Tally, ends: Floats, edges: set[Edge], roundest: Callable[[float, float], float]
) -> set[Edge]:
    """`ends` are the real numbers that five units reach on either side. `roundest` picks a number between two."""
    total = int(real.counts.sum())
    reach = max(MIN_COUNT // 2 + 1, total // 512)
    ranks = (QUANTILES * total).astype(int)
    ranks = ranks[(ranks >= 3 * reach) & (ranks < total - 3 * reach)]
    if not (len(ranks) and len(release.distinct)):
        return set()
    # Each option is one edge, or the two edges around a shared value. The inner edges are rounded once chosen.
    options = [*_outer(real, ends, roundest), *_points(real, release)]
    windows = dict(
        enumerate(zip(real.at_ranks(ranks - reach), real.at_ranks(ranks + reach), strict=True), len(options))
    )
    options += [((value, True),) for value in real.at_ranks(ranks).tolist()]
    spans = np.array([[_limit(each[0]), _limit(each[-1])] for each in options])
    added: set[Edge] = set()
    for _ in range(MAX_ADDED):
        shown, gains = _gains(real, release, np.array([-np.inf, *sorted(map(_limit, edges | added)), np.inf]), spans)
        best = int(np.argmax(gains >= 0.95 * gains.max()))
        if gains[best] < max(MIN_STATISTIC, MIN_GAIN * shown):
            break
        added |= {(roundest(*map(float, windows[best])), True)} if best in windows else set(options[best])
        spans[best] = -np.inf
    return added


def _limit(edge: Edge) -> float:
    """The numbers below this lie to the left of the edge."""
    return edge[0] if edge[1] else float(np.nextafter(edge[0], np.inf))


def _outer(real: Tally, ends: Floats, roundest: Callable[[float, float], float]) -> Iterator[tuple[Edge, ...]]:
    width = float(ends[1] - ends[0])
    for end, sign in zip(ends.tolist(), (-1, 1), strict=True):
        for reach in OUTER_REACHES if width > 0 else ():
            yield ((roundest(*sorted(end + sign * width * share for share in (reach / 100, reach))), True),)
        if real.counts[np.searchsorted(real.distinct, end)] >= MIN_COUNT:
            yield ((end, sign < 0),)


def _points(real: Tally, release: Tally) -> Iterator[tuple[Edge, ...]]:
    """The values that enough real units share, and whose shares differ most."""
    values, counts = (each[real.counts >= MIN_COUNT] for each in (real.distinct, real.counts))
    in_release = release.below(np.nextafter(values, np.inf)) - release.below(values)
    gaps = np.abs(counts / real.counts.sum() - in_release / release.counts.sum())
    for value in values[np.argsort(-gaps, kind="stable")[:N_POINTS]].tolist():
        yield (value, True), (value, False)


def _gains(real: Tally, release: Tally, limits: Floats, spans: Floats) -> tuple[float, Floats]:
    """The likelihood-ratio statistic of the bars between the `limits`, and what each of the `spans` would add."""
    totals = np.array([real.counts.sum(), release.counts.sum()])

    def statistics(ordered: Floats) -> Floats:
        counts = np.stack([np.diff(side.below(ordered)) for side in (real, release)], axis=-1).clip(0)
        expected = counts.sum(axis=-1, keepdims=True) * totals / totals.sum()
        return 2 * xlogy(counts, counts / np.maximum(expected, 1e-300)).sum(axis=-1)

    of_bars, bars = statistics(limits), np.searchsorted(limits, spans[:, 0], side="right") - 1
    parts = statistics(np.column_stack([limits[bars], spans, limits[bars + 1]]))
    return float(of_bars.sum()), parts.sum(axis=1) - of_bars[bars]
