"""Each fast path against a slow and obvious twin."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from dre.checks.disclosure import rarity, search
from dre.checks.disclosure.records import RecordReader
from dre.checks.fidelity.divergences import divergences, score
from dre.checks.fidelity.propensity import propensity
from dre.checks.fidelity.ratios import Ratios, ratio_sums
from dre.columns.cells import Cells
from dre.features.scales import Scale
from dre.models.folds import FoldFinder
from dre.models.rows import Rows
from dre.models.samples import Pooled
from tests.helpers import encode


def mixed_records(rng, n_rows, n_numbers, n_levels, decimals, units):
    """The records, and their cells as one array in which a gap is infinite."""
    numbers = rng.normal(size=(n_rows, n_numbers)).round(decimals)
    numbers[rng.random(numbers.shape) < 0.05] = np.nan
    labels, vocabulary = rng.integers(n_levels, size=(n_rows, 2)), pa.array(map(str, range(n_levels)))
    columns = [
        *map(Cells.of_numbers, numbers.T),
        *(Cells(np.full(n_rows, np.nan), each, vocabulary) for each in labels.T),
    ]
    cells = {str(place): each for place, each in enumerate(columns)}
    scale = Scale.fit([Cells.of_numbers(np.array([-1.0, 1.0, -1.0, 1.0]) * 1.000001)])
    reader = RecordReader(tuple(cells), dict.fromkeys(list(cells)[:n_numbers], scale), frozenset())
    return reader.read(cells.get, np.arange(n_rows), units), np.hstack([np.nan_to_num(numbers, nan=np.inf), labels])


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    n_real=st.sampled_from([1, 2, 3, 40, 300]),
    n_numbers=st.integers(0, 6),
    n_levels=st.sampled_from([1, 3, 60]),
    decimals=st.sampled_from([0, 3]),
    block=st.sampled_from([7, 64, 2_048]),
    n_batches=st.integers(1, 3),
    n_units=st.sampled_from([2, 30, 10**12]),
)
def test_the_search_for_matches_finds_what_brute_force_does(
    seed, n_real, n_numbers, n_levels, decimals, block, n_batches, n_units
):
    rng = np.random.default_rng(seed)
    units = rng.integers(n_units, size=n_real + 25, dtype=np.uint64)
    table, cells = mixed_records(rng, n_real + 25, n_numbers, n_levels, decimals, units)
    # The queries are real rows, copies of real rows, and fresh rows.
    chosen = np.concatenate([own := rng.integers(n_real, size=25), own, n_real + np.arange(25)])
    rarities = rng.integers(1_500, size=(75, n_numbers + 2)).astype(np.float32) / rarity.STEPS_A_NAT
    queries = search.Queries(table[chosen], rarities, np.arange(75) < 25)
    sought, real = cells[chosen][:, None], cells[None, :n_real]
    numbers = [np.nan_to_num(each[..., :n_numbers], posinf=0) for each in (sought, real)]
    squares = ((numbers[0] - numbers[1]) ** 2).sum(axis=2) + (np.isinf(sought) != np.isinf(real)).sum(axis=2)
    expected = {
        "distance": -np.sqrt(squares + 2 * (sought != real)[..., n_numbers:].sum(axis=2)),
        "rare cells": ((sought == real) * queries.rarities[:, None]).sum(axis=2),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "PILOT_ROWS", block)
        patch.setattr(search, "BLOCK_PAIRS", 512)
        patch.setattr(search, "CHUNK_BYTES", 500 * block)
        sampled, *batches = filter(len, np.array_split(np.arange(n_real), n_batches))
        finder, in_sample = search.Finder.started(queries, table[sampled], n_real, 2, "cpu")
        found = [in_sample, *(finder.search(table[rows], "cpu") for rows in batches)]
    for measure, scores in expected.items():
        scores[:25][units[own, None] == units[:n_real]] = -np.inf
        by_unit = np.transpose([scores[:, units[:n_real] == unit].max(axis=1) for unit in set(units[:n_real])])
        best = -np.sort(-np.hstack([by_unit, np.full((75, 2), -np.inf)]), axis=1)[:, :2]
        matches = search.Matches.merged([each[measure] for each in found])
        np.testing.assert_allclose(matches.scores, best, atol=1e-4)
        has_match = np.isfinite(best[:, 0])
        np.testing.assert_allclose(scores[np.arange(75), matches.rows[:, 0]][has_match], best[has_match, 0], atol=1e-4)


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
    numbers = rng.normal(size=(600, 1))
    sample = Pooled(
        Rows.of_numbers(numbers, numbers), 300, np.append(weights[0][:300], weights[1][:300]), np.arange(600)
    )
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
