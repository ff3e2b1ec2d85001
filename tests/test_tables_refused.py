"""Bad input gets one message that names the file and the cause, and never a cell."""

import gzip
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import dre
from dre import limits

GOOD = "name,amount,day\n" + "".join(f"secret{n % 3},{n}.5,2024-01-{n % 28 + 1:02}\n" for n in range(60))
BODY = GOOD.partition("\n")[2]

BAD_FILES = {
    "no shared columns": ("bad.csv", "x,y,z\n" + BODY, "no shared columns"),
    "empty": ("bad.csv", "", "is empty"),
    "blank": ("bad.csv", "\n \n", "is empty"),
    "header only": ("bad.csv", "name,amount,day\n", "too few rows"),
    "too few rows": ("bad.csv", GOOD[:120].rpartition("\n")[0], "too few rows"),
    "truncated gzip": ("bad.csv.gz", gzip.compress(GOOD.encode())[:-40], "truncated"),
    "truncated text": ("bad.csv", GOOD[:-14], "row 61 has 2 cells"),
    "unclosed quote": ("bad.csv", GOOD.replace("40.5,", '40.5,"'), "row 42 that is never closed"),
    "unreadable parquet": ("bad.parquet", GOOD, "damaged"),
    "unreadable workbook": ("bad.xlsx", GOOD, "damaged"),
    "unreadable json": ("bad.jsonl", GOOD, "damaged"),
    "binary": ("bad.csv", bytes(range(256)) * 9, "not a text file"),
    "ragged rows": ("bad.csv", GOOD.replace("30.5", "30,5"), "row 32 has 4 cells"),
    "duplicate column names": ("bad.csv", "name,amount,name\n" + BODY, r"duplicate column names \(name\)"),
    "a row of units": ("bad.csv", "name,amount,day\n,euros,date\n" + BODY, "such as units"),
    "no header": ("bad.csv", BODY, "no header"),
    "dates read two ways": (
        "bad.csv",
        "name,day\n" + "".join(f"secret,{n % 12 + 1}/{n % 5 + 1}/2024\n" for n in range(60)),
        "day.*--date-format",
    ),
    "numbers read two ways": (
        "bad.csv",
        "name;amount\n" + "".join(f"secret;{n + 1}.250\n" for n in range(60)),
        "amount.*--decimal",
    ),
    "too many columns": ("bad.csv", "\n".join([",".join(f"c{n}" for n in range(5_001))] * 2), "limit is 5,000"),
    "too long a line": ("bad.jsonl", '{"name": "' + "secret" * 200_000 + '"}\n', "line longer than the limit"),
    "too many fields": ("bad.jsonl", "".join(f'{{"f{n}": 1}}\n' for n in range(5_001)), "limit is 5,000"),
    "too long a cell": ("bad.csv", GOOD + "secret" * 20_000 + ",1,2024-01-01\n", "limit of 100,000 bytes"),
}


@pytest.fixture
def good(tmp_path):
    (tmp_path / "good.csv").write_text(GOOD)
    return tmp_path / "good.csv"


@pytest.mark.parametrize("case", BAD_FILES)
def test_refused(good, tmp_path, case):
    name, content, cause = BAD_FILES[case]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(dre.InputError, match=cause) as refusal:
        dre.evaluate(good, tmp_path / name)
    assert name in str(refusal.value)
    assert "secret" not in str(refusal.value)


def test_a_missing_file_is_named(good):
    with pytest.raises(dre.InputError, match=r"nowhere\.csv.*does not exist"):
        dre.evaluate("nowhere.csv", good)


