"""The membership attack, and the measures that a disclosure board asks for."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import dre
from dre import simulate
from dre.checks.disclosure.attack import performance
from tests.helpers import disclosure_of, disclosure_report


@pytest.fixture
def tables(rng):
    """A real table, a fresh release and a holdout."""
    return [simulate.census(1_200, rng) for _ in range(3)]


def test_the_rate_and_its_interval_match_two_normal_distributions(rng):
    truth, is_member = norm.sf(norm.isf(0.01) - 1.5), np.arange(4_000) < 2_000
    results = [performance(np.argsort(np.argsort(rng.normal(1.5 * is_member))), is_member, rng) for _ in range(100)]
    assert np.mean([each.true_positive_rate for each in results]) == pytest.approx(truth, abs=0.01)
    assert np.mean([each.auc for each in results]) == pytest.approx(norm.cdf(1.5 / 2**0.5), abs=0.005)
    assert np.mean([each.interval[0] <= truth <= each.interval[1] for each in results]) >= 0.92


def test_without_a_holdout_the_report_says_what_one_would_add(passing_report):
    assert passing_report.disclosure.membership is None
    assert "--holdout" in passing_report.disclosure.membership_reason
    assert passing_report.disclosure.membership_reason in passing_report.verdict.reasons


@pytest.mark.parametrize("columns", [slice(None), ["sex", "region", "education", "hours"]], ids=["all", "repeating"])
def test_fresh_data_exposes_no_one(tables, columns):
    real, release, holdout = (each.loc[:, columns] for each in tables)
    report = disclosure_report(real, release, holdout=holdout)
    assert disclosure_of(report).status == "pass"
    assert report.disclosure.membership.auc == pytest.approx(0.5, abs=0.04)
    assert report.disclosure.membership.interval[0] <= 0.01
    assert report.exposed_rows.empty


def test_the_attack_learns_nothing_from_the_holdout_alone(rng):
    runs = ([simulate.census(1_000, rng) for _ in range(3)] for _ in range(6))
    reports = (disclosure_report(real, release, holdout=holdout) for real, release, holdout in runs)
    assert np.mean([each.disclosure.membership.auc for each in reports]) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("training_rows", [200_000, 600])
def test_the_attack_recognises_the_people_who_were_copied(tables, training_rows):
    real, release, holdout = tables
    release[:360] = real[:360].assign(region=release["region"][:360])
    report = disclosure_report(real, release, holdout=holdout, max_copy_share=1, training_rows=training_rows)
    membership = report.disclosure.membership
    assert membership.true_positive_rate == pytest.approx(0.3, abs=0.05)
    assert disclosure_of(report).reasons[0].startswith("An attack recognises")
    assert np.mean(report.exposed_rows["synthetic_row"] == report.exposed_rows["real_row"]) > 0.9


def test_the_allowed_rate_is_a_setting(tables):
    real, release, holdout = tables
    release[:120] = real[:120]
    report = disclosure_report(real, release, holdout=holdout, max_copy_share=1, max_membership_rate=0.2)
    assert disclosure_of(report).status == "pass"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda real, holdout: holdout.assign(income=holdout["income"] + 3), "differs from the real table"),
        (lambda real, holdout: holdout[holdout["age"] > 40], "differs from the real table"),
        (lambda real, holdout: pd.concat([holdout[:900], real[:300]]), "shares people"),
        (lambda real, holdout: holdout.drop(columns="age"), "lacks columns"),
        (lambda real, holdout: holdout[:50], "100 people"),
    ],
)
def test_a_holdout_that_is_no_random_part_of_the_population_is_not_read_as_a_leak(tables, spoil, cause):
    real, release, holdout = tables
    report = disclosure_report(real, release, holdout=spoil(real, holdout), models="trees")
    assert report.disclosure.membership is None
    assert cause in report.disclosure.membership_reason
    assert disclosure_of(report).status != "fail"


def towns(people):
    """Each pair of a key and a value stands for one person in each of five towns, so that every count may be shown."""
    rows = [(f"town {town}", key, value) for town in "abcde" for key, value in people.split()]
    return pd.DataFrame(rows, columns=["town", "job", "illness"])


@pytest.mark.parametrize("training_rows", [200_000, 20])
def test_replicated_uniques_disco_and_tcap_match_a_count_by_hand(training_rows):
    # Job  Real  Release  Unique in both  In the release  Always given the true value
    # A    x     x        1               1               1
    # B    y     x        1               1               0
    # C    x     x x      0               1               1
    # D    x x y x        0               3               2
    # E    x y   x y      0               2               0
    # F    y y   -        0               0               0
    real = towns("Ax By Cx Dx Dx Dy Ex Ey Fy Fy")
    release = towns("Ax Bx Cx Cx Dx Ex Ey Gy Hx Hy")
    # Among the outsiders, A and G are given their true value. G alone would be a replicated unique.
    holdout = towns("Ax Gy Hx Jx")
    report = disclosure_report(
        real, release, holdout=holdout, keys=["town", "Job"], sensitive="illness", training_rows=training_rows
    )
    uniques, (inference,) = report.disclosure.replicated_uniques, report.disclosure.inferences
    assert (uniques.real, inference.disco.real, inference.tcap.real) == (2 / 10, 4 / 10, 4 / 8)
    assert (uniques.outside, inference.disco.outside) == (1 / 4, 2 / 4)
    assert inference.tcap.outside == pytest.approx(2 / 3, abs=1e-4)
    # Among the other real rows, the seven people in D, E and F find their job, and the two in F only their own value.
    assert (inference.disco.fresh, inference.tcap.fresh) == (2 / 10, pytest.approx(2 / 7, abs=1e-4))
    listed = report.exposed_rows.query("reason == 'replicated unique'")
    assert listed["synthetic_row"].tolist() == [first + job for first in range(0, 50, 10) for job in (0, 1)]


@pytest.mark.parametrize("n_rows", [1_000, 3_000])
def test_the_fresh_figures_are_what_fresh_data_gives(real, fresh, n_rows):
    found = disclosure_report(real, fresh[:n_rows], keys=["age", "sex", "region", "hours"], sensitive="education")
    (inference,) = found.disclosure.inferences
    for rates in found.disclosure.replicated_uniques, inference.disco, inference.model:
        assert rates.fresh == pytest.approx(rates.real, abs=0.025)
        assert rates.fresh > 0.04


@pytest.mark.parametrize("is_leaked", [True, False])
def test_a_sensitive_column_that_follows_the_real_keys_fails(tables, is_leaked):
    real, release, holdout = tables
    known = ["age", "region", "interviewed", "education"]
    release = release.assign(**real[known]) if is_leaked else release
    loose = {"max_copy_share": 1, "max_membership_rate": 1}
    report = disclosure_report(real, release, holdout=holdout, keys=known[:3], sensitive="education", **loose)
    (inference,) = report.disclosure.inferences
    assert (inference.flagged, disclosure_of(report).status) == (is_leaked, "fail" if is_leaked else "pass")
    assert inference.model.real == pytest.approx(1 if is_leaked else inference.model.outside, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": "aeg"}, "keys names 'aeg', which is no column"),
        ({"keys": "age", "sensitive": "age"}, "both name 'age'"),
        ({"sensitive": "age", "exclude": "age"}, "sensitive names 'age', which is not compared"),
    ],
)
def test_a_misnamed_key_is_refused(real, fresh, options, message):
    with pytest.raises(dre.InputError, match=message):
        dre.evaluate(real[:100], fresh[:100], **options)


@pytest.mark.slow
def test_synthpop_exposes_shoppers_and_mostly_does_not(public_data):
    folder = public_data / "online-shoppers"
    synthpop, mostly = (
        disclosure_report(
            folder / "real.csv.gz",
            pd.read_csv(folder / f"releases/{name}.csv.gz")[:12_000],
            holdout=folder / "holdout.csv.gz",
        )
        for name in ("synthpop", "mostly")
    )
    assert (disclosure_of(synthpop).status, disclosure_of(mostly).status) == ("fail", "pass")
    assert synthpop.disclosure.exact_values[0].column == "ProductRelated_Duration"
