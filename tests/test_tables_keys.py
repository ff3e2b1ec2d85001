"""A column that the score leaves out is named in the verdict, and cannot lose its values unnoticed."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import encode, quick_report


def people(rng, rows=400):
    return pd.DataFrame(
        {
            "height": rng.normal(size=rows),
            "email": [f"{rng.bytes(5).hex()}@example.org" for _ in range(rows)],
            "note": [" ".join(words) for words in rng.choice(list("abcdefgh"), (rows, 9))],
        }
    )


def kind_of(name, values):
    table = pd.DataFrame({name: values, "other": 1.5})
    return encode(table, table.assign(**{name: np.arange(len(table))})).columns[0].kind


KEY_NAMES = "account_number AccountNo acct Account# ACCTNUM custid policy_ref MRN Kontonummer customer SEQN nhs_no"


@pytest.mark.parametrize("name", [*KEY_NAMES.split(), "Invoice No.", "bank account", "numero de compte"])
def test_a_unique_number_named_like_an_account_is_a_key(rng, name):
    assert kind_of(name, rng.choice(10**8, 400, replace=False)) == "key"
    assert kind_of(name, rng.choice(rng.choice(10**8, 15), 400)) == "numeric"


@pytest.mark.parametrize(
    "name", ["account_balance", "amount_paid", "zip_code", "number_of_cells", "total_number", "cost_per_order"]
)
def test_a_unique_measurement_is_scored(rng, name):
    assert kind_of(name, rng.choice(10**8, 400, replace=False)) == "numeric"


@pytest.mark.parametrize("name", ["email", "note"])
@pytest.mark.parametrize(
    ("value", "n_kept", "fault"),
    [(None, 0, "empty"), ("withheld", 0, "constant"), (None, 9, "wholly or largely empty")],
)
def test_a_key_or_text_that_lost_its_values_fails(rng, name, value, n_kept, fault):
    real, release = people(rng), people(rng)
    release.loc[n_kept:, name] = value
    verdict = quick_report(real, release).verdict
    assert (verdict.status, verdict.reasons[0]) == ("fail", f"{name} is {fault} in the release only.")
    assert quick_report(real, release, exclude=name).verdict.status == "pass"


def test_a_text_with_one_value_that_is_emptied_fails(rng):
    real, release = people(rng).assign(note="seen"), people(rng).assign(note=None)
    assert (
        quick_report(real, release, types={"note": "text"}).verdict.reasons[0] == "note is empty in the release only."
    )


def test_a_key_that_is_as_often_missing_on_both_sides_passes(rng):
    real, release = (
        table.assign(email=table["email"].mask(rng.random(400) < 0.9)) for table in (people(rng), people(rng))
    )
    assert quick_report(real, release).verdict.status == "pass"


@pytest.mark.parametrize(("status", "rows", "shift"), [("pass", 400, 0), ("inconclusive", 99, 0), ("fail", 400, 3)])
def test_the_verdict_names_every_column_that_the_score_leaves_out(rng, status, rows, shift):
    real, release = (people(rng, rows).assign(mass=1.0, colour=rng.random(rows), **{"": range(rows)}) for _ in range(2))
    release = release.assign(height=release["height"] + shift, added=1)
    report = quick_report(real, release, weight="mass", exclude="colour")
    left_out = [each.name for each in report.columns if not each.used]
    assert left_out == ["email", "note", "mass", "colour", "Unnamed: 5", "added"]
    assert report.verdict.status == status
    assert all(name in report.verdict.reasons[-1] for name in left_out)
    assert "height" not in report.verdict.reasons[-1]


@pytest.mark.parametrize("name", ["account_number", "custid", "MRN", "customer", "nhs_no"])
def test_a_persons_number_is_a_key_even_where_it_repeats(rng, name):
    assert kind_of(name, rng.choice(rng.choice(10**8, 30), 400)) == "key"
