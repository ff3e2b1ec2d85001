"""Awkward tables that are handled, and said in the report."""

import json

import numpy as np
import pandas as pd
import pytest

import dre
from tests.helpers import column, encode


def faults(report):
    return {(each.column, each.fault): each for each in report.findings}


def kinds(real, synthetic, **options):
    return {each.name: (each.kind, each.role) for each in encode(real, synthetic, **options).columns}


@pytest.fixture
def pair(real, fresh):
    return real[:800], fresh[:800]


def test_a_numeric_column_with_a_code_stays_numeric(pair):
    real, fresh = (table.assign(hours=table["hours"].astype(object).mask(table["age"] > 60, "N")) for table in pair)
    hours = column(dre.evaluate(real, fresh), "hours")
    assert hours.kind == "numeric"
    assert hours.histogram[-1].label == "N"
    assert hours.histogram[-1].real_share == pytest.approx((real["age"] > 60).mean(), abs=1e-4)
    assert dre.evaluate(real, fresh.replace("N", np.nan)).verdict.status == "fail"


def test_acs_income_is_numeric_with_n_as_a_state(public_data):
    encoded = encode(public_data / "acs/ma2019.csv.gz", public_data / "acs/ma2018.csv.gz")
    assert next(each.kind for each in encoded.columns if each.name == "PINCP") == "numeric"
    assert "N" in encoded.descriptions.bins["PINCP"].names


def test_the_rate_of_missing_values_is_compared(pair):
    report = dre.evaluate(pair[0], pair[1].dropna())
    assert faults(report)["income", "missing values"].share == pytest.approx(pair[0]["income"].isna().mean(), abs=1e-3)
    assert report.utility.score < 0.985


def test_the_pattern_of_missing_values_is_compared(pair):
    real, fresh = (
        table.assign(age=table["age"].mask(table["sex"] == sex))
        for table, sex in zip(pair, ["male", "female"], strict=True)
    )
    assert dre.evaluate(real, fresh).utility.score < 0.1


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "empty"), (40, "constant")])
@pytest.mark.parametrize("side", [0, 1])
def test_a_column_empty_or_constant_on_one_side_is_severe(pair, value, fault, side):
    tables = [table.assign(hours=value) if index == side else table for index, table in enumerate(pair)]
    report = dre.evaluate(*tables)
    assert faults(report)["hours", fault].severe
    assert any("hours" in reason for reason in report.verdict.reasons)


def test_a_column_empty_or_constant_on_both_sides_is_no_fault(pair):
    report = dre.evaluate(*(table.assign(nothing=None, one=1, same="x") for table in pair))
    assert not report.findings
    assert report.utility.score > 0.99


def test_a_level_on_one_side_is_lost_or_invented_mass(pair):
    report = dre.evaluate(pair[0], pair[1].replace("west", "West"))
    lost, invented = (faults(report)["region", fault] for fault in ("lost levels", "invented levels"))
    assert (lost.severe, invented.severe) == (True, False)
    assert lost.share == pytest.approx((pair[0]["region"] == "west").mean(), abs=1e-3)
    assert invented.share == pytest.approx((pair[1]["region"] == "west").mean(), abs=1e-3)
    assert len(report.weights) == 800


def test_a_lost_numeric_code_is_a_lost_level(pair):
    real, fresh = (table.assign(region=pd.factorize(table["region"], sort=True)[0]) for table in pair)
    assert faults(dre.evaluate(real, fresh[fresh["region"] != 1]))["region", "lost levels"].severe


def test_row_numbers_keys_and_free_text_are_left_out_visibly(pair, rng):
    def with_keys(table, start):
        return table.assign(
            **{"Unnamed: 0": range(800)},
            row=start + rng.permutation(1_600)[:800],
            person_id=rng.integers(1e9, size=800),
            token=[rng.bytes(6).hex() + "z" for _ in range(800)],
            comment=[" ".join(rng.choice(list("abcdefg"), 9)) for _ in range(800)],
        )

    report = dre.evaluate(with_keys(pair[0], 0), with_keys(pair[1], 5_000))
    left_out = {each.name: each.kind for each in report.columns if not each.used}
    assert left_out == {"Unnamed: 0": "key", "row": "key", "person_id": "key", "token": "key", "comment": "text"}
    assert report.utility.score > 0.99


def test_a_measurement_with_all_distinct_values_is_not_a_key(rng):
    table = pd.DataFrame({"cents": np.sort(rng.choice(10**7, 500, replace=False)), "height": rng.normal(size=500)})
    assert set(kinds(table, table).values()) == {("numeric", "compared")}


def test_a_declared_type_always_wins(pair):
    real, fresh = (table.assign(id=range(800)) for table in pair)
    found = kinds(real, fresh, types={"ID": "numeric", "age": "categorical", "sex": "text"})
    assert [found[name] for name in ("id", "age", "sex")] == [
        ("numeric", "compared"),
        ("categorical", "compared"),
        ("text", "left out"),
    ]


