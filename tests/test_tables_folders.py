"""A folder of parts is one table, however each part was stored."""

import pandas as pd
import pytest

from tests.helpers import encode, is_same, quick_report


def write_parts(folder, parts):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"{number}.parquet")
    return folder


def categories(count, prefix):
    return pd.Categorical([f"{prefix}{n % count}x" for n in range(600)])


PARTS = {
    "categories of their own": [categories(100, prefix) for prefix in "abc"],
    "few and many categories": [categories(3, "a"), categories(200, "b"), list(categories(4, "c"))],
    "whole numbers and fractions": [[1, 2] * 20, [0.5, None] * 20],
    "no value in one part": [[None] * 20, [True, False] * 20],
    "durations in two units": [pd.to_timedelta(range(30), "h").as_unit(unit) for unit in ("s", "ns")],
    "dates in two units": [pd.date_range("2020", periods=30, unit=unit, tz="Asia/Tokyo") for unit in ("ms", "ns")],
    "records with other fields": [[{"a": 1}] * 20, [{"a": 2, "b": "x"}] * 20],
}


@pytest.mark.parametrize("case", PARTS)
def test_parts_that_store_a_column_differently(tmp_path, case):
    parts = [pd.DataFrame({"x": values}) for values in PARTS[case]]
    assert is_same(write_parts(tmp_path, parts), pd.concat(parts))


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_text_parts_as_spark_names_them_are_one_table(real, tmp_path, suffix):
    table = real[:90].drop(columns="interviewed").assign(rare=[None] * 60 + ["x"] * 30)
    (tmp_path / f"part-00000-c000.{suffix}").touch()
    for number in range(3):
        part, path = table[30 * number : 30 * number + 30], tmp_path / f"part-{number + 1:05}-c000.{suffix}"
        if suffix == "csv":
            part.to_csv(path, index=False)
        else:
            part.dropna(axis=1, how="all").to_json(path, orient="records", lines=True)
    assert is_same(tmp_path, table)
    assert encode(table, tmp_path).replicates.max() == 0
    assert suffix == "json" or encode(table, tmp_path, copies="files").replicates.max() == 2


def test_only_the_release_comes_in_copies(real, fresh, tmp_path):
    tables = write_parts(tmp_path / "real", [real[:10], real[10:300]])
    release = write_parts(tmp_path / "release", [fresh[:150], fresh[150:300]])
    report = quick_report(tables, release, holdout=tables, copies="files")
    assert (report.provenance.real.rows, len(report.copies.scores)) == (300, 2)
