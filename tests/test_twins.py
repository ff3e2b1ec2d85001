"""Each fast path against a slow and obvious twin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from dre.checks.disclosure import neighbours
from dre.checks.fidelity.divergences import divergences, score
from dre.checks.fidelity.propensity import propensity
from dre.checks.fidelity.ratios import Ratios, ratio_sums
from dre.models.folds import FoldFinder
from dre.models.rows import Rows
from dre.models.samples import Pooled
from tests.helpers import encode


def mixed_rows(rng, n_rows, n_numbers, n_levels, decimals):
    numbers = rng.normal(size=(n_rows, n_numbers)).round(decimals).astype(np.float32)
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    return Rows(
        numbers, numbers, rng.integers(n_levels, size=(n_rows, 2)), (n_levels,) * 2, (n_levels,) * 2, numbers[:, :0]
    )


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    n_real=st.sampled_from([1, 2, 3, 40, 300]),
    n_numbers=st.integers(0, 6),
    n_levels=st.sampled_from([1, 3, 60]),
    decimals=st.sampled_from([0, 3]),
    block=st.sampled_from([7, 64, 2_048]),
    n_batches=st.integers(1, 3),
)
def test_the_neighbour_search_finds_what_brute_force_does(
    seed, n_real, n_numbers, n_levels, decimals, block, n_batches
):
    rng = np.random.default_rng(seed)
    real, others = (mixed_rows(rng, size, n_numbers, n_levels, decimals) for size in (n_real, 25))
    own = rng.integers(n_real, size=25)
    # The queries are real rows, copies of real rows, and fresh rows.
    queries, own = real[own].followed_by(real[own]).followed_by(others), np.append(own, np.full(50, -1))
    distances = cdist(queries.points("standard"), real.points("standard"))
    distances[np.arange(25), own[:25]] = np.inf
    expected = np.sort(np.hstack([distances, np.full((75, 2), np.inf)]), axis=1)[:, :2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "SEARCH_BLOCK", block)
        patch.setattr(neighbours, "QUERY_BYTES", 2_000)
        batches = [rows for rows in np.array_split(np.arange(n_real), n_batches) if len(rows)]
        found = [neighbours.two_nearest(queries, own - rows[0], real[rows]) for rows in batches]
    np.testing.assert_allclose(neighbours.nearest_of_all(found), expected, atol=1e-4)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_copy_of_a_sampled_row_gets_its_fold_whatever_is_scored_with_it(rng, is_sparse):
    tables = rng.normal(size=(2, 1_500, 120)) * (rng.random((2, 1_500, 120)) < (0.015 if is_sparse else 1))
    sample = encode(*tables).sample
    finder, positions = FoldFinder(sample, seed=0), sample.identities[1]
    folds, is_alone = finder.folds_of(sample.rows), np.bincount(positions)[positions] == 1
    assert is_alone.sum() > 2_000
    np.testing.assert_array_equal(folds[is_alone], sample.folds[is_alone])
    np.testing.assert_array_equal(finder.folds_of(sample.rows[::7]), folds[::7])


@settings(max_examples=20)
@given(seed=st.integers(0, 999), shift=st.sampled_from([0.01, 0.3, 2.5]), is_weighted=st.booleans())
def test_the_measures_of_merged_sums_are_those_of_the_rows(seed, shift, is_weighted):
    rng, sizes = np.random.default_rng(seed), (3_000, 2_000)
    real, synthetic = (shift * rng.normal(mean, 1, n) - shift**2 / 2 for mean, n in zip((shift, 0), sizes, strict=True))
    weights = [rng.exponential(size=size) if is_weighted else np.ones(size) for size in sizes]
    sample = Pooled(mixed_rows(rng, 600, 1, 1, 3), 300, np.append(weights[0][:300], weights[1][:300]), np.arange(600))
    unsampled = [
        [ratio_sums(logs[part], own[part]) for part in (slice(300, 1_000), slice(1_000, None))]
        for logs, own in zip((real, synthetic), weights, strict=True)
    ]
    ratios = Ratios.of(sample, np.append(real[:300], synthetic[:300]), unsampled)

    losses = np.log2(1 + np.exp(-real)), np.log2(1 + np.exp(synthetic))
    means = [np.average(each, weights=own) for each, own in zip(losses, weights, strict=True)]
    variance = sum(
        np.sum((own / own.sum() / 2 * (each - mean)) ** 2)
        for each, own, mean in zip(losses, weights, means, strict=True)
    )
    effective = min(own.sum() ** 2 / (own @ own) for own in weights)
    estimate, found = min(1, np.mean(means)), score(ratios)
    assert found.score == pytest.approx(estimate, abs=1e-7)
    assert found.interval[0] == pytest.approx(estimate - 1.959964 * np.sqrt(2 * variance) - 1.5 / effective, abs=1e-6)
    apart = np.average(real > 0, weights=weights[0]) - np.average(synthetic > 0, weights=weights[1])
    assert divergences(ratios).total_variation == pytest.approx(max(apart, 0), abs=1e-9)
    usual = propensity(sample, ratios, 1, rng)
    labels, logs = np.repeat([1, 0], sizes), np.append(real, synthetic)
    assert usual.auc == pytest.approx(roc_auc_score(labels, logs, sample_weight=np.concatenate(weights)), abs=1e-4)
    if not is_weighted:
        assert usual.specks == pytest.approx(ks_2samp(real, synthetic).statistic, abs=2e-3)
        assert usual.pmse == pytest.approx(np.mean((1 / (1 + 1.5 * np.exp(logs)) - 0.4) ** 2), rel=1e-5)
