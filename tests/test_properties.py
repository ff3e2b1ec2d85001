"""Generated tables end in a valid report or in a clear refusal, never in a traceback."""

import json
import os

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre.reports.report import json_schema
from tests.helpers import ROOT

EXAMPLES = int(os.environ.get("DRE_EXAMPLES", 60))
VALIDATOR = jsonschema.Draft202012Validator(json_schema())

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


@settings(max_examples=EXAMPLES)
@given(
    columns=st.dictionaries(st.text(max_size=5), column_pairs, min_size=1, max_size=4),
    sizes=st.tuples(st.sampled_from([20, 21, 60, 300]), st.sampled_from([20, 45, 300])),
    via_text=st.booleans(),
    analysed=st.booleans(),
    loss=st.sampled_from(["sq", "sq", "lr", "exp", "kulsif"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::dre.ConvergenceWarning")
def test_any_table_gives_a_report_or_a_refusal(tmp_path, columns, sizes, via_text, analysed, loss):
    rng = np.random.default_rng(0)

    def draw(side):
        chosen = {name: pair[side] or pair[0] for name, pair in columns.items()}
        return pd.DataFrame(
            {name: [cells[i] for i in rng.integers(len(cells), size=sizes[side])] for name, cells in chosen.items()}
        )

    real, synthetic = draw(0), draw(1)
    if via_text:
        synthetic.to_csv(tmp_path / "table.csv", index=False, quoting=1)
        synthetic = tmp_path / "table.csv"
    options = dict.fromkeys(["by", "target"], next(iter(columns))) if analysed else {}
    try:
        report = dre.evaluate(real, synthetic, permutations=19, centres=30, loss=loss, **options)
    except dre.InputError as refusal:
        assert "cannot be read" not in str(refusal)
        return
    VALIDATOR.validate(json.loads(report.to_json(), parse_constant=refuse_constant))
    assert dre.Report.model_validate_json(report.to_json()).to_html() == report.to_html()
    assert 0 <= report.utility.interval[0] <= report.utility.score <= report.utility.interval[1] <= 1
    assert report.weights.mean() == pytest.approx(1)
    for bar in (bar for column in report.columns for bar in column.histogram):
        assert not 0 < round(bar.real_share * sizes[0]) < 5


def test_the_published_schema_is_current(failing_report):
    published = json.loads((ROOT / "docs/report.schema.json").read_text())
    assert published == json_schema(), "run `make schema`"
    jsonschema.validate(failing_report.to_dict(), published)
