"""Copied rows, identifiers and texts are found with no holdout, and fresh data is not mistaken for them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dre import simulate
from dre.checks.disclosure import ledger
from tests.helpers import disclosure_of, disclosure_report

LABELS = ["sex", "region", "education", "owns_home", "decade"]


def measured(n_rows, rng):
    """A table with so many columns that a copy stays recognisable."""
    numbers = {name: rng.gamma(3, 100, n_rows).round() for name in ("rent", "food", "fuel", "travel")}
    return simulate.census(n_rows, rng).drop(columns="interviewed").assign(**numbers)


def with_cells_changed(rows, count, rng):
    is_changed = rng.random(rows.shape).argsort(axis=1) < count
    return rows.mask(is_changed, measured(len(rows), rng).set_axis(rows.index))


def with_noise(rows, deviations, rng):
    numbers = rows.select_dtypes("number")
    return rows.assign(**(numbers + rng.normal(size=numbers.shape) * deviations * numbers.std().to_numpy()))


def emails(count, rng):
    return np.array([f"{rng.bytes(5).hex()}@example.org" for _ in range(count)])


@pytest.mark.parametrize(
    ("edit", "size", "share"),
    [
        (with_cells_changed, 1, 0.03),
        (with_cells_changed, 2, 0.15),
        (with_noise, 0.1, 0.03),
        (with_noise, 0.04, 0.15),
    ],
)
def test_edited_copies_fail_and_their_share_and_rows_are_found(rng, edit, size, share):
    real, count = measured(2_000, rng), round(2_000 * share)
    report = disclosure_report(real, pd.concat([measured(2_000 - count, rng), edit(real[:count], size, rng)]))
    assert disclosure_of(report).status == "fail"
    assert report.copying.share == pytest.approx(share, abs=max(0.015, share / 5))
    listed = report.exposed_rows
    n_right = np.sum(listed["synthetic_row"] - (2_000 - count) == listed["real_row"])
    assert n_right > 0.75 * count
    assert n_right > 0.7 * len(listed)


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows, donors: rows.assign(income=donors["income"]),
        lambda rows, donors: rows.assign(income=rows["income"] + 1),
        lambda rows, donors: rows.assign(rent=donors["rent"], food=donors["food"]),
        lambda rows, donors: rows.assign(sex=donors["sex"], region=donors["region"]),
        lambda rows, donors: rows.assign(age=rows["age"] + 1, fuel=rows["fuel"].round(-1)),
    ],
    ids=["the rarest replaced", "the rarest moved", "two numbers replaced", "two labels replaced", "two rounded"],
)
def test_copies_that_all_have_the_same_columns_edited_are_found(rng, edit):
    real, release = measured(2_000, rng), measured(2_000, rng)
    release[:80] = edit(real[:80], release[:80])
    copying = disclosure_report(real, release).copying
    assert copying.interval[0] > 0.01
    assert copying.share == pytest.approx(0.04, abs=0.02)


def test_the_report_says_how_few_edited_copies_would_show(rng):
    wide, narrow = (disclosure_report(*rng.normal(size=(2, 2_000, width))).copying.detectable for width in (12, 2))
    assert 0 < wide.with_noise < 0.03
    assert 0 < wide.with_two_cells_changed < 0.03
    assert (narrow.with_noise, narrow.with_two_cells_changed) == (None, None)


def test_near_copies_are_listed_among_more_rows_than_the_estimate_uses(rng):
    real = measured(1_500, rng)
    release = pd.concat([with_cells_changed(real[:300], 1, rng), measured(1_200, rng)])
    listed = disclosure_report(real, release, copy_rows=500).exposed_rows
    assert np.sum(listed["synthetic_row"] == listed["real_row"]) > 280


def test_three_verbatim_rows_outside_both_samples_fail_and_are_not_counted_aloud(rng):
    real, release = rng.normal(size=(2, 5_000, 6))
    release[[10, 2_500, 4_999]] = real[[4_000, 7, 123]]
    report = disclosure_report(real, release, training_rows=300)
    assert report.exposed_rows.to_numpy().tolist() == [
        [10, 4_000, "verbatim copy"],
        [2_500, 7, "verbatim copy"],
        [4_999, 123, "verbatim copy"],
    ]
    assert (report.copying.verbatim.count, report.copying.exact_share, report.copying.share) == (None, None, 0)
    assert disclosure_of(report).reasons == [
        "The release holds verbatim copies of unique real rows, which chance does not explain."
    ]


@pytest.mark.parametrize(("n_twice", "status"), [(0, "inconclusive"), (2, "pass")])
def test_a_record_in_both_tables_is_in_doubt_unless_the_real_table_repeats_records_too(rng, n_twice, status):
    real, release = rng.normal(size=(2, 500, 6))
    real[:n_twice], release[0] = real[10 : 10 + n_twice], real[-1]
    assert disclosure_of(disclosure_report(real, release)).status == status


def test_fresh_rows_that_tie_in_their_scores_are_no_copies(rng):
    for seed in range(6):
        columns = {"day": rng.integers(1_500, size=4_400), "plan": rng.choice(list("abc"), 4_400, p=[0.93, 0.05, 0.02])}
        table = pd.DataFrame(columns | {"branch": rng.geometric(0.05, 4_400)})
        assert disclosure_report(table[:2_200], table[2_200:], seed=seed).copying.flagged is False


@pytest.mark.parametrize(
    ("allowed", "status"),
    [
        ({}, "fail"),
        ({"max_verbatim_share": 0.01}, "pass"),
        ({"max_copy_share": 0.05}, "pass"),
        ({"max_copy_share": 0.05, "max_verbatim_share": 0}, "fail"),
    ],
)
def test_verbatim_copies_fail_unless_they_are_allowed(rng, allowed, status):
    real, release = rng.normal(size=(2, 1_000, 6))
    release[:6] = real[:6]
    report = disclosure_report(real, release, **allowed)
    assert (disclosure_of(report).status, report.copying.verbatim.count) == (status, 6)


@pytest.mark.parametrize("n_columns", [3, 5])
def test_labels_that_agree_too_well_are_a_copy(real, fresh, n_columns):
    real, fresh = (each.assign(decade=each["age"] // 10)[LABELS[:n_columns]].astype(str) for each in (real, fresh))
    copied = disclosure_report(real, real.sample(frac=1, random_state=0))
    assert (disclosure_of(copied).status, copied.copying.share) == ("fail", pytest.approx(1, abs=0.01))
    assert disclosure_of(disclosure_report(real, fresh)).status == "pass"


def test_copying_that_cannot_be_measured_is_inconclusive(real):
    report = disclosure_report(real[["sex"]], real[["sex"]])
    assert (disclosure_of(report).status, report.copying.flagged) == ("inconclusive", None)


def test_a_column_of_real_values_in_fresh_rows_is_named_with_its_remedy(rng):
    real, release = (measured(1_000, rng).assign(savings=rng.lognormal(9, 1, 1_000).round(2)) for _ in range(2))
    report = disclosure_report(real, release.assign(savings=rng.choice(real["savings"], 1_000)))
    assert disclosure_of(report).status == "fail"
    assert [(each.column, each.share) for each in report.disclosure.exact_values] == [
        ("savings", pytest.approx(1, 0.05))
    ]
    assert "Draw savings from a smooth distribution" in report.disclosure.remedies[0]


@pytest.mark.parametrize(
    ("hidden", "found_in", "options"),
    [
        (lambda table, leaked: table.assign(email=leaked), None, {"exclude": "email"}),
        (lambda table, leaked: table.assign(email=np.char.upper(leaked)), None, {"include": ["age", "income"]}),
        (lambda table, leaked: table.assign(contact=leaked), "contact", {}),
        (lambda table, leaked: table.assign(note=[f"Write to {each}, please" for each in leaked]), "note", {}),
        (lambda table, leaked: table.assign(email=leaked), None, {"training_rows": 300}),
    ],
    ids=["excluded", "in capitals", "in an extra column", "within a text", "outside the sample"],
)
def test_a_few_real_identifiers_are_found_wherever_they_are(real, fresh, rng, hidden, found_in, options):
    addresses, others = emails(600, rng), emails(600, rng)
    release = hidden(fresh[:600].assign(email=others), np.concatenate([addresses[100:112], others[12:]]))
    report = disclosure_report(real[:600].assign(email=addresses), release, **options)
    assert [(each.column, each.found_in) for each in report.copying.repeated_values] == [("email", found_in)]
    assert disclosure_of(report).status == "fail"
    assert report.exposed_rows["real_row"].tolist() == list(range(100, 112))
    assert "@example" not in (report.to_html() + report.to_json()).lower()


@pytest.mark.parametrize("is_leaked", [True, False])
def test_identifiers_that_repeat_are_not_excused_by_their_repeats(real, fresh, rng, is_leaked):
    customers = emails(100, rng)
    theirs = np.append(customers if is_leaked else emails(100, rng), ["none@example.org"] * 100)
    customers = np.append(customers, ["none@example.org"] * 100)
    tables = (each[:1_000].assign(email=rng.choice(pool, 1_000)) for each, pool in ((real, customers), (fresh, theirs)))
    assert disclosure_report(*tables).copying.flagged is is_leaked


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: np.arange(1_000) + 100_000,
        lambda rng: rng.choice(300_000, 1_000, replace=False) + 100_000,
        lambda rng: [f"{rng.choice(list('abcdefghij'))}smith{rng.integers(900)}@example.org" for _ in range(1_000)],
    ],
    ids=["a counter", "a crowded range", "made-up addresses"],
)
def test_identifiers_that_two_tables_share_by_chance_are_no_leak(real, fresh, rng, values):
    tables = (each[:1_000].assign(customer_id=values(rng)) for each in (real, fresh))
    assert disclosure_report(*tables).copying.flagged is False


@pytest.mark.parametrize("n_copies", [0, 60])
def test_texts_with_a_word_changed_are_near_copies(real, fresh, rng, n_copies):
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("abcdefghilmnoprstu"), (300, 5))])
    words = vocabulary[rng.integers(300, size=(2, 600, 14))]
    words[1, :n_copies] = words[0, :n_copies]
    words[1, :, 6] = vocabulary[rng.integers(300, size=600)]
    tables = (each[:600].assign(note=list(map(" ".join, own))) for each, own in zip((real, fresh), words, strict=True))
    report = disclosure_report(*tables)
    found = [(each.column, each.is_verbatim, each.share) for each in report.copying.repeated_values]
    assert found == [("note", False, 0.1)] * bool(n_copies)
    assert report.exposed_rows["synthetic_row"].tolist() == list(range(n_copies))


@settings(max_examples=25)
@given(sizes=st.lists(st.integers(0, 200), min_size=1, max_size=4), limit=st.integers(5, 300), seed=st.integers(0, 99))
def test_the_ledger_gives_every_entry_once_and_never_parts_a_key(sizes, limit, seed):
    rng, book = np.random.default_rng(seed), ledger.Ledger()
    pool = rng.integers(2**64, size=60, dtype=np.uint64)
    blocks = [ledger.entries(side % 2, rng.choice(pool, size), np.arange(size)) for side, size in enumerate(sizes)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "JOINED_ENTRIES", limit)
        for block in blocks:
            book.add({"sought": ledger.narrowed(block), "other": block[:3]})
        parts = list(book.parts("sought"))
    assert sorted(np.concatenate(parts).tolist()) == sorted(np.concatenate(blocks).tolist())
    assert sum(len(set(part["key"])) for part in parts) == len(set(np.concatenate(blocks)["key"]))
