"""Records, lists and intervals mean the same typed and printed."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dre
from dre.io import partitions
from tests.helpers import column, encode, is_same, quick_report


def places(rng, shift=0, rows=400):
    cells = [
        {"x": float(x), "seen": date(2020, 1, int(day)), "near": None if x < 0 else {"kind": "it's" if x < 1 else "é"}}
        for x, day in zip(rng.normal(shift, 1, rows), rng.integers(1, 29, rows), strict=True)
    ]
    return pd.DataFrame({"place": cells})


SPELLINGS = {
    "python": str,
    "json": lambda cell: json.dumps(dict(reversed(cell.items())), default=str),
    "numpy scalars": lambda cell: str(cell | {"x": np.float64(cell["x"]), "seen": pd.Timestamp(cell["seen"])}),
    "no field for a missing value": lambda cell: str({key: item for key, item in cell.items() if item is not None}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("n_distinct", [5, 400])
def test_records(rng, spelling, n_distinct):
    table = places(rng, rows=n_distinct).sample(400, replace=True, random_state=0)
    assert is_same(table, table.map(SPELLINGS[spelling]))


def test_a_shifted_field_fails_and_is_named(rng):
    report = quick_report(places(rng).map(str), places(rng, 2))
    assert report.verdict.status == "fail"
    assert max(report.columns, key=lambda each: each.blame).name == "place.x"
    assert quick_report(places(rng).map(str), places(rng)).verdict.status == "pass"


def test_arrays_of_words_keep_their_items_apart():
    lists = pd.DataFrame({"tags": [["a b", "c"], ["a", "b c"], []] * 20})
    assert is_same(lists, lists.map(np.array).map(str))
    assert encode(lists, lists).sample.rows.levels == (3,)


def test_maps_as_pandas_prints_them():
    entries = [[("a", 1)], [("b", 2), ("a", 3)]] * 20
    table = pa.table({"x": pa.array(entries, pa.map_(pa.string(), pa.int64()))})
    assert is_same(table, table.to_pandas().map(str))


def test_intervals_as_r_prints_them(rng):
    table = pd.DataFrame({"band": pd.cut(rng.integers(1, 3_000, 200), [0, 30, 1_500, np.inf])})
    as_r = table["band"].cat.rename_categories(["(0,30]", "(30,1.5e+03]", "(1.5e+03,Inf]"])
    assert is_same(table, as_r.to_frame())
    assert not is_same(table, as_r.str.replace("(", "[").str.replace("]", ")").to_frame())
    assert set(encode(table, table).descriptions.bins["band"].names) <= {"(0, 30]", "(30, 1500]", "(1500, inf]"}


def test_brackets_around_other_text_change_nothing():
    table = pd.DataFrame({"loss": [f"({n},{n * 7:03})" for n in range(1, 61)], "note": ["[withheld]", "{x}"] * 30})
    assert is_same(table, table.assign(loss=[-1_000 * n - 7 * n for n in range(1, 61)]), decimal=".")


def test_a_field_named_after_a_person_is_never_published(rng):
    table = pd.DataFrame({"x": rng.normal(size=400), "friends": [{f"Zanzibarian{n}": n} for n in range(400)]})
    report = quick_report(table, table)
    assert "Zanzibarian" not in report.to_json()
    assert not column(report, "friends").used


def test_a_record_that_is_missing_throughout_the_release_fails(rng):
    assert (
        "place.x is empty in the release only."
        in quick_report(places(rng), places(rng).assign(place=None)).verdict.reasons
    )


def test_intervals_of_dates(rng, tmp_path):
    days = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1, 90, 200), "D"))
    table = pd.DataFrame({"when": pd.cut(days, pd.date_range("2020", periods=4, freq="MS"))})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert is_same(table, tmp_path / "t.csv")


def test_an_excluded_record_has_no_parts(rng):
    table = places(rng).assign(age=rng.normal(size=400))
    assert list(encode(table, table, exclude="place").descriptions.bins) == ["age"]
    assert "place.x" not in encode(table, table, exclude="place.x").descriptions.bins


def test_further_rows_are_unpacked_as_the_sample_was(rng, monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITION_ROWS", 1)
    table = places(rng)
    assert quick_report(table, table.map(str), training_rows=150).copying.exact_share == 1
    model = dre.DensityRatio("trees").fit(table, places(rng, 2))
    assert model.n_features_in_ == 1
    np.testing.assert_array_equal(model.log_ratio(table[:5].map(str)), model.log_ratio(table)[:5])


def test_deep_or_broken_nesting_is_text(rng):
    table = pd.DataFrame(
        {"x": ["[" * 900 + "]" * 900, "[1, [2]", "{'a': open('x', 'w')}", '["\\ud800"]', "[1, 2]"] * 20}
    )
    assert encode(table, table).sample.rows.levels == (5,)
