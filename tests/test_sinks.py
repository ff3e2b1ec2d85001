"""The rows that repair keeps are written as the release had them."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dre
from dre.io import delimited, sinks
from dre.io.opening import open_table
from dre.repairing import check_target

N_ROWS = 60
IS_KEPT = np.arange(N_ROWS) % 3 != 1


@pytest.fixture
def table(rng):
    return pd.DataFrame(
        {
            "code": [f"{each:04}" for each in rng.integers(0, 500, N_ROWS)],
            "town": rng.choice(["Zürich", "=1+1", 'the "old", new', "a;b"], N_ROWS),
            "income": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.lognormal(9, 1, N_ROWS).round(2)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, N_ROWS), unit="D"),
        }
    )


def written(path, name, is_kept=IS_KEPT):
    source, out = open_table(path, "synthetic"), path.with_name(name)
    check_target(out, {"synthetic": source})
    with sinks.staged(out) as target:
        sinks.write_rows(source, is_kept, target, lambda: sinks.frame_of(path, source, is_kept, dre.Settings()))
    return out


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": True},
        {"sep": ";", "decimal": ",", "encoding": "cp1252", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
        {"encoding": "utf-8-sig", "na_rep": "NA", "float_format": "%.3f"},
    ],
)
def test_a_text_file_keeps_its_bytes(table, tmp_path, monkeypatch, options):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 700)
    for name, rows in (("whole.csv", table), ("expected.csv", table[IS_KEPT])):
        rows.to_csv(tmp_path / name, **{"index": False} | options)
    assert written(tmp_path / "whole.csv", "out.csv").read_bytes() == (tmp_path / "expected.csv").read_bytes()


@given(st.lists(st.text(' ,;"\nab=é', max_size=6), min_size=N_ROWS, max_size=N_ROWS))
def test_any_text_comes_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("texts") / "whole.csv"
    (table := pd.DataFrame({"number": range(N_ROWS), "text": texts, "last": 0.5})).to_csv(path, index=False)
    found = pd.read_csv(written(path, "out.csv"), keep_default_na=False, dtype={"text": str})
    assert found["text"].tolist() == table["text"][IS_KEPT].tolist()


def test_compression_follows_the_new_name(table, tmp_path):
    table.to_csv(tmp_path / "whole.csv.zip", index=False)
    expected = table[IS_KEPT].to_csv(index=False).encode()
    packed = written(tmp_path / "whole.csv.zip", "out.csv.gz")
    assert gzip.decompress(packed.read_bytes()) == expected
    assert zipfile.ZipFile(written(packed, "all.csv.zip", np.ones(IS_KEPT.sum(), bool))).read("all.csv") == expected


def test_parquet_keeps_its_types_and_a_folder_its_parts(table, tmp_path):
    cells = pa.Table.from_pandas(table.astype({"income": "float32"}).assign(kind=pd.Categorical(["a", "b"] * 30)))
    parquet.write_table(cells, tmp_path / "whole.parquet", row_group_size=7)
    assert parquet.read_table(written(tmp_path / "whole.parquet", "out.parquet")).equals(
        parquet.read_table(tmp_path / "whole.parquet").filter(IS_KEPT)
    )
    table.assign(year=[2020] * 25 + [2021] * 35).to_parquet(tmp_path / "parts", partition_cols=["year"])
    found = pd.read_parquet(written(tmp_path / "parts", "kept"))
    assert found.equals(pd.read_parquet(tmp_path / "parts")[IS_KEPT].reset_index(drop=True))


def test_json_lines_are_copied_whole(table, tmp_path):
    lines = table.to_json(orient="records", lines=True, date_format="iso").splitlines(True)
    (tmp_path / "whole.jsonl").write_text("".join([*lines[:5], "\n", *lines[5:]]))
    assert written(tmp_path / "whole.jsonl", "out.jsonl").read_text() == "".join(np.array(lines)[IS_KEPT])


@pytest.mark.parametrize("package", ["sav", "dta", "xport"])
def test_a_statistical_file_keeps_its_labels_and_dates(table, tmp_path, package):
    suffix, table = {"xport": "xpt"}.get(package, package), table.assign(answer=[1.0, 2, 9] * 20)
    options = {} if package == "xport" else {"variable_value_labels": {"answer": {1: "yes", 2: "no", 9: "refused"}}}
    options |= {"missing_ranges": {"answer": [8.0, 9.0]}} if package == "sav" else {}
    getattr(pyreadstat, f"write_{package}")(
        table, path := tmp_path / f"whole.{suffix}", column_labels={"income": "A year"}, **options
    )
    (whole, before), (kept, after) = (
        getattr(pyreadstat, f"read_{package}")(each) for each in (path, written(path, f"out.{suffix}"))
    )
    pd.testing.assert_frame_equal(kept, whole[IS_KEPT].reset_index(drop=True))
    assert (after.variable_value_labels, after.column_labels) == (before.variable_value_labels, before.column_labels)


def test_a_workbook_keeps_numbers_dates_and_text_that_looks_like_a_formula(table, tmp_path):
    table.to_excel(path := tmp_path / "whole.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    for cell in book.active["B"]:
        cell.data_type = "s"
    book.save(path)
    out = written(path, "out.xlsx")
    expected = pd.read_excel(path, engine="calamine", dtype={"code": str})[IS_KEPT].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_excel(out, engine="calamine", dtype={"code": str}), expected)
    assert {cell.data_type for cell in openpyxl.load_workbook(out).active["B"]} == {"s"}


def test_another_suffix_converts_and_codes_keep_their_zeros(table, tmp_path):
    table.assign(has_car=[True, False] * 30).to_csv(path := tmp_path / "whole.csv", index=False)
    expected = pd.read_csv(path, dtype={"code": str})[IS_KEPT].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_parquet(written(path, "out.parquet")), expected)
    with pytest.raises(dre.InputError, match=r"cannot be written as out\.sav"):
        written(path, "out.sav")


def test_nothing_is_written_over_or_into_an_input(table, tmp_path):
    table.assign(year=2020).to_parquet(tmp_path / "parts", partition_cols=["year"])
    (tmp_path / "link.csv").symlink_to(tmp_path / "nowhere")
    inputs = {"synthetic": open_table(tmp_path / "parts", "synthetic")}
    for name, message in {
        "parts": "exists",
        "link.csv": "exists",
        "parts/new": "part of the synthetic",
        "a/b.csv": "no folder",
    }.items():
        with pytest.raises(dre.InputError, match=message):
            check_target(tmp_path / name, inputs)


def test_a_release_that_changed_meanwhile_leaves_no_file(table, tmp_path):
    table.to_csv(path := tmp_path / "whole.csv", index=False)
    source = open_table(path, "synthetic")
    table[::-1].to_csv(path, index=False)
    with pytest.raises(dre.InputError, match="changed"), sinks.staged(tmp_path / "out.csv") as target:
        sinks.write_rows(source, IS_KEPT, target, pd.DataFrame)
    assert list(tmp_path.iterdir()) == [path]
