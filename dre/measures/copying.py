"""Exact and near copies, against what chance gives, with no holdout.

A copy lies much nearer to one real row than to the next. So take each synthetic row's distance to the nearest
real row over that to the second nearest, and compare the low tail with the same figure for real rows, each
left out in turn.
"""

from collections.abc import Mapping

import numpy as np

from dre.disclosure import MIN_COUNT, is_safe, rounded
from dre.measures.record import Z_95, Interval, Record
from dre.models.arrays import Flags, Floats, Ints, at_most, block_slices, generator
from dre.models.rows import Pooled, Rows
from dre.settings import Settings
from dre.tables.profiles import Repeats

TAILS = (0.002, 0.01, 0.03, 0.1, 0.2, 0.35)  # shares of real rows that count as close by chance
Z_TAILS = 2.64  # 95%, with the choice among the tails allowed for
MIN_CONTRAST = 0.2  # how much likelier than a fresh row a copy must be to count as close
MAX_STRATA = 10
CANDIDATES = 3
QUERY_BYTES = 32 * 2**20
SEARCH_BLOCK = 2_048


class RepeatedValues(Record):
    """Real values that the release repeats verbatim in a key or text column."""

    column: str
    share: float
    """Of the release's values, beyond the rate at which real rows repeat one another."""
    flagged: bool


class Copying(Record):
    share: float | None
    """Estimated share of synthetic rows that copy or nearly copy a real one, beyond chance."""
    interval: Interval | None
    flagged: bool | None
    """Null when the share is null and no values are repeated."""
    reason: str | None
    """Why the share is null."""
    exact_share: float | None
    """Synthetic rows identical to a real one; null when that rests on fewer than five real rows."""
    exact_share_by_chance: float | None
    """Real rows identical to another real one; null likewise."""
    repeated_values: list[RepeatedValues]


def copying(pooled: Pooled, repeats: Mapping[str, Repeats], settings: Settings) -> Copying:
    rng = generator(settings.seed, "copying")
    identities = pooled.rows.identities()
    in_real = np.bincount(identities[: pooled.n_real], minlength=identities.max() + 1)
    twins = in_real[identities] - pooled.is_real  # other real rows that are identical to each row
    real, synthetic = (at_most(side, settings.copy_rows, rng) for side in pooled.sides)
    ratios, scales = _distance_ratios(pooled, np.concatenate([real, synthetic]), twins)
    # A copy of a row that the real table repeats cannot be seen.
    visible = float(np.mean(twins[: pooled.n_real] == 0))
    estimate = _estimate_share(ratios, scales, len(real), visible)
    repeated = [found for name, counts in repeats.items() if (found := _repeated_values(name, counts, settings))]
    flagged = None if estimate is None else bool(estimate[1][0] > settings.max_copy_share)
    is_exact = twins[pooled.n_real :] > 0
    copied_rows = in_real[np.unique(identities[pooled.n_real :])].sum()
    return Copying(
        share=estimate and estimate[0],
        interval=estimate and estimate[1],
        flagged=any(found.flagged for found in repeated) or flagged,
        reason=None if estimate else "Real rows repeat so often that a copy cannot be told from chance.",
        exact_share=rounded(is_exact.mean()) if is_safe(copied_rows, pooled.n_real) else None,
        exact_share_by_chance=rounded(1 - visible) if is_safe(round(visible * pooled.n_real), pooled.n_real) else None,
        repeated_values=repeated,
    )


