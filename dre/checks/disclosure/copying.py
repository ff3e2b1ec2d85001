"""Exact and near copies, against what chance gives, with no holdout.

A copy lies much nearer to one real row than to the next. So take each synthetic row's distance to the nearest
real row over that to the second nearest, and compare the low tail with the same figure for real rows, each
left out in turn.
"""

from collections.abc import Callable, Mapping

import numpy as np
from pandas import factorize

from dre.features.tallies import Repeats
from dre.models.arrays import Flags, Floats, Ints, at_most, block_slices, generator
from dre.models.rows import Pooled, Rows
from dre.record import Z_95, Interval, Record
from dre.rule_of_five import MIN_COUNT, is_safe, rounded
from dre.settings import Settings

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


def copy_queries(sample: Pooled, settings: Settings) -> Ints:
    """The real, then the synthetic rows whose nearest real rows are sought."""
    rng = generator(settings.seed, "copying")
    return np.concatenate([at_most(side, settings.copy_rows, rng) for side in sample.sides])


def copying_in_memory(pooled: Pooled, repeats: Mapping[str, Repeats], settings: Settings) -> Copying:
    queries, real = copy_queries(pooled, settings), pooled.rows[: pooled.n_real]

    def nearest(wanted: Flags) -> Floats:
        return two_nearest(pooled.rows[queries[wanted]], queries[wanted], real)

    return copying(pooled, pooled.rows.hashes(), queries, nearest, repeats, settings)


def copying(
    pooled: Pooled,
    hashes: Ints,
    queries: Ints,
    nearest: Callable[[Flags], Floats],
    repeats: Mapping[str, Repeats],
    settings: Settings,
) -> Copying:
    """`nearest` gives `two_nearest` of some of the queries, among all real rows."""
    identities = factorize(hashes)[0]
    in_real = np.bincount(identities[: pooled.n_real], minlength=identities.max() + 1)
    twins = in_real[identities] - pooled.is_real  # other real rows that are identical to each row
    ratios, scales = _distance_ratios(twins[queries], nearest)
    # A copy of a row that the real table repeats cannot be seen.
    visible = float(np.mean(twins[: pooled.n_real] == 0))
    estimate = _estimate_share(ratios, scales, int(np.sum(queries < pooled.n_real)), visible)
    repeated = [found for name, counts in repeats.items() if (found := _repeated_values(name, counts, settings))]
    flagged = None if estimate is None else bool(estimate[1][0] > settings.max_copy_share)
    is_exact = twins[pooled.n_real :] > 0
    copied_rows = in_real[np.unique(identities[pooled.n_real :][is_exact])].sum()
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


def _distance_ratios(twins: Ints, nearest: Callable[[Flags], Floats]) -> tuple[Floats, Floats]:
    """Nearest over second nearest among all the other real rows (1 if both are 0), and the second nearest."""
    distances = np.zeros((2, len(twins)))
    distances[:, twins < 2] = nearest(twins < 2).T
    ratios = np.divide(distances[0], distances[1], out=np.ones(len(twins)), where=distances[1] > 0)
    return np.where(twins == 1, 0, ratios), distances[1]


def two_nearest(queries: Rows, places: Ints, real: Rows) -> Floats:
    """Distances (queries, 2) to the nearest real rows, each query's own place among them aside."""
    nearest = np.empty((len(queries), 2))
    for block in block_slices(len(queries), 8 * real.width, QUERY_BYTES):
        nearest[block] = _search(queries[block].points("standard"), places[block], real)
    return nearest


def _search(points: Floats, places: Ints, real: Rows) -> Floats:
    """A float32 search a block at a time names candidates, whose distances are then taken exactly."""
    extended = np.hstack([-2 * points, np.ones((len(points), 1))]).astype(np.float32)
    best = np.full((len(points), CANDIDATES), np.inf, np.float32)
    found = np.zeros((len(points), CANDIDATES), np.int64)
    for start in range(0, len(real), SEARCH_BLOCK):
        others = real[start : start + SEARCH_BLOCK].points("standard")
        others = np.hstack([others, (others**2).sum(axis=1, keepdims=True)]).astype(np.float32)
        for block in block_slices(len(points), 16 * len(others)):
            distances = extended[block] @ others.T  # less each query's own squared length
            own = np.flatnonzero((places[block] >= start) & (places[block] < start + len(others)))
            distances[own, places[block][own] - start] = np.inf
            _keep_nearest(distances, start, best[block], found[block])
    exact = np.column_stack([np.linalg.norm(points - real[column].points("standard"), axis=1) for column in found.T])
    return np.sort(np.where(np.isinf(best), np.inf, exact), axis=1)[:, :2]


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
