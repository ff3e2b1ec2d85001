"""Exact and near copies, against what chance gives, with no holdout.

A copy lies much nearer to one real row than to the next. So take each synthetic row's distance to the nearest
real row over that to the second nearest, and compare the low tail with the same figure for real rows, each
left out in turn.
"""

from collections.abc import Mapping

import numpy as np

from dre.checks.disclosure.neighbours import two_nearest
from dre.checks.summary import Summary
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.features.counters import SampledKeys
from dre.models.arrays import Flags, Floats, Ints, at_most, generator
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.models.sums import Sums
from dre.record import Z_95, Interval, Record
from dre.rule_of_five import MIN_COUNT, is_safe, rounded
from dre.settings import Settings

TAILS = (0.002, 0.01, 0.03, 0.1, 0.2, 0.35)  # Each of these shares of the real rows in turn counts as close by chance.
Z_TAILS = 2.64  # This gives 95%, with the choice among the tails allowed for.
MIN_CONTRAST = 0.2  # A copy must be this much likelier than a fresh row to count as close.
MAX_STRATA = 10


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
    """Sampled synthetic rows identical to any real one; null when that rests on fewer than five real rows."""
    exact_share_by_chance: float | None
    """Sampled real rows identical to any other real one; null likewise."""
    repeated_values: list[RepeatedValues]


def copy_queries(sample: Sample, settings: Settings) -> tuple[Ints, Flags]:
    """The real and then the synthetic rows that are tested, and which of them need a search for their neighbours.

    A row with two identical real rows in the sample needs none, since both its distances are 0.
    """
    rng, (distinct, identities) = generator(settings.seed, "copying"), sample.identities
    queries = np.concatenate([at_most(side, settings.copy_rows, rng) for side in sample.sides])
    in_sample = np.bincount(identities[: sample.n_real], minlength=len(distinct))
    return queries, in_sample[identities[queries]] - (queries < sample.n_real) < 2


def nearest_among(comparison: Comparison, real_rows: Rows | None = None) -> Floats:
    """Each sought query's two nearest rows among the given real rows, or by default among the sampled ones."""
    sample, (queries, is_sought) = comparison.sample, copy_queries(comparison.sample, comparison.settings)
    sought = queries[is_sought]
    if real_rows is None:
        own_rows = np.where(sought < sample.n_real, sought, -1)
        return two_nearest(sample.rows[sought], own_rows, sample.rows[: sample.n_real])
    return two_nearest(sample.rows[sought], np.full(len(sought), -1), real_rows)


def count_matches(comparison: Comparison, side: int, cells: RawTable, rows: Rows) -> dict[str, Sums]:
    """How many of these real rows are identical to each sampled row, and how many hold each sampled key or text."""
    if side or comparison.descriptions is None:
        return {}
    distinct, hashes = comparison.sample.identities[0], rows.hashes()
    positions = np.searchsorted(distinct, hashes).clip(max=len(distinct) - 1)
    keys = {f"key {name}": sampled.counter.count(cells, 0) for name, sampled in comparison.descriptions.keys.items()}
    return {"identical rows": Sums.of(positions[distinct[positions] == hashes]), **keys}


def copying(comparison: Comparison, keys: Mapping[str, SampledKeys], summary: Summary) -> Copying:
    """Judge the sampled rows against all real rows, which `summary` has counted and searched."""
    sample, settings, (distinct, identities) = comparison.sample, comparison.settings, comparison.sample.identities
    queries, is_sought = copy_queries(sample, settings)
    in_real = summary.counts["identical rows", 0].counts(len(distinct))
    twins = in_real[identities] - sample.is_real  # Each row has this many other real rows that are identical to it.
    distances = np.zeros((len(queries), 2))
    distances[is_sought] = summary.nearest
    ratios, scales = _distance_ratios(twins[queries], distances)
    # A copy of a row that the real table repeats cannot be seen.
    visible = float(np.mean(twins[: sample.n_real] == 0))
    estimate = _estimate_share(ratios, scales, int(np.sum(queries < sample.n_real)), visible)
    repeated = [
        found
        for name, sampled in keys.items()
        if (found := _repeated_values(name, sampled, summary.counts[f"key {name}", 0], settings))
    ]
    flagged = None if estimate is None else bool(estimate[1][0] > settings.max_copy_share)
    is_exact = twins[sample.n_real :] > 0
    copied_rows = in_real[np.unique(identities[sample.n_real :][is_exact])].sum()
    return Copying(
        share=estimate and estimate[0],
        interval=estimate and estimate[1],
        flagged=any(found.flagged for found in repeated) or flagged,
        reason=None if estimate else "Real rows repeat so often that a copy cannot be told from chance.",
        exact_share=rounded(is_exact.mean()) if is_safe(float(copied_rows), comparison.n_rows[0]) else None,
        exact_share_by_chance=rounded(1 - visible) if is_safe(round(visible * sample.n_real), sample.n_real) else None,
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


def _distance_ratios(twins: Ints, distances: Floats) -> tuple[Floats, Floats]:
    """Nearest over second nearest among all the other real rows (1 if both are 0), and the second nearest."""
    nearest, second = np.where(twins[:, None] < 2, distances, 0).T
    ratios = np.divide(nearest, second, out=np.ones(len(twins)), where=second > 0)
    return np.where(twins == 1, 0, ratios), second


def _repeated_values(name: str, sampled: SampledKeys, counted: Sums, settings: Settings) -> RepeatedValues | None:
    """Compare how often the release holds a real value with how often a real row holds another real row's."""
    (real, synthetic), in_all_real = sampled.in_samples, counted.counts(len(sampled.counter))
    if np.count_nonzero(synthetic[in_all_real > 0]) < MIN_COUNT:
        return None
    n_real, n_synthetic = int(real.sum()), int(synthetic.sum())
    chance = float(real[in_all_real > 1].sum() / max(n_real, 1))
    seen = float(synthetic[in_all_real > 0].sum() / n_synthetic)
    variance = _variance(seen, n_synthetic) + 2 * _variance(chance, n_real)
    if (lower := seen - chance - Z_95 * np.sqrt(variance)) <= 0:
        return None
    return RepeatedValues(column=name, share=rounded(seen - chance, 2), flagged=bool(lower > settings.max_copy_share))
