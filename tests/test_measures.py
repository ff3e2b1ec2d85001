import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, norm
from sklearn.metrics import roc_auc_score

import dre
from tests.helpers import results


@pytest.mark.parametrize("sizes", [(12_000, 12_000), (6_000, 30_000)])
def test_divergences_of_two_gaussians_match_the_closed_form(rng, sizes):
    shift, grid = 0.8, np.linspace(-9, 10, 10_001)
    report = dre.evaluate(rng.normal(shift, 1, sizes[0]), rng.normal(0, 1, sizes[1]))
    score = np.trapezoid(norm.pdf(grid) * np.log2(1 + np.exp(shift * grid - shift**2 / 2)), grid)
    found = report.divergences
    assert report.utility.interval[0] < score < report.utility.interval[1]
    assert found.jensen_shannon == pytest.approx(1 - score, rel=0.1)
    assert found.total_variation == pytest.approx(2 * norm.cdf(shift / 2) - 1, rel=0.06)
    assert found.hellinger == pytest.approx(np.sqrt(1 - np.exp(-(shift**2) / 8)), rel=0.06)
    assert found.kl == pytest.approx(shift**2 / 2, rel=0.1)
    assert found.pearson == pytest.approx(np.expm1(shift**2) / 2, rel=0.2)
    assert report.propensity.auc == pytest.approx(norm.cdf(shift / np.sqrt(2)), abs=0.012)
    assert report.propensity.percent_correct == pytest.approx(100 * norm.cdf(shift / 2), abs=1.2)
    assert report.propensity.nearest_neighbour_kl == pytest.approx(shift**2 / 2, rel=0.3)


def test_propensity_measures_match_their_definitions(real, flawed):
    report = dre.evaluate(real[:500], flawed[:1_500])
    propensities = 1_500 / (1_500 + 500 * np.exp(report.log_ratios))
    assert report.propensity.pmse == pytest.approx(np.mean((propensities - 0.75) ** 2))
    assert report.propensity.specks == pytest.approx(ks_2samp(propensities[:500], propensities[500:]).statistic)
    # Ratios that agree to a thousandth are summed as one group, and so count as ties.
    assert report.propensity.auc == pytest.approx(roc_auc_score(np.arange(2_000) >= 500, propensities), abs=2e-5)
    assert report.propensity.pmse_ratio > 3


def test_the_same_seed_gives_the_same_report_and_another_seed_another(real, flawed):
    first, second, other = (dre.evaluate(real[:500], flawed[:500], seed=seed) for seed in (1, 1, 2))
    assert results(first) == results(second) != results(other)
    np.testing.assert_array_equal(first.weights, second.weights)


def test_swapping_the_sides_keeps_the_score(real, flawed, failing_report):
    assert dre.evaluate(flawed, real).utility.score == pytest.approx(failing_report.utility.score, abs=0.015)


def test_the_test_alone_is_the_reports(real, fresh, passing_report):
    assert dre.two_sample_test(real, fresh) == passing_report.test


@pytest.mark.parametrize("sizes", [(20, 20), (25, 250)])
def test_p_values_are_valid_on_small_mixed_tables(real, sizes):
    def p_value(seed):
        rows = real[["age", "region", "income"]].sample(sum(sizes), random_state=seed)
        return dre.two_sample_test(rows[: sizes[0]], rows[sizes[0] :], seed=seed, permutations=99).p_value

    p_values = np.array([p_value(seed) for seed in range(150)])
    assert np.mean(p_values <= 0.1) < 0.16
    assert 0.38 < np.mean(p_values <= 0.5) < 0.6


def test_the_test_finds_a_change_of_shape_with_equal_mean_and_variance(rng):
    assert dre.two_sample_test(rng.laplace(0, 1, 1_500), rng.normal(0, np.sqrt(2), 1_500)).p_value < 0.005


def test_survey_weights_make_a_biased_sample_stand_for_its_population(real, fresh, rng):
    population = pd.concat([real, fresh], ignore_index=True)
    population["hours"] = population["hours"].mask(population["age"] > 60)
    chance = np.where(population["age"][:4_000] > 45, 1.0, 0.4)
    survey = population[:4_000].assign(w=1 / chance)[rng.random(4_000) < chance]
    weighted = dre.evaluate(survey, population[4_000:], weight="w")
    unweighted = dre.evaluate(survey.drop(columns="w"), population[4_000:])
    assert weighted.utility.score > 0.997 > 0.98 > unweighted.utility.score
    assert weighted.test.p_value > 0.05 > 0.005 > unweighted.test.p_value
    assert not weighted.regions
    assert not weighted.findings


@pytest.mark.parametrize("as_folder", [True, False])
def test_copies_of_a_release_are_scored_one_by_one(real, fresh, flawed, tmp_path, as_folder):
    copies = [fresh[:900], flawed[:900], fresh[900:1_800]]
    for number, copy in enumerate(copies):
        copy.to_csv(tmp_path / f"copy{number}.csv", index=False)
    stacked = pd.concat(copy.assign(m=number) for number, copy in enumerate(copies))
    report = dre.evaluate(real[:900], tmp_path) if as_folder else dre.evaluate(real[:900], stacked, copies="m")
    good, bad, other = (each.score for each in report.copies.scores)
    assert bad < 0.93 < 0.99 < min(good, other)
    assert report.copies.standard_deviation == pytest.approx(np.std([good, bad, other], ddof=1))
    assert any("copy 2" in reason for reason in report.verdict.reasons)
    assert len(report.weights) == 2_700
