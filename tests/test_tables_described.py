"""What a file says about itself counts: missing codes, value labels, date formats, logs and metadata."""

import json

import deltalake
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dre
from tests import writers
from tests.helpers import column, encode, is_same, quick_report

WRITE = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


@pytest.fixture
def save(tmp_path):
    def saved(suffix, values, **description):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{suffix}"
        WRITE[suffix](frame(values), path, **{key: {"x": value} for key, value in description.items()})
        return path

    return saved


def frame(values):
    return pd.DataFrame({"x": list(values) * 12})


def test_spss_missing_codes_are_states_and_equal_the_same_codes_elsewhere(save):
    values = [1.5, 2, 3, 4, 5, -8, -9, None]
    path = save("sav", values, missing_ranges=[{"lo": -9, "hi": -1}])
    assert is_same(path, frame(values))
    assert is_same(frame(values), path)
    assert {"-8", "-9", "(missing)"} <= set(encode(path, path).descriptions.bins["x"].names)
    assert not is_same(path, save("sav", [1.5, 2, 3, 4, 5, -9, -8, None], missing_ranges=[-8, -9]))
    assert is_same(path, frame([1.5, 2, 3, 4, 5, None, None, None]), missing=["-8", "-9"])
    assert is_same(save("sav", ["a", "DK"], missing_ranges=["DK"]), frame(["a", "DK"]))


@pytest.mark.parametrize("tags", [(".a", ".b"), ("a", "b"), ("A", "B"), (".A", ".B")], ids=str)
def test_stata_missing_codes(save, tags):
    path = save("dta", [1.125, 2.5, 3.0, "a", "b", None], missing_user_values=["a", "b"])
    assert encode(path, path).descriptions.bins["x"].names == ("1.125", "2.5", "3", ".a", ".b", "(missing)")
    assert is_same(path, frame([1.125, 2.5, 3, *tags, None]))
    assert not is_same(frame([1.125, 2.5, 3, *tags[::-1], None]), path)
    assert not is_same(path, frame([1.125, 2.5, 3, None, None, None]))


def test_missing_codes_among_dates_and_labels(save):
    path = save("dta", [0, 1, 366, "a"], missing_user_values=["a"], variable_format="%td")
    assert is_same(path, frame(["01jan1960", "02jan1960", "01jan1961", ".a"]))
    labels = {1: "low", 2: "high", "a": "refused"}
    path = save("dta", [1, 2, "a"], missing_user_values=["a"], variable_value_labels=labels)
    assert is_same(path, frame(labels.values()))
    assert is_same(path, frame([1, 2, ".a"]))


@writers.needs_r
def test_sas_missing_codes(tmp_path):
    rows = "rows <- data.frame(x = rep(c(1, 2, 3, haven::tagged_na('A', 'Z'), NA), 12), y = 1)"
    writers.run_r(f"{rows}; haven::write_sas(rows, 't.sas7bdat'); haven::write_xpt(rows, 't.xpt')", tmp_path)
    for name in ("t.sas7bdat", "t.xpt"):
        assert is_same(tmp_path / name, frame([1, 2, 3, "A", "Z", "."]).assign(y=1))
        assert not is_same(tmp_path / name, frame([1, 2, 3, "Z", "A", "."]).assign(y=1))


@pytest.mark.parametrize(
    "labels", [{"f": "female", "m": "male"}, {"01": "north", "02": "south"}, {1: "2019", 2: "2020"}], ids=str
)
def test_value_labels_are_used_if_the_other_table_uses_them(save, labels):
    path = save("sav", labels, variable_value_labels=labels)
    for values in labels.keys(), labels.values():
        assert is_same(path, frame(values))
        assert is_same(frame(values), path)


def test_two_files_are_compared_by_their_labels(save):
    real = save("sav", [1, 1, 2], variable_value_labels={1: "north", 2: "south"})
    assert is_same(real, save("dta", [0, 0, 5], variable_value_labels={0: "north", 5: "south"}))
    assert not is_same(real, save("sav", [1, 1, 2], variable_value_labels={2: "north", 1: "south"}))
    assert is_same(real, save("sav", [1, 1, 2], variable_value_labels={1: "Nord", 2: "Süd"}))


def test_a_model_fitted_on_labels_scores_a_file_of_codes(save):
    model = dre.DensityRatio("trees").fit(frame("aaab" * 9), frame("abbb" * 9))
    path = save("sav", [1, 2], variable_value_labels={1: "a", 2: "b"})
    assert model.ratio(path)[:2] == pytest.approx([3, 1 / 3], rel=0.2)