def _matching_weights(scales: Floats, is_close: Flags, n_real: int) -> Floats:
    """Weights that make real rows as crowded as the synthetic ones that are no copies.

    Rows in crowded regions differ in few columns, so low ratios are commoner there. A release that favours
    such regions would otherwise look like a copy.
    """
    n_strata = int(np.clip(n_real // 200, 1, MAX_STRATA))
    strata = np.searchsorted(np.quantile(scales[:n_real], np.arange(1, n_strata) / n_strata), scales)
    real, synthetic = (
        np.bincount(strata[side], ~is_close[side], n_strata) for side in (slice(n_real), slice(n_real, None))
    )
    weights = ((synthetic + 1) / (real + 1))[strata[:n_real]]
    return weights / weights.sum()


def _estimate_share(ratios: Floats, scales: Floats, n_real: int, visible: float) -> tuple[float, Interval] | None:
    """Solve close_synthetic = share * visible + (1 - share) * close_real, at the most telling tail.

    Exact copies show best in the narrowest tail and noisy ones in a wider. The interval allows for that choice.
    """
    estimates = []
    for threshold in np.minimum(np.quantile(ratios[:n_real], TAILS, method="lower"), 0.9):
        is_close = ratios <= threshold
        matching = _matching_weights(scales, is_close, n_real)
        chance, seen = matching @ is_close[:n_real], is_close[n_real:].mean()
        if (contrast := visible - chance) < MIN_CONTRAST:
            continue
        share = (seen - chance) / contrast
        # Real rows are close in pairs, which doubles their variance. It is taken at the larger of the two
        # rates, as it would be without copies: a small table's own low rate is often luck.
        variance = _variance(seen, len(ratios) - n_real)
        variance += 2 * _variance(max(chance, min(seen, 2 * chance + 10 / n_real, 0.5)), 1 / float(matching @ matching))
        estimates.append((share, Z_TAILS * np.sqrt(variance) / contrast))
    if not estimates:
        return None
    share, margin = max(estimates, key=lambda estimate: estimate[0] - estimate[1])
    low, share, high = (
        round(float(np.clip(value, 0, 1)), 4) for value in (share - margin, share, max(share, 0) + margin)
    )
    return share, (low, high)


def _variance(share: float, count: float) -> float:
    """Of a proportion, by Agresti and Coull, so that it is never 0."""
    share = (share * count + 2) / (count + 4)
    return share * (1 - share) / (count + 4)


def _distance_ratios(pooled: Pooled, queries: Ints, twins: Ints) -> tuple[Floats, Floats]:
    """Nearest over second nearest among all the other real rows (1 if both are 0), and the second nearest."""
    ratios, scales = np.ones(len(queries)), np.zeros(len(queries))
    searched = np.flatnonzero(twins[queries] < 2)
    nearest = np.empty((len(searched), 2))
    for block in block_slices(len(searched), 8 * pooled.rows.width, QUERY_BYTES):
        nearest[block] = _two_nearest(pooled.rows, pooled.n_real, queries[searched[block]])
    ratios[searched] = np.divide(nearest[:, 0], nearest[:, 1], out=np.ones(len(searched)), where=nearest[:, 1] > 0)
    scales[searched] = nearest[:, 1]
    return np.where(twins[queries] == 1, 0, ratios), scales


def _two_nearest(rows: Rows, n_real: int, queries: Ints) -> Floats:
    """A float32 search a block at a time names candidates, whose distances are then taken exactly."""
    points = rows[queries].points("standard")
    extended = np.hstack([-2 * points, np.ones((len(points), 1))]).astype(np.float32)
    best = np.full((len(queries), CANDIDATES), np.inf, np.float32)
    found = np.zeros((len(queries), CANDIDATES), np.int64)
    for start in range(0, n_real, SEARCH_BLOCK):
        real = rows[start : min(start + SEARCH_BLOCK, n_real)].points("standard")
        real = np.hstack([real, (real**2).sum(axis=1, keepdims=True)]).astype(np.float32)
        for block in block_slices(len(queries), 16 * len(real)):
            distances = extended[block] @ real.T  # less each query's own squared length
            own = np.flatnonzero((queries[block] >= start) & (queries[block] < start + len(real)))
            distances[own, queries[block][own] - start] = np.inf
            _keep_nearest(distances, start, best[block], found[block])
    exact = [np.linalg.norm(points - rows[column].points("standard"), axis=1) for column in found.T]
    return np.sort(np.column_stack(exact), axis=1)[:, :2]


def _keep_nearest(distances: Floats, start: int, best: Floats, found: Ints) -> None:
    """Put closer rows in place of the worst candidates. After the first blocks few queries have any."""
    pending = np.arange(len(distances))
    while len(pending):
        column = distances.argmin(axis=1)
        value, worst = distances[np.arange(len(pending)), column], best[pending].argmax(axis=1)
        closer = value < best[pending, worst]
        pending, column, worst, distances = pending[closer], column[closer], worst[closer], distances[closer]
        best[pending, worst], found[pending, worst] = value[closer], start + column
        distances[np.arange(len(pending)), column] = np.inf


def _repeated_values(name: str, counts: Repeats, settings: Settings) -> RepeatedValues | None:
    if counts.distinct_repeated < MIN_COUNT:
        return None
    chance, seen = counts.real_repeats / counts.real_cells, counts.synthetic_repeats / counts.synthetic_cells
    variance = _variance(seen, counts.synthetic_cells) + 2 * _variance(chance, counts.real_cells)
    if (lower := seen - chance - Z_95 * np.sqrt(variance)) <= 0:
        return None
    return RepeatedValues(column=name, share=rounded(seen - chance, 2), flagged=lower > settings.max_copy_share)
