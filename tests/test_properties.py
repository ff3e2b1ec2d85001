"""Generated tables end in a valid report or in a clear refusal, never in a traceback."""

import json
import os
from collections import Counter
from datetime import date, time, timedelta

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre.limits import MIN_ROWS
from dre.reports.report import json_schema
from tests.helpers import ROOT

EXAMPLES = int(os.environ.get("DRE_EXAMPLES", 60))
VALIDATOR = jsonschema.Draft202012Validator(json_schema())
TIME_TEXTS = ["2024-02-30", "03/04/2021", "12:30", "2020Q1", "05JAN20", "1 day", "P1DT2H", "Jan-20"]
TIME_FAULTS = [
    "cells hold numbers where",
    "dates can be read day first or month first",
    "text looks like dates",
    "text stands where the other table has durations",
    "years have two digits",
]

cell_kinds = [
    st.floats(),
    st.floats(-5, 5),
    st.integers(-3, 3),
    st.integers(-(2**70), 2**70),
    st.booleans(),
    st.text(max_size=6),
    st.sampled_from(
        ["NA", "", " 1", "1,5", "1.500", "N", "true", "2024-02-30", "03/04/2021", "12:30", "inf", "$5", "1e999"]
    ),
    st.sampled_from(["2020Q1", "05JAN20", "1 day", "P1DT2H", "(0, 1]", "[1 2]", "{'a': nan}", ".a", "Total", "Jan-20"]),
    st.lists(st.none() | st.floats(), max_size=2),
    st.dictionaries(st.sampled_from("ab"), st.text(max_size=1) | st.integers(), max_size=2),
    st.times(),
    st.dates(),
    st.datetimes(),
    st.timedeltas(pd.Timedelta(days=-9), pd.Timedelta(days=9)),
    st.decimals(places=2, allow_nan=False, allow_infinity=False, min_value=-1_000, max_value=1_000),
]
palettes = st.one_of(
    *(st.lists(st.none() | kind, min_size=1, max_size=12) for kind in [*cell_kinds, st.one_of(cell_kinds)])
)
column_pairs = st.tuples(palettes, st.none() | palettes)


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def has_unclear_times(cells):
    """Whether a column has times beside cells of another type, or text that reads like a time."""
    kinds = {type(cell) for cell in cells if cell is not None}
    is_mixed = len(kinds) > 1 and any(issubclass(kind, date | time | timedelta) for kind in kinds)
    return is_mixed or any(cell in TIME_TEXTS for cell in cells)


def due_refusals(columns, synthetic, file, analysed):
    """Words from each refusal that these tables give cause for. They are worked out without the library's help."""
    names = [name.strip() for name in columns]
    n_filled = (synthetic.notna() & synthetic.map(lambda cell: bool(str(cell).strip()))).any(axis=1).sum()
    causes = {
        "have no shared columns": not any(names),
        "has duplicate column names": len(set(filter(None, names))) < len(list(filter(None, names))),
        "The setting by names": analysed and not names[0],
        "is not a text file": file and b"\0" in file.read_bytes(),
        "seems to have no header": file and not all(any(map(str.isalpha, name)) for name in names),
        # In a file, empty rows may count as spacing, and the last row as a total or a note.
        "has too few rows": file and n_filled <= MIN_ROWS,
    }
    for index, (name, (own, other)) in enumerate(zip(names, columns.values(), strict=True)):
        for fault in TIME_FAULTS:
            causes[f"column, {name or f'Unnamed: {index}'}, whose {fault}"] = has_unclear_times(own + (other or []))
    return [words for words, applies in causes.items() if applies]


def check_report(report, n_real):
    VALIDATOR.validate(json.loads(report.to_json(), parse_constant=refuse_constant))
    assert dre.Report.model_validate_json(report.to_json()).to_html() == report.to_html()
    assert 0 <= report.utility.interval[0] <= report.utility.score <= report.utility.interval[1] <= 1
    assert report.weights.mean() == pytest.approx(1)
    for bar in (bar for column in report.columns for bar in column.histogram):
        assert not 0 < round(bar.real_share * n_real) < 5


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::dre.ConvergenceWarning")
def test_any_table_gives_a_report_or_a_refusal(tmp_path):
    outcomes = Counter()

    @settings(max_examples=EXAMPLES)
    @given(
        columns=st.dictionaries(st.text(max_size=5), column_pairs, min_size=1, max_size=4),
        sizes=st.tuples(st.sampled_from([20, 21, 60, 300]), st.sampled_from([20, 45, 300])),
        via_text=st.booleans(),
        analysed=st.booleans(),
        loss=st.sampled_from(["sq", "sq", "lr", "exp", "kulsif"]),
    )
    def evaluate(columns, sizes, via_text, analysed, loss):
        rng = np.random.default_rng(0)

        def draw(side):
            chosen = {name: pair[side] or pair[0] for name, pair in columns.items()}
            return pd.DataFrame(
                {name: [cells[i] for i in rng.integers(len(cells), size=sizes[side])] for name, cells in chosen.items()}
            )

        real, synthetic = draw(0), draw(1)
        if file := via_text and tmp_path / "table.csv":
            synthetic.to_csv(file, index=False, quoting=1)
        options = dict.fromkeys(["by", "target"], next(iter(columns))) if analysed else {}
        try:
            report = dre.evaluate(real, file or synthetic, permutations=19, centres=30, loss=loss, **options)
        except dre.InputError as refusal:
            assert any(words in str(refusal) for words in due_refusals(columns, synthetic, file, analysed))
            outcomes["refusal"] += 1
        else:
            check_report(report, len(real))
            outcomes["report"] += 1

    evaluate()
    assert outcomes["report"] >= outcomes.total() / 2


@pytest.mark.parametrize("cell", [0.0, "same", None])
def test_tables_in_which_no_column_varies_give_a_report(cell):
    table = pd.DataFrame({"constant": [cell] * 40})
    report = dre.evaluate(table, table, models="trees", permutations=19)
    check_report(report, len(table))
    assert report.utility.score == pytest.approx(1)


def test_the_published_schema_is_current(failing_report):
    published = json.loads((ROOT / "docs/report.schema.json").read_text())
    assert published == json_schema(), "run `make schema`"
    jsonschema.validate(failing_report.to_dict(), published)
