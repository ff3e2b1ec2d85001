"""However a table was saved, it gives the arrays of the clean file, and so its score."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyreadstat
import pytest

import dre
from tests.helpers import encode


@pytest.fixture(scope="module")
def tables(real, flawed):
    def dressed(table):
        table = table[:300].reset_index(drop=True)
        return table.assign(
            region=table["region"].replace("south", "süd €").mask(table["age"] == 30), rate=table["age"] / 7
        )

    return dressed(real), dressed(flawed)


@pytest.fixture(scope="module")
def clean_sample(tables):
    return encode(*tables).sample


def text(**options):
    def save(table, path):
        table.to_csv(path, **{"index": False} | options)
        return path

    return save


def edited(change, **options):
    def save(table, path):
        path.write_bytes(change(table.to_csv(index=False, **options)).encode())
        return path

    return save


def changed(**changes):
    return lambda table, path: text()(
        table.assign(**{name: change(table[name]) for name, change in changes.items()}), path
    )


def written(suffix, write):
    def save(table, path):
        write(table, path.with_suffix(suffix))
        return path.with_suffix(suffix)

    return save


def zipped(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("table.tsv", table.to_csv(index=False, sep="\t"))


def parquet_folder(table, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for part in range(12):
        table[25 * part : 25 * (part + 1)].to_parquet(path / f"part.{part}.parquet")


def workbook_with_notes(table, path):
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(writer, sheet_name="Read me")
        table.to_excel(writer, sheet_name="Data", startrow=2, startcol=1, index=False)
        writer.sheets["Data"]["A1"] = "Census extract"


def german_text_workbook(table, path):
    income = table["income"].map(lambda value: f"{value:,.0f}".replace(",", "."), na_action="ignore")
    table.assign(income=income, hours=table["hours"].map("{:.0f},0".format)).to_excel(path, index=False)


def labelled_spss(table, path):
    coded = table.assign(
        sex=table["sex"].map({"female": 1, "male": 2}),
        owns_home=table["owns_home"] * 1,
        region=table["region"].fillna(""),
    )
    pyreadstat.write_sav(
        coded.astype({"interviewed": "datetime64[ns]"}), path, variable_value_labels={"sex": {1: "female", 2: "male"}}
    )


def sas_transport(table, path):
    plain = table.assign(owns_home=table["owns_home"] * 1, region=table["region"].fillna(""))
    pyreadstat.write_xport(plain.astype({"interviewed": "datetime64[ns]"}), path)


SPELLINGS = {
    "codes as 1.0": changed(age=lambda age: age.astype(float), hours=lambda hours: hours.astype(int)),
    "false for False": changed(owns_home=lambda owns: owns.astype(str).str.lower()),
    "0 for False": changed(owns_home=lambda owns: owns * 1),
    "No for False": changed(owns_home=lambda owns: owns.map({True: "Yes", False: "No"})),
    "padded cells": edited(lambda csv: csv.replace(",", " , ")),
    "thousands and currency": changed(income=lambda income: income.map("${:,.2f}".format, na_action="ignore")),
    "no-break spaces": changed(region=lambda region: region.str.replace(" ", "\u00a0")),
    "excel with numbers typed as text": written(".xlsx", german_text_workbook),
    "gzip": written(".csv.gz", lambda table, path: path.write_bytes(gzip.compress(table.to_csv(index=False).encode()))),
    "zip": written(".zip", zipped),
    "parquet": written(".parquet", lambda table, path: table.set_axis(table.index * 7).to_parquet(path)),
    "parquet folder": written("", parquet_folder),
    "excel": written(".xlsx", lambda table, path: table.to_excel(path, index=False)),
    "excel with notes and a title": written(".xlsx", workbook_with_notes),
    "json lines": written(
        ".jsonl",
        lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15),
    ),
    "stata": written(
        ".dta",
        lambda table, path: (
            table.astype({"sex": "category"}).fillna({"region": ""}).to_stata(path, write_index=False, version=118)
        ),
    ),
    "spss with value labels": written(".sav", labelled_spss),
    "sas transport": written(".xpt", sas_transport),
    "float32": lambda table, path: table.astype({"rate": "float32", "income": "float32"}),
    "float32 as text": changed(rate=lambda rate: rate.astype("float32")),
    "other storage types": lambda table, path: table.astype(
        {"sex": "category", "age": "category", "income": "Int64", "hours": str}
    ),
    "objects": lambda table, path: table.astype(object),
    "polars": lambda table, path: polars.from_pandas(
        table.astype({"sex": "category", "interviewed": "datetime64[ms]"})
    ),
    "arrow": lambda table, path: pa.Table.from_pandas(table),
    "other column order": lambda table, path: table[table.columns[::-1]],
    "other case and spacing in names": lambda table, path: table.rename(
        columns=lambda name: f" {name.upper().replace('_', ' ')}"
    ),
    "any pandas index": lambda table, path: table.set_axis(pd.MultiIndex.from_product([["a", "a"], range(150)])),
    "a saved index": text(index=True),
    "semicolons with decimal commas": text(sep=";", decimal=","),
    "tabs": text(sep="\t"),
    "all quoted": text(quoting=1),
    "byte-order mark": text(encoding="utf-8-sig"),
    "windows-1252": text(encoding="cp1252"),
    "utf-16": text(encoding="utf-16", sep="\t"),
    "crlf": text(lineterminator="\r\n"),
    "empty rows": edited(lambda csv: csv.replace("\n", "\n\n,,,,,,,,\n", 5) + ",,,,,,,,\n \n"),
    "a title above the header": edited(lambda csv: "Census extract, 2025\n\n" + csv),
    "a padded title": edited(lambda csv: "Census extract;;;;;;;;\n;;;;;;;;\n" + csv, sep=";"),
    "day-first dates": text(date_format="%d/%m/%Y"),
    "month-first dates with times": text(date_format="%m/%d/%Y %H:%M"),
    "dates with month names": text(date_format="%d %b %Y"),
    "dates as digits": text(date_format="%Y%m%d"),
    "time zones": changed(interviewed=lambda when: when.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")),
    "typed time zones": lambda table, path: table.assign(
        interviewed=table["interviewed"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "missing as NA": text(na_rep="NA"),
    "missing as NULL": text(na_rep="NULL"),
}


@pytest.mark.parametrize("side", [0, 1], ids=["real", "synthetic"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_same_arrays_as_the_clean_table(tables, clean_sample, tmp_path, spelling, side):
    saved = list(tables)
    saved[side] = SPELLINGS[spelling](tables[side], tmp_path / "table.csv")
    expected, found = clean_sample, encode(*saved).sample
    np.testing.assert_array_equal(found.rows.ranks, expected.rows.ranks)
    np.testing.assert_allclose(found.rows.standard, expected.rows.standard, atol=1e-6)
    np.testing.assert_array_equal(found.rows.codes, expected.rows.codes)
    np.testing.assert_array_equal(found.folds, expected.folds)


@pytest.mark.parametrize("spelling", ["semicolons with decimal commas", "excel", "float32", "other column order"])
def test_same_score_as_the_clean_table(tables, tmp_path, spelling):
    saved = SPELLINGS[spelling](tables[0], tmp_path / "table.csv")
    assert dre.evaluate(saved, tables[1]).utility.score == pytest.approx(dre.evaluate(*tables).utility.score, abs=1e-3)


def test_numbers_too_fine_for_float32_keep_their_differences(rng):
    assert dre.evaluate(1e9 + rng.normal(2, 1, 400), 1e9 + rng.normal(0, 1, 400)).utility.score < 0.7


def test_records_with_every_value_missing_are_kept(rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]).mask(rng.random((200, 2)) < 0.4)
    assert len(encode(text()(table, tmp_path / "table.csv"), table).sample) == 400