def test_declared_missing_codes_and_date_formats(pair):
    real, fresh = pair
    spelled = fresh.assign(income=fresh["income"].fillna(-99), interviewed=fresh["interviewed"].dt.strftime("%y~%j"))
    found = encode(real, spelled, missing=["income=-99"], date_format=["%y~%j"]).sample.rows
    np.testing.assert_array_equal(found.standard, encode(real, fresh).sample.rows.standard)


def test_sdv_metadata_declares_types(pair, tmp_path):
    columns = {"age": {"sdtype": "categorical"}, "region": {"sdtype": "address"}, "sex": {"sdtype": "id"}}
    (tmp_path / "m.json").write_text(json.dumps({"tables": {"people": {"columns": columns}}}))
    report = dre.evaluate(*pair, metadata=tmp_path / "m.json", types={"sex": "categorical"})
    assert [column(report, name).kind for name in columns] == ["categorical", "key", "categorical"]


def test_na_stays_a_level_where_both_tables_set_it_apart(pair):
    real, fresh = (table.replace({"north": "NA", "east": None}) for table in pair)
    assert {"NA", "(missing)"} <= set(encode(real, fresh).descriptions.bins["region"].names)


def test_thousands_of_levels_take_few_coordinates(rng):
    real, fresh = (pd.DataFrame({"code": rng.zipf(1.2, 20_000) % 9_000}).map("c{}".format) for _ in range(2))
    rows = encode(real, fresh).sample.rows
    assert rows.levels[0] > 5_000
    assert rows.width <= 24
    assert dre.evaluate(real, fresh).verdict.status == "pass"


def test_an_extra_column_is_ignored_and_listed(real, fresh, passing_report):
    report = dre.evaluate(real, fresh.assign(extra=1.5))
    assert column(report, "extra").role == "extra"
    assert (report.utility, report.verdict.status) == (passing_report.utility, "pass")
    assert report.verdict.reasons == [
        *passing_report.verdict.reasons,
        "Not in the score: extra (only the release has it).",
    ]


def test_an_absent_column_fails_unless_excluded(real, fresh):
    report = dre.evaluate(real, fresh.drop(columns="sex"))
    assert report.utility.score > 0.99
    assert report.verdict.reasons == ["The release lacks the column sex."]
    assert dre.evaluate(real, fresh.drop(columns="sex"), exclude=["sex"]).verdict.status == "pass"


HARD_COLUMNS = {
    "heavy tails": lambda rng, rows: rng.standard_cauchy(rows) ** 9,
    "infinities": lambda rng, rows: np.where(rng.random(rows) < 0.1, np.inf, rng.normal(size=rows)),
    "a spike at zero": lambda rng, rows: rng.lognormal(8, 2, rows) * (rng.random(rows) < 0.05),
    "many duplicate rows": lambda rng, rows: rng.integers(2, size=rows),
}


@pytest.mark.parametrize(
    ("shape", "sizes"), [*((shape, (2_500, 2_500)) for shape in HARD_COLUMNS), ("heavy tails", (500, 20_000))]
)
def test_hard_columns_and_unequal_row_counts_get_the_true_score(rng, shape, sizes):
    real, synthetic = (
        pd.DataFrame({"hard": HARD_COLUMNS[shape](rng, rows), "flag": rng.random(rows) < chance})
        for rows, chance in zip(sizes, (0.3, 0.7), strict=True)
    )
    low, high = dre.evaluate(real, synthetic).utility.interval
    assert low < -(0.3 * np.log2(0.3) + 0.7 * np.log2(0.7)) < high < low + 0.12


def test_markup_formulas_and_dots_stay_text(pair):
    names = {"age": "<b>a.g.e</b>", "region": "=SUM(A1){{7*7}}"}
    real, fresh = (table.replace("north", "<script>alert(1)</script>").rename(columns=names) for table in pair)
    report = dre.evaluate(real, fresh)
    assert {each.name for each in report.columns} >= set(names.values())
    assert "<script>" not in report.to_html()
    assert "&lt;script&gt;alert(1)" in report.to_html()
    assert "=SUM(A1){{7*7}}" in report.to_html()


def test_a_bar_holds_exactly_the_rows_that_its_label_says(rng):
    table = pd.DataFrame({"x": rng.integers(100, size=3_000) / 100})
    for bar in column(dre.evaluate(table, table, models="trees"), "x").histogram[1:-1]:
        low, high = map(float, bar.label.split(" to under "))
        assert bar.real_share == pytest.approx(table["x"].between(low, high, "left").mean(), abs=1e-5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_day_count_beyond_any_calendar_is_spelled_as_a_number(pair):
    real, fresh = pair
    days = (fresh["interviewed"] - pd.Timestamp("1899-12-30")).dt.days.mask(fresh["age"] > 60, 10**12)
    report = dre.evaluate(real, fresh.assign(interviewed=days), types={"interviewed": "categorical"})
    assert report.verdict.status == "fail"
    assert "e+16" in report.to_json()
    assert "NaT" not in report.to_json()
