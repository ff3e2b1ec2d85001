"""Rows that plainly come in small clusters, as one person's do, though no column says which.

Rows are put into cells by their values in some columns. In a cell of the right columns, a row meets many more rows of
its own table than of the other. A true difference between the tables shows best in large cells, and people in small
ones. So columns are added for as long as the excess grows more certain, and then the cells' size tells which it is.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pandas import factorize

from dre.models.arrays import Ints, at_most
from dre.models.rows import Rows

PROBE_ROWS, MAX_FEATURES = 15_000, 40
RANGES = (32, 128)  # A number that was measured afresh in each row is the same only to within such a share of its span.
FIRST_EVIDENCE, MIN_EVIDENCE = 4.0, 8.0  # These are z-scores, of the first column and of all together.
MIN_GROWTH = 1.02
MIN_EXCESS = 2.0  # A row meets so many times as many rows of its own table as of the other.
MIN_CLUSTERS, MIN_CLUSTERED_SHARE = 100, 0.3
CONSTANT_SHARE, CHANCE_SHARE = 0.95, 0.75  # A constant column agrees this often in a cluster, and less by chance.
# One table alone may repeat the values of a price list, or the places of towns. People bring more columns along.
MIN_COLUMNS_ALONE = 3


class _Cut(NamedTuple):
    feature: int
    n_ranges: int  # This is 0 for the exact values.


@dataclass(frozen=True)
class Clusters:
    """The `features` that make up the cells. If they are not exact, some clusters are split among several cells."""

    features: tuple[int, ...]
    is_exact: bool
    units: tuple[Ints | None, Ints | None] = field(repr=False)  # A side whose rows do not cluster has None.
    columns: tuple[str, ...] = ()  # These are the columns behind the features.


def find_clusters(
    rows: Rows, sides: tuple[Ints, Ints], is_real_known: bool, rng: np.random.Generator
) -> Clusters | None:
    """`sides` are the rows to look at. If the real units are known, give one row of each: only the other is grouped."""
    probes = [at_most(side, PROBE_ROWS, rng) for side in sides]
    probe, n_real = rows[np.concatenate(probes)], len(probes[0])
    options = _options(probe)
    cells: Ints = np.zeros(len(probe), np.int64)
    cuts, evidence = list[_Cut](), 0.0
    while options:
        trials = {cut: _evidence(_refined(cells, values), n_real) for cut, values in options.items()}
        best = max(trials, key=trials.__getitem__)
        if trials[best] < max(FIRST_EVIDENCE, MIN_GROWTH * evidence):
            break
        cuts, cells, evidence = [*cuts, best], _refined(cells, options[best]), trials[best]
        options = {cut: values for cut, values in options.items() if cut.feature != best.feature}
        if len(cuts) >= 3 and np.bincount(cells).max() > len(cells) / 4:
            return None  # The cells stay large, so this is a difference between the tables.
    if evidence < MIN_EVIDENCE:
        return None
    cuts += [cut for cut, values in options.items() if not cut.n_ranges and _is_constant(values, cells)]

    cells = np.zeros(len(rows), np.int64)
    for cut in cuts:
        cells = _refined(cells, _values(rows, cut))
    real, other = (cells[side] for side in sides)
    clusters = _are_clusters(real, other), _are_clusters(other, real)
    is_exact, is_number = not any(cut.n_ranges for cut in cuts), cuts[0].feature < rows.n_ordered
    if is_real_known or not all(clusters):
        is_plain = clusters[is_real_known] and (is_real_known or (is_exact and len(cuts) >= MIN_COLUMNS_ALONE))
    else:
        is_plain = len(cuts) > 1 or (is_exact and is_number)
    units = real if clusters[0] and not is_real_known else None, other if clusters[1] else None
    return Clusters(tuple(cut.feature for cut in cuts), is_exact, units) if is_plain else None


def _options(probe: Rows) -> dict[_Cut, Ints]:
    features = [*range(probe.ranks.shape[1]), *range(probe.n_ordered, probe.n_features)]
    options = {}
    for feature in features[:: 1 + (len(features) - 1) // MAX_FEATURES]:
        exact = options[_Cut(feature, 0)] = _values(probe, _Cut(feature, 0))
        if feature < probe.n_ordered and exact.max() > len(probe) / 2:
            options |= {_Cut(feature, count): _values(probe, _Cut(feature, count)) for count in RANGES}
    return options


def _values(rows: Rows, cut: _Cut) -> Ints:
    if cut.n_ranges:
        return factorize(np.floor(rows.ranks[:, cut.feature] / np.sqrt(12) * cut.n_ranges))[0] + 1
    is_number = cut.feature < rows.n_ordered
    return factorize(rows.standard[:, cut.feature] if is_number else rows.feature(cut.feature))[0] + 1


def _refined(cells: Ints, values: Ints) -> Ints:
    return factorize(cells * (values.max() + 1) + values)[0] if cells.any() else values


def _meeting(first: Ints, second: Ints | None = None) -> float:
    """The chance that two rows share a cell: two of the first rows, or one of each."""
    counts = np.bincount(first, minlength=0 if second is None else second.max() + 1)
    if second is None:
        return float(counts @ (counts - 1)) / max(len(first) * (len(first) - 1), 1)
    return float(counts[second].sum()) / (len(first) * len(second))


def _evidence(cells: Ints, n_real: int) -> float:
    """The z-score of how much more often rows meet within the tables than across them."""
    real, other = cells[:n_real], cells[n_real:]
    excess = _meeting(real) + _meeting(other) - 2 * _meeting(real, other)
    return excess / (np.sqrt(2 * _meeting(cells) + 1e-12) * (1 / len(real) + 1 / len(other)))


def _is_constant(values: Ints, cells: Ints) -> bool:
    return _meeting(values) < CHANCE_SHARE and _meeting(_refined(cells, values)) >= CONSTANT_SHARE * _meeting(cells)


def _are_clusters(own: Ints, other: Ints) -> bool:
    sizes = np.bincount(own)
    is_small = (sizes > 1) & (sizes <= len(own) / MIN_CLUSTERS * 2)
    are_many = is_small.sum() >= MIN_CLUSTERS and sizes[is_small].sum() >= MIN_CLUSTERED_SHARE * len(own)
    return bool(are_many and _meeting(own) <= 1 / MIN_CLUSTERS and _meeting(own) >= MIN_EXCESS * _meeting(own, other))
