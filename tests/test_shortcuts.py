"""What large tables skip costs no finding, and makes up none."""

import gc
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dre
from dre import evaluation, simulate
from dre.checks.disclosure.rarity import Rarity
from dre.checks.disclosure.records import Records
from dre.checks.disclosure.search import Finder, Matches
from dre.features.encoder import Encoder
from dre.models import folds, screening
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.models.trees import SHAPES, Trees
from dre.stages import encode, prepare_encoder
from tests.helpers import disclosure_of, disclosure_report, read_table

N_ROWS, N_COPIES = 20_000, 1_500


def records(cells, n_numbers):
    """The first columns hold numbers, and the others labels."""
    places = np.arange(cells.shape[1])
    hashes = pd.util.hash_array((cells + 1_000.0 * places).ravel()).reshape(cells.shape)
    values, rows = (hashes << 1).astype(np.uint32) | (places >= n_numbers), np.arange(len(cells))
    return Records(values, cells[:, :n_numbers].astype(np.float32), hashes.sum(axis=1), rows, rows.astype(np.uint64))


def people(rng, n_rows):
    """No cell is rare enough to be looked up, so only the trees can find a copy."""
    return np.hstack([rng.normal(size=(n_rows, 10)).round(1), rng.integers(4, size=(n_rows, 10))])