def test_the_decompressed_size_is_limited(good, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", 10_000)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(GOOD.encode() + BODY.encode() * 100))
    with pytest.raises(dre.InputError, match="once decompressed"):
        dre.evaluate(good, tmp_path / "bomb.csv.gz")


@pytest.mark.parametrize("name", ["bad.jsonl.gz", "bad.csv.gz"])
def test_an_endless_line_is_refused_before_its_end(good, tmp_path, name):
    """The file is cut off, so reading to its end would call it truncated."""
    (tmp_path / name).write_bytes((gzip.compress(b"secret" * 2**20) * 9)[:-20])
    with pytest.raises(dre.InputError, match="line longer than the limit of 1,048,576 bytes"):
        dre.evaluate(good, tmp_path / name)


def test_a_sheet_past_the_limit_of_cells_is_not_called_damaged(good, tmp_path):
    with pd.ExcelWriter(tmp_path / "far.xlsx") as writer:
        pd.read_csv(good).to_excel(writer, sheet_name="Data", index=False)
        writer.sheets["Data"]["XFD1048576"] = "secret"
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = [cell, "<table:table-cell/>", f'<table:table-cell table:number-columns-repeated="16383"/>{cell}']
    sheet = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">{row}</table:table-row>'
        for row, count in zip(rows, (30, 10**6, 1), strict=True)
    )
    with zipfile.ZipFile(tmp_path / "far.ods", "w") as archive:
        archive.writestr("content.xml", f'<table:table table:name="Data">{sheet}</table:table>')
    for name in ("far.xlsx", "far.ods"):
        with pytest.raises(dre.InputError, match="spans more than the limit of 100,000,000 cells"):
            dre.evaluate(good, tmp_path / name)


def test_a_wide_file_is_read_without_a_block_reserved_for_each_column(rng, tmp_path):
    table = pd.DataFrame(rng.integers(999, size=(120, 3_000))).add_prefix("c")
    table.to_csv(tmp_path / "wide.csv", index=False)
    script = (
        "import dre, pyarrow, dre.io.opening as opening;"
        "cells = next(opening.open_table('wide.csv', 'real').batches(dre.Settings())).cells;"
        "print(cells['c2999'][-1], pyarrow.default_memory_pool().max_memory() // 2**30)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [str(table.iloc[-1, -1]), "0"]


def test_an_option_settles_what_the_file_leaves_open(good, tmp_path):
    (tmp_path / "open.csv").write_text(BAD_FILES["numbers read two ways"][1])
    whole = pd.DataFrame({"name": "secret", "amount": [1_000 * n + 1_250 for n in range(60)]})
    assert dre.evaluate(whole, tmp_path / "open.csv", decimal=",").utility.score == pytest.approx(1)


def test_a_workbook_with_two_tables_needs_a_choice(good, tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as writer:
        for sheet, rows in ("first", 30), ("second", 40):
            pd.read_csv(good)[:rows].to_excel(writer, sheet_name=sheet, index=False)
    with pytest.raises(dre.InputError, match="first, second with --sheet"):
        dre.evaluate(good, tmp_path / "two.xlsx")
    assert len(dre.evaluate(good, tmp_path / "two.xlsx", sheet="first").weights) == 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exclude": ["nme"]}, "The setting exclude names 'nme', which is no column of the real table"),
        ({"by": "nme"}, "The setting by names 'nme', which is no column of the real table"),
        ({"target": "nme"}, "The setting target names 'nme', which is no column of the real table"),
        ({"by": "name", "exclude": "name"}, "The setting by names 'name', which is not a compared column"),
        ({"weight": "name"}, "weight in column name that is missing, negative or no number, such as in data row 1"),
        ({"types": {"name": "numeric"}}, "has a column, name, that is declared numeric and has no such value"),
        ({"date_format": ["%Q"]}, "Bad setting date_format: .*%Q"),
        ({"copies": "nme"}, "The setting copies names 'nme', which is no column of the release"),
        ({"require": "privacy"}, "Bad setting require: .*'fidelity', 'rules', 'structure', 'purposes' or 'disclosure'"),
        ({"device": "cuda"}, "The setting device is cuda, but PyTorch can use no GPU"),
    ],
    ids=str,
)
def test_a_setting_that_does_not_fit_is_refused(good, options, cause):
    with pytest.raises(dre.InputError, match=cause):
        dre.evaluate(good, good, **options)
