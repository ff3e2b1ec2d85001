"""Nothing that is published rests on one to four real rows."""

import re

import numpy as np
import pandas as pd
import pytest

import dre
from dre import simulate
from tests.helpers import column

RARE_LABEL, EXTREME = "Zanzibarian", 987_654_321
# The extreme may be printed whole, rounded or with an exponent. Times and identifiers hold its first digits by chance.
DISCLOSED = re.compile(rb"Zanzibarian|987654321|(?<![\w.-])98765\d{4}\b|987,65\d,\d{3}|9\.8765\d*[eE]\+?0?8")


def test_the_search_for_the_extreme_finds_its_forms_and_no_time_of_day():
    for form in ("{}", "{:,}", "{:.1f}", "{:g}", "{:e}"):
        assert DISCLOSED.search(f"up to {form.format(EXTREME)} or".encode())
    assert DISCLOSED.search(f"up to {round(EXTREME, -4)} or".encode())
    assert not DISCLOSED.search(b"18:35:19.876543 18:35:10.987654 0.98765 a987654012f")


def test_a_rare_label_an_extreme_and_markup_stay_out_of_every_output(workspace):
    real = simulate.census(600, np.random.default_rng(0)).replace("north", "<b>north</b>")
    real.loc[:2, "region"], real.loc[5, "income"] = RARE_LABEL, EXTREME
    real.to_csv(workspace.folder / "real.csv", index=False)
    pd.concat([real[real["region"] != "<b>north</b>"], *[real[:6]] * 30]).to_csv(
        workspace.folder / "copied.csv", index=False
    )
    (workspace.folder / "ragged.csv").write_text(
        (workspace.folder / "copied.csv").read_text() + f"{RARE_LABEL},{EXTREME}\n"
    )
    runs = [
        workspace.run("run", "real.csv", name, "--by", "region", "--target", "income")
        for name in ("copied.csv", "ragged.csv")
    ]
    assert [run.returncode for run in runs] == [0, 2]
    assert workspace.versions() == ["real/copied/v1"]
    files = [
        *(workspace.folder / "dre-store/reports").rglob("*"),
        *workspace.prefect_home.rglob("*"),
        *workspace.scratch.rglob("*"),
    ]
    for content in [path.read_bytes() for path in files if path.is_file()] + [
        (run.stdout + run.stderr).encode() for run in runs
    ]:
        assert not DISCLOSED.findall(content)
    page = (workspace.folder / "dre-store/reports/real/copied/v1/report.html").read_text()
    assert "&lt;b&gt;north" in page
    assert "<b>north" not in page


@pytest.mark.parametrize("count", [1, 4])
def test_a_few_real_rows_cannot_be_counted_even_by_subtraction(count):
    def report_with(rare_rows):
        labels = ["a"] * (300 - rare_rows) + ["b"] * 200 + [None] * rare_rows
        return dre.evaluate(pd.DataFrame({"x": labels}), pd.DataFrame({"x": ["a", "b", None] * 150}), by="x")

    few, none = report_with(count), report_with(0)
    assert column(few, "x").histogram == column(none, "x").histogram
    assert few.findings == none.findings
    assert [(r.real_share, r.fault) for r in few.regions if "is missing" in r.description] == [(0, "invented")]


def test_an_unexpected_error_loses_its_text_and_its_context():
    from tasks.guard import guarded

    with pytest.raises(dre.DreError, match="ValueError") as caught:
        guarded(float)(RARE_LABEL)
    assert RARE_LABEL not in str(caught.value)
    assert caught.value.__context__ is None
