"""Tables with several rows a person: who the people are, and that everything counts them."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre.columns.keys import NO_KEY, key_hashes
from dre.io.unit_column import find_grouping
from dre.units.runs import Runs
from tests.helpers import check_of, panel, quick_report, read_table, results


def unit_of(table, **options):
    sampled = read_table(table, **options)
    grouping = find_grouping(sampled.rows, sampled.outline.n_rows, dre.Settings(**options))
    return grouping and grouping.column


@pytest.mark.parametrize("name", ["patient_id", "PatientNo", "household", "group_id", "SEQN", "pid", "userid", "who"])
def test_the_key_is_found_by_its_name_or_by_its_waves(rng, name):
    assert unit_of(panel(rng, 300).rename(columns={"patient_id": name})) == name


def test_codes_and_measurements_are_no_units(rng):
    table = pd.DataFrame(
        {
            "district_id": rng.integers(150, size=4_000),
            "loan": rng.integers(3_000, size=4_000),
            "customer_segment_id": rng.integers(30, size=4_000),
            "email": [f"{rng.bytes(5).hex()}@example.org" for _ in range(3_000)] + ["none@example.org"] * 1_000,
            "job_code": rng.integers(300, size=4_000),
            "doctor_id": rng.integers(200, size=4_000),
            "diagnosis": [f"K{code}" for code in rng.integers(900, size=4_000)],
            "grams": rng.integers(2_500, 4_000, 4_000),
            "sex": rng.choice(["f", "m"], 4_000),
        }
    )
    assert unit_of(table) is None
    assert unit_of(table.assign(person_id=range(4_000), store_id=np.arange(4_000) // 2)) is None
    assert unit_of(table.assign(person_id=np.arange(4_000) // 2, household_id=np.arange(4_000) // 4)) == "household_id"


def test_the_key_is_found_in_a_sample_of_single_rows_and_can_be_overruled(rng):
    table = panel(rng, 3_000).sample(frac=1, random_state=0)
    assert unit_of(table, training_rows=600) == "patient_id"
    assert unit_of(table, unit="rows") is unit_of(table, types={"patient_id": "categorical"}) is None
    assert unit_of(table, unit="Income") == "income"


def test_guests_are_not_one_person(rng):
    real, release = (panel(rng, 400) for _ in range(2))
    guests = [panel(rng, 500, 1).assign(patient_id="GUEST") for _ in range(2)]
    report = quick_report(pd.concat([real, guests[0]]), pd.concat([release, guests[1]]))
    assert (report.verdict.status, report.units.real) == ("pass", 900)


def test_a_key_matches_itself_however_it_is_stored():
    spellings = [[7, 100_000, None], [7.0, 1e5, np.nan], ["007", "1e+05", "NA"], [" 7.0", "100000", ""]]
    hashes = [key_hashes(pa.chunked_array([each])).tolist() for each in spellings]
    assert all(each == hashes[0] for each in hashes)
    assert (len(set(hashes[0])), hashes[0][2]) == (3, NO_KEY)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([np.nan, -1.0, 0.0, 2.5])), min_size=1, max_size=30))
def test_runs_agree_with_pandas(rows):
    table = pd.DataFrame(sorted(rows, key=lambda row: row[0]), columns=["unit", "x"])
    runs, x, by_unit = Runs(table.unit.to_numpy()), table.x.to_numpy(), table.groupby("unit").x
    np.testing.assert_allclose(runs.means(x), by_unit.mean())
    np.testing.assert_allclose(runs.earlier(x, np.nan, 2), by_unit.shift(2))
    np.testing.assert_allclose(runs.means_so_far(x), by_unit.transform(lambda own: own.expanding().mean().shift()))
    others = [table.x[table.unit == unit].drop(row).mean() for row, unit in enumerate(table.unit)]
    np.testing.assert_allclose(runs.means_of_others(x), others)


def test_other_people_pass_and_would_fail_if_rows_were_taken_for_people(rng):
    real, release = panel(rng, 500), panel(rng, 400)
    report = quick_report(real, release, order="visit")
    assert (report.verdict.status, report.units.column) == ("pass", "patient_id")
    assert (report.units.real, report.units.synthetic, report.test.rows) == (500, 400, (500, 400))
    assert not next(each for each in report.columns if each.name == "patient_id").used
    assert quick_report(real, release, unit="rows").verdict.status == "fail"
    assert "400 effective units" in " ".join(quick_report(real, release, min_rows=450).verdict.reasons)


def test_the_order_of_the_file_and_the_values_of_the_key_change_nothing(rng):
    real, release = panel(rng, 300), panel(rng, 300)
    release["pulse"] += 3
    report, order = quick_report(real, release), rng.permutation(len(release))
    renamed = release.assign(patient_id=release.patient_id + "x").iloc[order]
    shuffled = quick_report(real[::-1], renamed)
    assert results(shuffled) == results(report)
    np.testing.assert_array_equal(shuffled.synthetic_ratios, report.synthetic_ratios[order])


def test_a_large_table_is_sampled_by_whole_people(rng, tmp_path):
    for name in ("real", "release"):
        panel(rng, 3_000).sample(frac=1, random_state=0).to_parquet(tmp_path / f"{name}.parquet", row_group_size=2_000)
    report = quick_report(tmp_path / "real.parquet", tmp_path / "release.parquet", training_rows=2_000)
    assert (report.verdict.status, report.units.real, len(report.weights)) == ("pass", 3_000, 12_000)
    assert 450 < report.test.rows[0] <= 500


@pytest.mark.parametrize("release_has", ["people and a key", "people and no key", "single rows"])
def test_with_the_key_excluded_the_release_need_not_keep_people_together(rng, release_has):
    release = panel(rng, 2_000).groupby("patient_id").sample(1) if release_has == "single rows" else panel(rng, 500)
    release = release if release_has == "people and a key" else release.drop(columns="patient_id")
    report = quick_report(panel(rng, 500), release, exclude="patient_id", min_score=0.97)
    assert (report.verdict.status, check_of(report, "structure").status) == ("pass", "not run")
    assert (report.units.are_whole, report.units.row_score) == (False, report.utility.score)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_people_without_a_key_are_inconclusive_and_a_fault_among_them_still_fails(rng, noise):
    def table():
        traits = np.repeat(rng.normal(0, 1, (500, 3)), 6, axis=0)
        return pd.DataFrame(traits + rng.normal(0, noise, traits.shape), columns=["a", "b", "c"]).assign(
            pulse=rng.normal(70, 9, len(traits))
        )

    report = quick_report(table(), table(), min_score=0.99)
    assert (report.verdict.status, report.utility.score > 0.98) == ("inconclusive", not noise)
    assert "name it with --unit" in " ".join(report.verdict.reasons)
    assert quick_report(table(), table().eval("pulse = pulse + 15")).verdict.status == "fail"


def test_values_that_only_the_real_table_repeats_are_no_people(rng):
    """A census weight is shared by those of one sex, and a smooth synthesizer repeats none."""
    weights = rng.lognormal(10, 1, 3_000).round()[chosen := rng.integers(3_000, size=6_000)]
    real = pd.DataFrame({"weight": weights, "sex": chosen % 2, "race": chosen % 3, "age": rng.integers(90, size=6_000)})
    report = quick_report(real, real.apply(rng.permutation).assign(weight=rng.lognormal(10, 1, 6_000).round()))
    assert (report.units, check_of(report, "structure").status) == (None, "not run")


def test_a_release_needs_no_key_where_only_other_columns_are_included(rng):
    report = quick_report(panel(rng, 500), panel(rng, 500).drop(columns="patient_id"), include=["income", "pulse"])
    assert (report.verdict.status, report.units.are_whole) == ("pass", False)


def test_a_key_that_is_constant_in_the_release_is_a_finding(rng):
    report = quick_report(panel(rng, 100), panel(rng, 100).assign(patient_id="x"))
    assert report.findings[0].description == "patient_id is constant in the release only."


def test_the_interval_is_as_wide_as_with_one_row_a_person(rng):
    real, shifted = (pd.DataFrame(rng.normal(shift, 1, (600, 3))).rename(columns=str) for shift in (0, 0.6))
    narrowest = np.ptp(quick_report(real, shifted, models="kernel").utility.interval)
    repeated = (each.loc[each.index.repeat(10)].reset_index(names="person_id") for each in (real, shifted))
    width = np.ptp(quick_report(*repeated, models="kernel").units.row_utility.interval)
    assert width == pytest.approx(narrowest, rel=0.2)


def test_one_persons_values_are_never_shown_however_many_rows_they_have(rng):
    real, release = (panel(rng, 300, 12).assign(town="Bigton", floor=1) for _ in range(2))
    real.loc[:11, ["town", "floor", "region"]] = ["Hermitage", 7_654, "Rarissima"]
    release.loc[:400, "town"] = "rarissima"
    shown, by_row = (quick_report(real, release, **each).to_json().lower() for each in ({}, {"unit": "rows"}))
    for secret in ("hermitage", '"7654"', "rarissima"):
        assert (secret in by_row, secret in shown) == (True, False)


def test_a_few_large_people_break_no_rule_and_lose_no_level(rng):
    real, release = panel(rng, 400), panel(rng, 400)
    real = pd.concat([real, panel(rng, 5, 30).assign(region="islands")])
    release = pd.concat([release, panel(rng, 2, 60).assign(income=1e7, visit=0)])
    report = quick_report(real, release)
    assert (report.rules, report.findings) == ([], [])


def test_copies_of_a_release_may_each_number_their_people_from_one(rng):
    copies = [panel(rng, 300).assign(patient_id=np.arange(1_200) // 4, copy=number) for number in (1, 2)]
    report = quick_report(panel(rng, 300), pd.concat(copies), copies="copy")
    assert (report.verdict.status, report.units.synthetic, len(report.copies.scores)) == ("pass", 600, 2)


def test_sdv_metadata_names_the_sequence(rng, tmp_path):
    columns = {"income": {"sdtype": "id"}, "visit": {"sdtype": "numerical"}}
    (path := tmp_path / "metadata.json").write_text(
        json.dumps({"tables": {"t": {"columns": columns, "sequence_key": "income", "sequence_index": "visit"}}})
    )
    units = quick_report(panel(rng, 100), panel(rng, 100), metadata=path).units
    assert (units.column, units.order) == ("income", ["visit"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "nobody"}, "unit names 'nobody'"),
        ({"order": "never"}, "order names 'never'"),
        ({"order": ["visit", "pulse"]}, "Name one"),
        ({"unit": "rows", "order": "visit"}, "order needs units"),
        ({"unit": "region"}, "too few units"),
    ],
)
def test_a_unit_or_an_order_that_cannot_be_used_is_refused(rng, options, message):
    with pytest.raises(dre.InputError, match=message):
        quick_report(panel(rng, 50), panel(rng, 50), **options)
