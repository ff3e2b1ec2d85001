import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import dre
from dre.checks.purposes.regression import RIDGE, Regression, interval_overlap
from tests.helpers import column


def test_blame_falls_on_the_planted_faults_and_tells_their_kinds_apart(failing_report):
    blamed = sorted(failing_report.columns, key=lambda each: -each.blame)
    assert blamed[0].name == "hours"
    assert sum(each.blame for each in blamed) == pytest.approx(1)
    assert blamed[0].relations > 10 * blamed[0].own
    assert column(failing_report, "region").own > 0.6 * column(failing_report, "region").blame > 0.03
    assert column(failing_report, "sex").blame < 0.01
    assert set(failing_report.pairs[0].columns) == {"hours", "income"}


def test_a_dropped_subgroup_is_put_in_words(real, fresh):
    region = dre.evaluate(real, fresh[(fresh["age"] < 60) | (fresh["sex"] == "male")]).regions[0]
    assert sorted(region.columns) == ["age", "sex"]
    assert region.fault == "missing"
    assert "age is 60 or over" in region.description
    assert region.synthetic_share == 0
    assert region.real_share == pytest.approx(((real["age"] >= 60) & (real["sex"] == "female")).mean(), abs=0.02)


def test_a_relation_that_no_margin_shows_is_found(rng):
    real, synthetic = (pd.DataFrame(rng.normal(size=(2_500, 12))).add_prefix("x") for _ in range(2))
    report = dre.evaluate(real.assign(x7=0.8 * real["x2"] + 0.6 * real["x7"]), synthetic)
    assert sorted(report.regions[0].columns) == sorted(report.pairs[0].columns) == ["x2", "x7"]
    assert len(report.pairs) == 1


def test_unrounded_values_are_named_and_the_rest_is_scored(real, fresh, rng):
    report = dre.evaluate(real, fresh.assign(age=fresh["age"] + rng.uniform(-0.5, 0.5, len(fresh))))
    assert ("age", "unrounded") in [(each.column, each.fault) for each in report.findings]
    assert report.giveaway.columns == ["age"]
    assert report.utility.score < 0.5 < 0.98 < report.giveaway.score_without.score


def test_subgroups_are_scored_on_their_own(real, fresh):
    release = fresh.assign(age=fresh["age"] + 15 * (fresh["sex"] == "male"))
    groups = {each.label: each.utility.score for each in dre.evaluate(real, release, by="Sex").subgroups.groups}
    assert groups["male"] < 0.85 < 0.98 < groups["female"]


def test_weights_repair_a_biased_release(real, fresh, rng):
    release = fresh[rng.random(len(fresh)) < np.where(fresh["age"] > 45, 0.35, 1)]
    report = dre.evaluate(real, release)
    errors = [abs(np.average(release["age"], weights=each) - real["age"].mean()) for each in (None, report.weights)]
    assert report.repair.recommended
    assert errors[1] < errors[0] / 4
    assert report.weights.mean() == pytest.approx(1)
    assert report.repair.effective_rows == pytest.approx(len(release) / np.mean(report.weights**2))


def test_analyses_show_a_broken_relation(real, fresh, flawed):
    good, bad = (dre.evaluate(real, release, target="income").analysis for release in (fresh, flawed))
    assert good.overlap > 0.6
    assert min(bad.terms, key=lambda term: term.plain).term == "hours"
    assert bad.prediction.trained_on_synthetic < good.prediction.trained_on_synthetic - 0.1


def confidence_intervals(design, outcome, weights, is_binary):
    regression = Regression(design, outcome, weights, np.arange(len(outcome)), is_binary)
    return regression.intervals(regression.fit())


def test_regression_intervals_match_the_textbook(rng):
    design = np.column_stack([np.ones(40_000), rng.normal(size=40_000)])
    low, high = confidence_intervals(
        design, design @ [1, 2] + rng.normal(size=40_000), np.ones(40_000), is_binary=False
    )
    np.testing.assert_allclose(high - low, 2 * 1.96 / 200, rtol=0.03)
    np.testing.assert_allclose((high + low) / 2, [1, 2], atol=0.02)
    assert interval_overlap(np.array([[0.0], [2]]), np.array([[1.0], [5]])) == pytest.approx((1 / 2 + 1 / 4) / 2)


def test_a_weighted_logistic_interval_matches_that_of_a_weighted_share(rng):
    outcome = (rng.random(500) < 0.3).astype(float)
    weights = rng.lognormal(outcome)
    share = np.average(outcome, weights=weights)
    error = np.linalg.norm(weights * (outcome - share)) / weights.sum() / (share * (1 - share))
    limits = confidence_intervals(np.ones((500, 1)), outcome, weights, is_binary=True)
    np.testing.assert_allclose(limits[:, 0], logit(share) + np.array([-1.96, 1.96]) * error, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_logistic_fit_converges_when_a_term_separates_the_outcomes_and_another_is_absent(rng):
    design = np.column_stack([np.ones(3_000), rng.normal(size=3_000), np.zeros(3_000)])
    outcome = (design[:, 1] > 0).astype(float)
    limits = confidence_intervals(design, outcome, np.ones(3_000), is_binary=True)
    coefficients = limits.mean(axis=0)
    gradient = design.T @ (expit(design @ coefficients) - outcome) + RIDGE * coefficients
    np.testing.assert_allclose(gradient / 3_000, 0, atol=1e-8)
    np.testing.assert_allclose(interval_overlap(limits, limits), [1, 1, 0])


def test_candidates_are_ranked_with_ties_and_copying(real, fresh, flawed):
    standings = dre.compare(real[:1_000], {"bad": flawed[:1_000], "good": fresh[:1_000], "copy": real[:1_000]})
    by_name = {each.name: each for each in standings.itertuples()}
    assert standings["rank"].tolist() == [1, 1, 3]
    assert (by_name["good"].tied, by_name["bad"].tied) == (True, False)
    assert (by_name["copy"].copying_flagged, by_name["good"].copying_flagged) == (True, False)


def test_the_score_without_a_giveaway_still_shows_a_small_fault(real, fresh):
    release = fresh[fresh["region"] != "islands"].assign(hours=lambda rows: rows["hours"] + 0.25)
    lost = (real["region"] == "islands").mean()
    giveaway = dre.evaluate(real, release).giveaway
    assert giveaway.columns == ["hours"]
    assert giveaway.score_without.score == pytest.approx(1 - lost / 2, abs=0.01)
