"""Totals, notes and row names are no records, and a record is never taken for one of them."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import dre
from dre.columns.matching import match_names
from dre.io import delimited
from tests import writers
from tests.helpers import is_same, quick_report, read_table


@pytest.fixture(scope="module")
def table(real):
    return real[:200][["region", "age", "sex", "hours", "income"]]


def n_rows(path):
    return read_table(path, "real").outline.n_rows


@pytest.mark.parametrize(
    "cells", ["K700", "A700", "B203", "A202", "H1 H2", "H5", "A260 B261 K9000", "XFD3000", "Z1048576"]
)
def test_a_stray_note_in_a_workbook(table, tmp_path, cells):
    table.to_excel(path := tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    for cell in cells.split():
        book.active[cell] = "checked by the office"
    book.save(path)
    assert is_same(path, table)


def totals(table, label="Total", how="sum"):
    return table.select_dtypes("number").agg([how]).assign(region=label)


FOOTERS = {
    "total": totals,
    "no label": lambda table: totals(table, None),
    "another language": lambda table: totals(table, "Yhteensä"),
    "pandas' own": lambda table: table.sum().to_frame().T,
    "one column": lambda table: totals(table, None)[["income"]],
    "dashes": lambda table: totals(table).assign(sex="-"),
    "out of date": lambda table: totals(table[:150], "Grand total:"),
    "total and mean": lambda table: pd.concat([totals(table), totals(table, "Mean", "mean")]),
    "apart, with a note": lambda table: pd.concat(
        [pd.DataFrame([{}]), totals(table), pd.DataFrame([{"region": "Source: survey"}])]
    ),
    "empty rows": lambda table: pd.DataFrame([{}] * 50),
}
SAVE = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.txt": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVE)
@pytest.mark.parametrize("footer", FOOTERS)
def test_a_footer_is_left_out(table, tmp_path, footer, name):
    SAVE[name](pd.concat([table, FOOTERS[footer](table)]), tmp_path / name)
    assert is_same(table, tmp_path / name)


def test_totals_above_the_records_are_left_out_and_the_report_says_so(table, tmp_path):
    pd.concat([totals(table), table]).to_csv(tmp_path / "t.csv", index=False)
    provenance = quick_report(tmp_path / "t.csv", table).provenance
    assert provenance.real.rows == 200
    assert provenance.sampling == ["Rows of totals or notes in the real table were not read as records."]


def test_totals_under_many_blocks(real, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 20_000)
    pd.concat([real, totals(real, None)]).to_csv(tmp_path / "t.csv", index=False)
    assert n_rows(tmp_path / "t.csv") == len(real)


def test_subtotals_are_refused(table, tmp_path):
    groups = [each for name, rows in table.groupby("region") for each in (rows, totals(rows, f"{name} Total"))]
    for total in totals(table, "Grand Total"), totals(pd.concat(groups), "Total"):
        pd.concat([*groups, total]).to_csv(tmp_path / "t.csv", index=False)
        with pytest.raises(dre.InputError, match="subtotals"):
            n_rows(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "last",
    [{"income": 9e9}, {"region": "Total"}, {"age": None, "hours": None, "income": None, "sex": None}],
    ids=["an outlier", "a firm named Total", "mostly missing"],
)
def test_an_odd_last_record_is_kept(table, tmp_path, last):
    pd.concat([table, table[:1].assign(**last)]).to_csv(tmp_path / "t.csv", index=False)
    assert n_rows(tmp_path / "t.csv") == 201


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(20, 200),
    width=st.integers(1, 6),
    gaps=st.sampled_from([0, 0.02, 0.3, 0.6]),
    order=st.sampled_from([0, 1, -1]),
)
@example(seed=22863307, rows=20, width=2, gaps=0.02, order=0)  # The last record has a label of two words, and a gap.
def test_no_record_with_a_value_is_lost(tmp_path, seed, rows, width, gaps, order):
    rng = np.random.default_rng(seed)
    makers = [
        lambda: rng.pareto(1, rows).round(2),
        lambda: rng.poisson(0.1, rows),
        lambda: rng.normal(size=rows),
        lambda: rng.choice(["Total", "all", "north side", "min"], rows, p=[0.02, 0.02, 0.94, 0.02]),
    ]
    table = pd.DataFrame({f"c{n}": makers[rng.integers(4)]() for n in range(width)})
    table = table.mask(rng.random(table.shape) < gaps)
    table = table.sort_values("c0", ascending=order > 0) if order else table
    table.dropna(how="all").to_csv(tmp_path / "t.csv", index=False)
    if len(table.dropna(how="all")) >= 20:
        assert n_rows(tmp_path / "t.csv") == len(table.dropna(how="all"))


@pytest.mark.parametrize("names", [range(1, 201), [f"car {n}" for n in range(200)]], ids=["numbers", "words"])
@pytest.mark.parametrize("options", [{"sep": "\t"}, {"sep": ","}, {"sep": " ", "quoting": 2}], ids=str)
@pytest.mark.parametrize("width", [1, 2, 5])
def test_row_names_without_a_header_cell(table, tmp_path, names, options, width):
    table = table.iloc[:, :width]
    table.set_axis(names).to_csv(tmp_path / "t.txt", index_label=False, na_rep="NA", **options)
    assert is_same(table, tmp_path / "t.txt")


@pytest.mark.parametrize("text", ["Survey\nid,x\n", "Survey, 2025\nid,x,y\n", "full name\n"])
def test_a_title_or_a_column_of_words_is_not_taken_for_row_names(tmp_path, text):
    header = text.splitlines()[-1].split(",")
    (tmp_path / "t.csv").write_text(text + "".join(",".join([f"{n} b"] * len(header)) + "\n" for n in range(30)))
    assert read_table(tmp_path / "t.csv", "real").rows.names == header


NAMES = ["2020 income ($)", "price ($)", "price (€)", "% done", "if", "a b", "a-b", "a.b", "_z", "größe/m²"]


@writers.needs_r
@pytest.mark.parametrize("options", ["", ", quote = FALSE", ", quote = FALSE, row.names = FALSE"])
def test_names_as_r_rewrites_them(rng, tmp_path, options):
    table = pd.DataFrame(rng.normal(size=(30, len(NAMES))).round(4), columns=NAMES)
    table.to_csv(tmp_path / "t.csv", index=False)
    writers.run_r(f"Sys.setlocale('LC_ALL', 'C.UTF-8'); write.table(read.csv('t.csv'), 'r.txt'{options})", tmp_path)
    assert is_same(table, tmp_path / "r.txt")
    assert is_same(tmp_path / "r.txt", table)


def test_names_as_sas_rewrites_them_match_and_other_names_do_not():
    assert match_names(["2020 income ($)"], ["_2020_income____"])
    assert not match_names(["price ($)", "x1"], ["price (€)", "1x"])
