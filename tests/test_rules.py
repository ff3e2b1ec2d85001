"""The rules check: what it learns, what it counts, and what it may say."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from benchmarks.rules import BREACHES, records, with_breach
from dre.checks.rules import check
from dre.checks.rules.declared import Declared
from dre.store.history import history
from tests.helpers import encode, quick_report, read_table


def status(report):
    return next(each.status for each in report.verdict.checks if each.name == "rules")


def breaches(real, release, rule):
    """How many rows of each table break a declared rule."""
    comparison = encode(real, release, rules=[rule])
    book = comparison.learned["rules"]
    return [book.totals(comparison.counts[check.BREACHES, side])[0, 0] for side in (0, 1)]


@pytest.fixture(scope="module")
def sound():
    return [records(4_000, np.random.default_rng(seed)) for seed in (1, 2)]


@pytest.fixture(scope="module")
def all_broken(sound):
    rng, (real, release) = np.random.default_rng(3), sound
    for breach in BREACHES.values():
        release = with_breach(release, breach, 0.01, rng)
    return quick_report(real, release)


@pytest.mark.parametrize("kind", BREACHES)
def test_each_kind_of_rule_is_found_unasked_and_counted(kind, all_broken):
    rule = next(each for each in all_broken.rules if set(each.columns) == set(BREACHES[kind].columns))
    assert rule.severe and not rule.declared
    assert rule.synthetic_share - rule.real_share == pytest.approx(0.01, abs=0.003)


def test_rules_read_as_a_person_would_write_them(all_broken):
    assert {rule.description for rule in all_broken.rules} >= {
        "discharged is no earlier than admitted",
        "spending = food + rent",
        "bill = items × price",
        "due = charge × nights + fee",
        "town determines county",
        "seen avoids weekends",
        "dose comes in steps of 25",
    }
    assert (status(all_broken), all_broken.verdict.status) == ("fail", "fail")
    assert "spending = food + rent" in all_broken.to_html()


def test_fresh_rows_break_no_rule_even_when_stored_as_float32(sound):
    real, release = sound
    report = quick_report(real, release.astype(dict.fromkeys(release.select_dtypes("float"), "float32")))
    assert (status(report), report.rules) == ("pass", [])


def test_the_share_that_fails_is_a_setting(sound):
    real, release = (table[["age", "admitted", "discharged"]] for table in sound)
    release = with_breach(release, BREACHES["Order of dates"], 0.01, np.random.default_rng(0))
    strict, lenient = (quick_report(real, release, max_breach_share=share) for share in (0.001, 0.02))
    assert (status(strict), status(lenient)) == ("fail", "pass")
    assert [(rule.synthetic_share, rule.severe) for rule in lenient.rules] == [(0.01, False)]
    mended = quick_report(real, sound[1][real.columns])
    _, worse, better = (" ".join(entry.changes) for entry in history([mended, strict, mended]))
    assert "Worse: 1% of the rows break the rule “discharged is no earlier than admitted”" in worse
    assert "Better: the rule “discharged is no earlier than admitted”" in better


def test_breaches_are_counted_in_rows_outside_the_sample(sound, tmp_path):
    real, release = (table[["age", "admitted", "discharged"]] for table in sound)
    release = with_breach(release, BREACHES["Order of dates"], 0.02, np.random.default_rng(0))
    release.assign(age=release["age"].mask(release.index == 3_999, -1)).to_parquet(tmp_path / "release.parquet")
    report = quick_report(real, tmp_path / "release.parquet", training_rows=500, rules=["age >= 0"])
    assert [(rule.declared, rule.synthetic_share) for rule in report.rules] == [(True, 1 / 4_000), (False, 0.02)]


def test_a_release_of_the_population_keeps_the_rules_of_a_weighted_sample(rng):
    """Farmers are a fifth of the people and 1 in 400 of the sample, and they alone work half hours."""

    def table(farmers):
        is_farmer = rng.random(8_000) < farmers
        hours = rng.integers(10, 60, 8_000) + 0.5 * is_farmer
        return pd.DataFrame({"hours": hours, "weight": np.where(is_farmer, 100, 1)})

    real, release = table(1 / 400), table(1 / 5).drop(columns="weight")
    assert quick_report(real, release, weight="weight").rules == []
    assert quick_report(real.drop(columns="weight"), release).rules[0].severe


def test_no_rule_shows_an_extreme_or_a_rare_label(rng):
    def table():
        return pd.DataFrame({"pay": rng.uniform(1_000, 7_654, 2_000).round(2), "job": rng.choice(["a", "b"], 2_000)})

    real, release = table(), table()
    real.loc[:2, ["pay", "job"]] = 987_654.32, "astronaut"
    release.loc[:99, ["pay", "job"]] = 9_000.0, "Astronaut"
    report = quick_report(real, release)
    assert "pay is no higher than its usual range" in [rule.description for rule in report.rules]
    assert not re.search(r"\d|stronaut", " ".join(rule.description for rule in report.rules))
    assert {rule.real_share for rule in report.rules} == {0}


def test_a_declared_rule_fails_on_one_breach_unless_real_rows_break_it_too(real, fresh):
    release = fresh.assign(hours=fresh["hours"].mask(fresh.index == 7, 81))
    report = quick_report(real, release, rules=["hours <= 80", "age < 70"])
    assert status(report) == "fail"
    assert [(rule.description, rule.real_share) for rule in report.rules] == [("hours <= 80", 0)]


def test_a_declared_rule_that_cannot_be_tested_does_not_pass(real, fresh):
    real, fresh = real[:500], fresh[:500]
    assert status(quick_report(real, fresh, rules=["age < 0"])) == "inconclusive"
    assert status(quick_report(real, fresh.drop(columns="age"), rules=["age > 0"])) == "fail"


PEOPLE = pd.DataFrame(
    {
        "age": [10, 20, 30, np.nan] * 5,
        "net pay": [0.1, 0.2, 0.3, 0.4] * 5,
        "tax-paid": [0.2, 0.1, 0.0, 0.2] * 5,
        "status": ["child", "single", "wed", None] * 5,
        "smokes": [False, True, False, True] * 5,
        "start": pd.to_datetime(["2024-01-01", "2024-01-06", "2024-03-01", "2024-03-02"] * 5),
        "end": pd.to_datetime(["2024-01-02", "2024-01-05", "2024-05-01", None] * 5),
    }
)


@pytest.mark.parametrize(
    ("rule", "kinds_of_row"),
    [
        ("end >= start", 1),
        ("end - start <= 30", 1),
        ("start >= '2024-01-06'", 1),
        ("weekday(start) < 5", 2),
        ("15 < age <= 20", 2),
        ("net pay + tax-paid = 0.3", 1),
        ("`net pay` * 10 % 2 == 0", 2),
        ("if age < 25 then status == 'child'", 1),
        ("status in ['child', 'wed']", 1),
        ("status != 'wed' or smokes", 1),
        ("not (smokes and AGE > 15)", 1),
        ("smokes == true", 2),
        ("not missing(status)", 1),
        ("abs(age - 20) ^ 2 < 50", 2),
    ],
)
def test_a_declared_rule_means_what_it_says(rule, kinds_of_row):
    assert breaches(PEOPLE, PEOPLE.astype(str).where(PEOPLE.notna()), rule) == [5 * kinds_of_row] * 2


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("height > 0", "'height', which is no column"),
        ("1 < 2", "names no column"),
        ("", "names no column"),
        ("age >", "is malformed"),
        ("age + 1", "is no condition"),
        ("status > 'a'", "orders a quoted label"),
        ("status == wed", "Put a label in quotes"),
        ("start > '01/02/2024'", "Write a date as"),
        ("open('marker', 'w')", "calls 'open'"),
        ("age.age > 0", "is malformed"),
        ("age[0] > 0", "is malformed"),
        ("(" * 500 + "age" + ")" * 500, "more than 400 parts"),
    ],
)
def test_a_malformed_rule_gets_an_error_that_names_the_cause(rule, cause):
    with pytest.raises(dre.InputError, match=re.escape(cause)):
        breaches(PEOPLE, PEOPLE, rule)


@pytest.fixture(scope="module")
def prepared():
    comparison = encode(PEOPLE, PEOPLE)
    return comparison, read_table(PEOPLE).rows


WORDS = (
    "age status start smokes 'wed' '2024-01-01' 0 9 1e400 ( ) [ ] , . + - * / ^ < == and not in if then log round year"
)


@settings(max_examples=1_500)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=7))
def test_any_rule_is_counted_or_refused(prepared, words):
    comparison, cells = prepared

    def read(name):
        return comparison.encoding.readers[name].read(cells, 0)

    try:
        rule = Declared.of(" ".join(words), comparison, read)
    except dre.InputError as error:
        assert str(error).startswith("The rule")
    else:
        assert rule.broken(read, np.zeros(len(cells), bool)).shape == (len(cells),)
