import numpy as np
import pandas as pd
import pytest

import dre
from dre import simulate


def test_fresh_real_rows_pass_with_nothing_to_report(passing_report):
    assert passing_report.verdict.status == "pass"
    assert passing_report.utility.interval[0] < 1
    assert not (passing_report.regions or passing_report.pairs or passing_report.findings)
    assert not passing_report.repair.recommended


def test_the_holdout_is_scored_beside_the_release(failing_report, passing_report):
    assert failing_report.verdict.status == "fail"
    assert failing_report.holdout.utility == passing_report.utility


def test_a_table_too_small_to_show_a_fault_does_not_pass(real, fresh):
    verdict = dre.evaluate(real, fresh[:150]).verdict
    assert verdict.status == "inconclusive"
    assert "150" in verdict.reasons[-1]


def test_a_tiny_p_value_alone_is_no_failure(rng):
    report = dre.evaluate(rng.normal(0.08, 1, 30_000), rng.normal(0, 1, 30_000))
    assert report.test.p_value < 0.005
    assert report.verdict.status == "pass"


def test_thresholds_are_settings(real, fresh):
    assert dre.evaluate(real[:400], fresh[:400], min_rows=300, min_score=0.9).verdict.status == "pass"


def test_shuffled_categorical_columns_fail_and_copying_is_not_guessed(rng):
    first = rng.integers(3, size=3_000)
    table = pd.DataFrame({"a": first, "b": (first + (rng.random(3_000) < 0.2)) % 3}).map("xyz".__getitem__)
    report = dre.evaluate(table, table.assign(b=rng.permutation(table["b"].to_numpy())))
    assert report.verdict.status == "fail"
    assert report.copying.share is None
    assert "repeat" in report.copying.reason


def test_a_copy_scores_perfectly_and_fails(real):
    report = dre.evaluate(real, real.sample(frac=1, random_state=0))
    assert report.utility.score == pytest.approx(1)
    assert report.copying.share > 0.99
    assert report.verdict.status == "fail"
    assert "Copying" in report.verdict.reasons[0]
    assert report.provenance.synthetic.sha256 is None


@pytest.mark.parametrize("noise", [0, 100])
def test_the_share_of_copies_is_estimated(real, fresh, rng, noise):
    copies = real[:300].assign(income=real["income"][:300] + rng.normal(0, 1, 300).round(1) * noise)
    copying = dre.evaluate(real, pd.concat([fresh[300:], copies])).copying
    assert copying.share == pytest.approx(0.1, abs=0.02)
    assert copying.flagged


def test_a_release_that_keeps_to_crowded_regions_is_no_copy(rng):
    def draw(rows, crowded):
        return rng.normal(size=(rows, 6)) * np.where(rng.random((rows, 1)) < crowded, [1, 0, 0, 0, 0, 0], 1)

    assert dre.evaluate(draw(3_000, 0.3), draw(3_000, 0.9), models="trees").copying.flagged is False


def test_copies_do_not_hide_faults(real, fresh, flawed):
    with_fresh, with_copies = (
        dre.evaluate(real, pd.concat([flawed[:1_500], other[:1_500]])).divergences.jensen_shannon
        for other in (fresh, real)
    )
    assert with_copies > 0.8 * with_fresh > 0.01


@pytest.mark.parametrize("is_leaked", [True, False])
def test_real_names_in_a_column_that_the_score_leaves_out_are_found(real, fresh, rng, is_leaked):
    names = ["".join(letters) for letters in rng.choice(list("abcdefgh "), (1_000, 14))]
    release = fresh[:500].assign(name=names[:500] if is_leaked else names[500:], id=range(500))
    report = dre.evaluate(real[:500].assign(name=names[:500], id=range(500)), release)
    assert [found.column for found in report.copying.repeated_values] == ["name"] * is_leaked
    assert (report.verdict.status == "fail") == is_leaked


def test_levels_that_a_small_sample_misses_by_chance_are_no_finding():
    for seed in range(10):
        real, synthetic = (simulate.census(rows, np.random.default_rng([seed, rows])) for rows in (600, 25))
        assert not dre.evaluate(real, synthetic, models="trees", permutations=19).findings


@pytest.mark.parametrize(("release", "status"), [("holdout", "pass"), ("releases/tvae", "fail")])
def test_adult(public_data, release, status):
    report = dre.evaluate(public_data / "adult/real.csv.gz", public_data / f"adult/{release}.csv.gz")
    assert report.verdict.status == status
    assert report.copying.flagged is False
    assert report.utility.score > 0.998 if status == "pass" else report.utility.score < 0.46