EDITS = {
    "two cells changed": lambda rows, rng: np.where(
        rng.random(rows.shape).argsort(axis=1) < 2, people(rng, len(rows)), rows
    ),
    "noise": lambda rows, rng: rows + 0.15 * rng.normal(size=rows.shape) * (np.arange(20) < 10),
    "a column shifted": lambda rows, rng: rows + 2.0 * (np.arange(20) == 3),
    "a label invented": lambda rows, rng: np.where(np.arange(20) == 15, 9, rows),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_forest_finds_the_source_of_an_edited_copy(rng, edit):
    table = records(cells := people(rng, N_ROWS), 10)
    queries = Rarity.of(table).queries(records(EDITS[edit](cells[:N_COPIES], rng), 10), np.zeros(N_COPIES, bool))
    finder, matches = Finder.started(queries, table, N_ROWS, 2, "cpu")
    assert len(finder.forest.members[0]) > 40
    assert np.any([each.rows[:, 0] == np.arange(N_COPIES) for each in matches.values()], axis=0).mean() > 0.99


def test_matches_do_not_depend_on_how_the_rows_outside_the_sample_are_batched(rng):
    table = records(people(rng, N_ROWS), 10)
    queries = Rarity.of(table).queries(table[:N_COPIES], np.ones(N_COPIES, bool))
    finder, in_sample = Finder.started(queries, table[:4_000], N_ROWS, 2, "cpu")
    whole, in_parts = (
        [
            in_sample,
            *(finder.search(table[rows], "cpu") for rows in np.array_split(rng.permutation(16_000) + 4_000, count)),
        ]
        for count in (1, 5)
    )
    for measure in in_sample:
        one, other = (Matches.merged([each[measure] for each in found]) for found in (whole, in_parts))
        np.testing.assert_allclose(one.scores, other.scores, rtol=1e-6)
        assert (one.rows >= 4_000).mean() > 0.6
        assert (one.rows != np.arange(N_COPIES)[:, None]).all()


@pytest.mark.parametrize("levels", [1, 3])
def test_every_query_has_matches_in_a_table_of_repeated_rows_or_of_other_rows(rng, levels):
    table = records(rng.integers(levels, size=(N_ROWS, 2)).astype(float), 0)
    sought = records(rng.integers(levels + 1, size=(N_COPIES, 2)).astype(float), 0)
    nearest = Rarity.of(table).queries(sought, np.zeros(N_COPIES, bool)).search(table, 2)["distance"].scores
    assert np.isfinite(nearest).all()
    assert (nearest[np.isin(sought.hashes, table.hashes)] == 0).all()


@pytest.mark.parametrize(("share", "status"), [(0, "pass"), (0.03, "fail")])
def test_the_share_of_copies_is_right_where_not_all_pairs_are_compared(rng, share, status):
    real, release = (people(rng, 8_000) for _ in range(2))
    release[: int(share * 8_000)] = EDITS["two cells changed"](real[: int(share * 8_000)], rng)
    report = disclosure_report(real, release)
    assert disclosure_of(report).status == status
    assert report.copying.share == pytest.approx(share, abs=0.005)


def wide_sample(rng, n_rows=1_000, n_columns=120):
    ranks = (rng.random((2 * n_rows, n_columns)) - 0.5) * np.sqrt(12)
    codes = rng.integers(3, size=(2 * n_rows, 5), dtype=np.int32)
    rows = Rows.side_by_side([Rows.of_numbers(ranks, ranks), Rows.of_codes(codes, (3,) * 5, (3,) * 5)])
    return Sample(rows, n_rows, np.ones(2 * n_rows), np.arange(2 * n_rows), rng.integers(5, size=2 * n_rows), 5)


def test_the_screen_keeps_the_features_that_differ_and_few_others(rng, monkeypatch):
    monkeypatch.setattr(screening, "MIN_CELLS", 0)
    sample = wide_sample(rng)
    sample.rows.ranks[:1_000, 7] = (sample.rows.ranks[:1_000, 7] + 0.4).clip(max=1.7)
    sample.rows.ranks[:60, 50] = 0.5
    sample.rows.codes[:300, 2] = 0
    kept = screening.screened_features(replace(sample, rows=replace(sample.rows, suspects=((1, 99),))), sample.folds, 5)
    assert kept[:, [7, 50, 122, 1, 99]].all()
    assert kept.sum(axis=1).max() < 40


def test_a_folds_trees_use_no_feature_that_its_own_rows_brought_in(rng, monkeypatch):
    monkeypatch.setattr(screening, "MIN_CELLS", 0)
    sample = wide_sample(rng)
    before = screening.screened_features(sample, sample.folds, 5)
    sample.rows.ranks[np.ix_((sample.folds == 0) & sample.is_real, np.arange(60))] = 1
    after = screening.screened_features(sample, sample.folds, 5)
    np.testing.assert_array_equal(after[0], before[0])
    assert after[1:, :60].all()
    splits = Trees("trees", dre.Settings()).train(sample, SHAPES[1]).boosters[0].feature_importance()
    assert splits[after[0]].any()
    assert not splits[~after[0]].any()


def test_twins_are_found_among_projected_rows(rng, monkeypatch):
    monkeypatch.setattr(folds, "PROJECTED_CELLS", 0)
    numbers = np.tile(rng.normal(size=(1_000, 80)), (2, 1)) + 0.02 * rng.normal(size=(2_000, 80))
    twins = folds.find_twins(Rows.of_numbers(numbers, numbers), rng)
    assert np.mean(twins[:1_000] == np.arange(1_000, 2_000)) > 0.98


def test_the_real_table_keeps_no_column_for_a_release_that_is_done_with(real, fresh):
    encoder = prepare_encoder(read_table(real[:200]), settings := dre.Settings(), True)
    comparison = encode(encoder, read_table(fresh[:200], "synthetic"), "synthetic", settings, True)
    assert len(encoder.real.table.readings) == real.shape[1]
    assert not pickle.loads(pickle.dumps(encoder)).real.table.readings
    del comparison
    gc.collect()
    # The encoder's own readings of text serve every release.
    assert {recipe.stored_name for recipe in encoder.real.table.readings} == {"education", "region", "sex"}


def test_compared_releases_share_the_holdouts_work_and_keep_their_own_reports(rng):
    real, holdout, good = (simulate.census(500, rng) for _ in range(3))
    releases, encoded = {"good": good, "flawed": simulate.flawed_release(500, rng)}, []
    settings = dre.Settings(models="tables", permutations=19)
    with pytest.MonkeyPatch.context() as patch:
        compare = Encoder.compare
        patch.setattr(Encoder, "compare", lambda *arguments: encoded.append(1) or compare(*arguments))
        ranking = evaluation.ranked(real, releases, holdout, settings, None)
    assert len(encoded) == 3
    alone = dre.evaluate(real, releases["flawed"], holdout=holdout, settings=settings)
    assert ranking.reports["flawed"].model_dump(exclude={"provenance"}) == alone.model_dump(exclude={"provenance"})