SPSS_DAY = (pd.Timestamp("1960").as_unit("s") - pd.Timestamp("1582-10-14").as_unit("s")).total_seconds()
DAYS = np.array([0, 366, -365, 21_915])  # 1 January of 1960, 1961, 1959 and 2020
TIME_FORMATS = [
    *(
        ("xpt", name, DAYS)
        for name in ["MONNAME3.", "YEAR4.", "YYQ6.", "JULIAN7.", "WORDDATE18.", "NLDATE20.", "EURDFDD10.", "DOWNAME."]
    ),
    *(
        ("xpt", name, DAYS * 86_400)
        for name in ["DTDATE9.", "DTMONYY7.", "E8601DZ.", "E8601DN10.", "NLDATM30.", "TOD8."]
    ),
    *(("sav", name, DAYS * 86_400 + SPSS_DAY) for name in ["QYR8", "MOYR8", "WKYR10", "JDATE7", "SDATE10", "EDATE10"]),
    *(("dta", name, DAYS) for name in ("%tdMonth_dd,_CCYY", "%-td", "%dD_m_Y")),
    *(("dta", name, DAYS * 86_400_000) for name in ("%tcCCYY-NN-DD_HH:MM", "%tC")),
    *(("dta", f"%t{unit}", np.array([0, 1, -1, 60]) * n) for unit, n in {"w": 52, "m": 12, "q": 4, "h": 2}.items()),
    ("dta", "%ty", np.array([1960, 1961, 1959, 2020])),
]


@pytest.mark.parametrize(("suffix", "shown_as", "numbers"), TIME_FORMATS, ids=[name for _, name, _ in TIME_FORMATS])
def test_every_date_format_marks_a_date(save, suffix, shown_as, numbers):
    path = save(suffix, numbers.astype(float), variable_format=shown_as)
    assert encode(path, path).columns[0].kind == "date"
    assert is_same(path, frame(pd.to_datetime(["1960", "1961", "1959", "2020"])))


@pytest.mark.parametrize(("suffix", "shown_as"), [("xpt", "DOLLAR8."), ("sav", "WKDAY9"), ("dta", "%9.0g")])
def test_other_formats_mark_none(save, suffix, shown_as):
    path = save(suffix, [1.0, 2.0], variable_format=shown_as)
    assert encode(path, path).columns[0].kind == "numeric"


def test_a_latin_1_transport_file(save):
    path = save("xpt", ["Z#rich", "Bern town"])
    path.write_bytes(path.read_bytes().replace(b"Z#rich", "Zürich".encode("latin-1")))
    assert is_same(path, frame(["Zürich", "Bern town"]))


def test_a_delta_table_means_its_live_files(real, tmp_path):
    table = real[:200].drop(columns="interviewed").replace("north", "far north/é")
    deltalake.write_deltalake(tmp_path, table.assign(age=0), partition_by=["region"])
    deltalake.write_deltalake(tmp_path, table[:150], mode="overwrite")
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    deltalake.write_deltalake(tmp_path, table[150:], mode="append")
    deltalake.DeltaTable(tmp_path).delete("age > 60")
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    found = encode(tmp_path, table[table["age"] <= 60]).sample
    assert sorted(found.rows.hashes()[: found.n_real]) == sorted(found.rows.hashes()[found.n_real :])


DELTA_FAULTS = {
    "deletion vectors": (1, {"add": {"path": "a.parquet", "deletionVector": {"cardinality": 3}}}),
    "column mapping": (1, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}),
    "features": (1, {"protocol": {"readerFeatures": ["v2Checkpoint"]}}),
    "outside its folder": (1, {"add": {"path": "../a.parquet"}}),
    "lacks some of its files": (1, {"add": {"path": "gone.parquet"}}),
    "gaps": (2, {"commitInfo": {}}),
}


@pytest.mark.parametrize("cause", DELTA_FAULTS)
def test_a_delta_table_that_its_files_alone_do_not_give_is_refused(tmp_path, cause):
    deltalake.write_deltalake(tmp_path, frame([1, 2]))
    version, action = DELTA_FAULTS[cause]
    (tmp_path / f"_delta_log/{version:020}.json").write_text(json.dumps(action))
    with pytest.raises(dre.InputError, match=f"Delta table.*{cause}"):
        encode(tmp_path, frame([1, 2]))


@pytest.mark.parametrize(("marker", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")])
def test_other_versioned_tables_are_refused_by_name(tmp_path, marker, name):
    frame([1, 2]).to_parquet(tmp_path / "a.parquet")
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).touch()
    with pytest.raises(dre.InputError, match=name):
        encode(tmp_path, frame([1, 2]))


def test_sdv_columns_that_are_not_personal_are_scored(rng, tmp_path):
    columns = {
        "state": {"sdtype": "state_abbr", "pii": False},
        "north": {"sdtype": "latitude", "pii": False},
        "city": {"sdtype": "city"},
        "day": {"sdtype": "datetime", "datetime_format": "%-m/%#d/%Y"},
    }
    (tmp_path / "m.json").write_text(json.dumps({"columns": columns}))
    table = pd.DataFrame({"north": rng.normal(size=400), "state": ["CA", "NY"] * 200, "city": "x", "day": "1/2/2020"})
    report = quick_report(table, table.assign(state="CA"), metadata=tmp_path / "m.json")
    assert [column(report, name).kind for name in columns] == ["categorical", "numeric", "key", "date"]
    assert "state is constant in the release only." in report.verdict.reasons
