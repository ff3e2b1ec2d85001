"""Rows that come in small clusters, as one person's do, though no column says which.

Rows are put into cells by their values in some columns. In a cell of the right columns, a row meets more rows of its
own table than of the other. A true difference between the tables shows best in a few large cells. People show in every
column that they keep alike, and ever more surely as the cells get finer. So columns are added while the excess
grows more certain, and the way in which it grew tells which it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
from pandas import factorize

from dre.models.arrays import Ints, at_most
from dre.models.rows import Rows

MAX_FEATURES, PROBE_CELLS = 40, 2_000_000
RECOVERY_ROWS, LUMPY_ROWS = 15_000, 100_000  # Each is for one side.
RANGES = (4, 16, 64)  # A number that is measured afresh in each row stays only within one of so many ranges.
FIRST_EVIDENCE, MIN_EVIDENCE = 3.5, 8.0  # These are z-scores, of the first column and of all together.
MIN_STEP = 1.02  # A further column must multiply the z-score by this.
# Among people, the z-score grows by this in all, while the rows that each row meets in excess grow by less than that.
MIN_GROWTH, MAX_MATES_GROWTH = 1.6, 2.0
MIN_EXCESS = 4.0  # In a cluster that is recovered, a row meets so many times as many rows of its table as of the other.
MIN_CLUSTERS, MIN_CLUSTERED_SHARE = 100, 0.3
CONSTANT_SHARE, CHANCE_SHARE = 0.95, 0.75  # A constant column agrees this often in a cluster, and less by chance.
# One table alone may repeat a price list or a census weight. People bring more columns, in which few others agree.
MIN_COLUMNS_ALONE, MAX_MEETING_ALONE = 3, 0.02


class _Cut(NamedTuple):
    feature: int
    n_ranges: int  # This is 0 for the exact values.


class _Step(NamedTuple):
    cut: _Cut
    cells: Ints
    evidence: float
    excess: float


@dataclass(frozen=True)
class Clusters:
    """Rows with the same values of some `features` are one unit. `columns` are those behind the features."""

    features: tuple[int, ...]
    units: tuple[Ints | None, Ints | None] = field(repr=False)  # A side whose rows do not cluster has None.
    columns: tuple[str, ...] = ()


def find_clusters(rows: Rows, sides: Sequence[Ints], is_real_known: bool, rng: np.random.Generator) -> Clusters | None:
    """Those that exact values give. If the real units are known, give one row of each: only the other is grouped."""
    options, n_real = _options(rows, sides, RECOVERY_ROWS, (), rng)
    if not (path := _path(options, n_real)):
        return None
    cuts = [step.cut for step in path]
    cuts += [cut for cut, values in options.items() if cut not in cuts and _is_constant(values, path[-1].cells)]
    cells = _cells(rows, cuts)
    real, other = (cells[side] for side in sides)
    clusters = _are_clusters(real, other), _are_clusters(other, real)
    if is_real_known:
        is_plain = clusters[1]
    elif all(clusters):
        is_plain = len(cuts) > 1 or cuts[0].feature < rows.n_ordered  # Labels alone may just be invented ones.
    else:
        others = sorted(cuts, key=lambda cut: _meeting(options[cut]))[1:]
        is_plain = clusters[0] and len(cuts) >= MIN_COLUMNS_ALONE and _meeting(_cells(rows, others)) < MAX_MEETING_ALONE
    units = real if clusters[0] and not is_real_known else None, other if clusters[1] else None
    return Clusters(tuple(cut.feature for cut in cuts), units) if is_plain else None


def lumpy_features(rows: Rows, sides: Sequence[Ints], rng: np.random.Generator) -> list[int]:
    """The features in which the tables differ as two samples of people do, whose rows are alike but not equal."""
    path = _path(*_options(rows, sides, LUMPY_ROWS, RANGES, rng))
    is_lumpy = path and path[-1].evidence >= MIN_GROWTH * path[0].evidence
    is_lumpy = is_lumpy and max(step.excess for step in path) <= MAX_MATES_GROWTH * path[0].excess
    return [step.cut.feature for step in path] if is_lumpy else []


def _options(
    rows: Rows, sides: Sequence[Ints], limit: int, ranges: Sequence[int], rng: np.random.Generator
) -> tuple[dict[_Cut, Ints], int]:
    """Each way to cut some rows of both sides, and how many of those rows are real."""
    features = [*range(rows.ranks.shape[1]), *range(rows.n_ordered, rows.n_features)]
    features = features[:: 1 + (len(features) - 1) // MAX_FEATURES]
    probes = [at_most(side, min(limit, PROBE_CELLS // len(features)), rng) for side in sides]
    probe, options = np.concatenate(probes), {}
    for feature in features:
        exact = options[_Cut(feature, 0)] = _values(rows, _Cut(feature, 0), probe)
        for count in (count for count in ranges if feature < rows.n_ordered and exact.max() > 2 * count):
            options[_Cut(feature, count)] = _values(rows, _Cut(feature, count), probe)
    return options, len(probes[0])


def _path(options: dict[_Cut, Ints], n_real: int) -> list[_Step]:
    """The cuts in the order in which they were added. There are none if the excess may be chance."""
    path: list[_Step] = []
    while options:
        trials = (_step(cut, _refined(path[-1].cells, each) if path else each, n_real) for cut, each in options.items())
        best = max(trials, key=lambda step: step.evidence)
        if best.evidence < (MIN_STEP * path[-1].evidence if path else FIRST_EVIDENCE):
            break
        path.append(best)
        options = {cut: values for cut, values in options.items() if cut.feature != best.cut.feature}
    return path if path and path[-1].evidence >= MIN_EVIDENCE else []


def _step(cut: _Cut, cells: Ints, n_real: int) -> _Step:
    """The excess is how much more often rows meet within the tables than across them."""
    real, other = cells[:n_real], cells[n_real:]
    excess = _meeting(real) + _meeting(other) - 2 * _meeting(real, other)
    return _Step(cut, cells, excess / (np.sqrt(2 * _meeting(cells) + 1e-12) * (1 / len(real) + 1 / len(other))), excess)


def _cells(rows: Rows, cuts: Sequence[_Cut]) -> Ints:
    return reduce(_refined, (_values(rows, cut, slice(None)) for cut in cuts))


def _values(rows: Rows, cut: _Cut, chosen: Ints | slice) -> Ints:
    if cut.n_ranges:
        return factorize(np.floor(rows.ranks[chosen, cut.feature] / np.sqrt(12) * cut.n_ranges))[0] + 1
    is_number = cut.feature < rows.n_ordered
    return factorize(rows.standard[chosen, cut.feature] if is_number else rows.feature(cut.feature)[chosen])[0] + 1


def _refined(cells: Ints, values: Ints) -> Ints:
    together = cells * (values.max() + 1) + values
    return together if together.max() < len(together) else factorize(together)[0]


def _meeting(first: Ints, second: Ints | None = None) -> float:
    """The chance that two rows share a cell: two of the first rows, or one of each."""
    counts = np.bincount(first, minlength=0 if second is None else second.max() + 1)
    if second is None:
        return float(counts @ (counts - 1)) / max(len(first) * (len(first) - 1), 1)
    return float(counts[second].sum()) / (len(first) * len(second))


def _is_constant(values: Ints, cells: Ints) -> bool:
    return _meeting(values) < CHANCE_SHARE and _meeting(_refined(cells, values)) >= CONSTANT_SHARE * _meeting(cells)


def _are_clusters(own: Ints, other: Ints) -> bool:
    sizes = np.bincount(own)
    is_small = (sizes > 1) & (sizes <= len(own) / MIN_CLUSTERS * 2)
    are_many = is_small.sum() >= MIN_CLUSTERS and sizes[is_small].sum() >= MIN_CLUSTERED_SHARE * len(own)
    return bool(are_many and _meeting(own) <= 1 / MIN_CLUSTERS and _meeting(own) >= MIN_EXCESS * _meeting(own, other))
