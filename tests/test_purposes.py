"""The purposes check: named regressions and subgroups, against known answers."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dre
from dre.checks.purposes.formula import Formula
from dre.reports.summary import headline
from tests.helpers import encode, quick_report


def workers(rng, n_rows=3_000, gap=-3.0):
    """Pay rises by 0.5 a year of age, and is `gap` off in the smallest group."""
    age, group = rng.integers(20, 65, n_rows), rng.choice(["a", "b", "c"], n_rows, p=[0.6, 0.3, 0.1])
    pay = 10 + 0.5 * age + 2 * (group == "b") + gap * (group == "c") + rng.normal(0, 6, n_rows)
    retires = np.where(rng.random(n_rows) < 1 / (1 + np.exp(6 - 0.1 * age)), "yes", "no")
    return pd.DataFrame({"age": age, "group": group, "pay": pay, "retires": retires, "shoe": rng.normal(40, 2, n_rows)})


def purposes(report):
    return next(each for each in report.verdict.checks if each.name == "purposes")


def test_coefficients_are_those_of_least_squares_and_of_logistic_regression(rng):
    tables = [workers(rng) for _ in range(3)]
    report = quick_report(*tables[:2], holdout=tables[2], analyses=["pay ~ age + group", "retires ~ age + group"])
    linear, logistic = report.analyses
    assert [each.term for each in linear.coefficients] == ["age", "group is b", "group is c"]
    assert (linear.outcome, logistic.outcome, purposes(report).status) == (None, "true", "pass")
    for table, side in zip(tables, ("real", "synthetic", "holdout"), strict=True):
        design = np.column_stack([np.ones(len(table)), table["age"], table["group"] == "b", table["group"] == "c"])
        expected, (squares,), *_ = np.linalg.lstsq(design, table["pay"])
        errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (len(table) - 4))
        found = [getattr(each, side) for each in linear.coefficients]
        assert [each.coefficient for each in found] == pytest.approx(expected[1:], rel=1e-3)
        assert [np.ptp(each.interval) for each in found] == pytest.approx(2 * 1.96 * errors[1:], rel=0.1)
        expected = LogisticRegression(alpha=0, solver="newton-cholesky").fit(design[:, 1:], table["retires"]).coef_[0]
        assert [getattr(each, side).coefficient for each in logistic.coefficients] == pytest.approx(expected, abs=2e-3)
    assert "Real holdout" in report.to_html().split("<h2>Coefficients")[1].split("</thead>")[0]


@pytest.mark.parametrize("options", [{"analyses": ["pay ~ age + group"]}, {"target": "pay"}])
def test_a_reversed_finding_fails_and_is_the_one_term_named(rng, options):
    report = quick_report(workers(rng), workers(rng, gap=3), **options)
    assert [each.term for each in report.analyses[0].coefficients if each.differs] == ["group is c"]
    assert (purposes(report).status, report.verdict.status) == ("fail", "fail")
    assert "the coefficient of group is c is -" in purposes(report).reasons[0]


def test_a_sure_difference_that_is_too_small_to_matter_passes(rng):
    real, release = (workers(rng, 40_000)[["age", "pay"]] for _ in range(2))
    report = quick_report(real, release.assign(pay=release["pay"] + 0.03 * release["age"]), analyses=["pay ~ age"])
    (age,) = report.analyses[0].coefficients
    assert age.real.interval[1] < age.synthetic.interval[0]
    assert purposes(report).status == "pass"


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows[rows["group"] != "c"], lambda rows: rows.drop(columns="group")], ids=["level", "column"]
)
def test_a_release_that_cannot_estimate_a_term_fails(rng, spoil):
    report = quick_report(workers(rng), spoil(workers(rng)), analyses=["pay ~ age + group"], require="purposes")
    assert report.verdict.status == "fail"


def test_a_coarse_release_passes_for_its_use_and_the_report_says_for_what(rng):
    real, release = workers(rng), workers(rng).assign(shoe=lambda rows: rows["shoe"] + 5)
    report = quick_report(real, release, analyses=["pay ~ age + group"], require=["purposes", "disclosure"])
    assert report.verdict.status == "pass"
    assert "The release is fit for the analysis “pay ~ age + group”." in report.verdict.reasons
    assert "The fidelity check fails, but is not required." in report.verdict.reasons
    assert headline(report).endswith("in the named analyses and subgroups only.")


def test_a_fault_in_one_small_subgroup_fails_that_subgroup_alone(rng):
    real, release = workers(rng, 6_000), workers(rng, 6_000)
    release["shoe"] += 2.2 * (release["group"] == "c")
    report = quick_report(real, release, by="group", min_score=0.97)
    assert {each.label: each.fails for each in report.subgroups.groups} == {"a": False, "b": False, "c": True}
    assert [each.status for each in report.verdict.checks if each.name in ("fidelity", "purposes")] == ["pass", "fail"]


def test_a_copy_predicts_no_better_than_real_data_on_the_holdout(rng):
    real = workers(rng, 1_500)
    seen, unseen = (
        quick_report(real, real, target="retires", holdout=holdout).analysis.prediction
        for holdout in (None, workers(rng, 1_500))
    )
    assert not seen.on_holdout and seen.trained_on_synthetic > seen.trained_on_real + 0.1
    assert unseen.on_holdout and unseen.trained_on_synthetic == pytest.approx(unseen.trained_on_real, abs=0.01)


def test_survey_weights_enter_the_regression(rng):
    def sample():
        x, is_heavy = rng.normal(size=3_000), rng.random(3_000) < 0.5
        return pd.DataFrame({"x": x, "y": x * is_heavy + rng.normal(0, 0.1, 3_000), "w": np.where(is_heavy, 9, 1)})

    (slope,) = quick_report(sample(), sample(), weight="w", analyses=["y ~ x"]).analyses[0].coefficients
    assert (slope.real.coefficient, slope.synthetic.coefficient) == pytest.approx((0.9, 0.9), abs=0.02)


def test_no_coefficient_rests_on_a_few_real_rows(rng):
    real, release = (workers(rng, 1_000).assign(bonus=0.0) for _ in range(2))
    for table in real, release:
        table.loc[:2, ["group", "bonus"]] = "astronaut", 5_000.0
    report = quick_report(real, release, analyses=["pay ~ age + group + bonus"])
    assert "astronaut" not in report.to_json()
    assert report.analyses[0].left_out == ["bonus"]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("y ~ a * b", ["a", "b", "a:b"]),
        ("y ~ (a + b):c", ["a:c", "b:c"]),
        ("y ~ . - b", ["a", "c", "net-pay"]),
        ("log(y) ~ 1 + a + I(a^2) + C(b)", ["a", "I(a^2)", "b"]),
        ("Y ~ net-pay + `a`", ["net-pay", "a"]),
    ],
)
def test_formulas_expand_as_in_r(text, terms):
    names = ["y", "a", "b", "c", "net-pay"]
    assert [":".join(each.name for each in term) for term in Formula.read(text, names, names).terms] == terms


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pay", "needs one ~"),
        ("pay ~", "needs one ~"),
        ("pay ~ height", "'height', which is no column"),
        ("pay ~ age +", "nothing on one side"),
        ("pay ~ pay", "other than its outcome"),
        ("pay ~ age - 1", "drops the intercept"),
        ("pay ~ log(group)", "no real row has a number"),
        ("pay ~ shoe", "you excluded it"),
        ("pay ~ eval('age')", "calls 'eval'"),
    ],
)
def test_a_malformed_formula_is_refused_before_any_model_trains(rng, text, cause):
    with pytest.raises(dre.InputError, match=re.escape(cause)):
        encode(workers(rng, 100), workers(rng, 100), analyses=[text], exclude="shoe")


def test_the_flags_take_rules_and_formulas_with_commas(workspace):
    real, release = workspace.table("real.csv", 1), workspace.table("release.csv", 2)
    rule, formula = "sex in ['female', 'male']", "hours ~ round(age, 0) + sex"
    options = "--rule", rule, "--analysis", formula, "--include", "sex", "--include", "age", "--include", "hours"
    run = workspace.run("evaluate", real, release, "--models", "trees", "--min-rows", "100", "--out", "out", *options)
    assert run.returncode == 0, run.stderr
    report = dre.Report.model_validate_json((workspace.folder / "out/report.json").read_text())
    assert (report.provenance.settings["rules"], report.analyses[0].formula) == ([rule], formula)
    assert {column.name for column in report.columns if column.used} == {"sex", "age", "hours"}
