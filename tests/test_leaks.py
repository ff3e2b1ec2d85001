"""dre's own reports and messages hold no identifier, no rare real value and no real row."""

import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dre
from dre.columns.identifiers import is_unique_to_a_person
from dre.features.echoes import Suspect
from dre.features.encoder import Encoder
from dre.io.headers import names_are_a_record
from dre.io.opening import open_table
from dre.io.sampling import sample_table
from dre.settings import Settings

ROWS = 600
QUICK = {"models": "tables", "permutations": 19}
WORDS = ["Oak", "Elm", "Ash", "Fir", "Yew", "Pine", "Lime", "Beech"]
PAIRS = [f"{one} {other}" for one in WORDS for other in WORDS[:5]]


def people(seed, **columns):
    """Each further column repeats the given values."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 60, ROWS),
            "income": rng.lognormal(10, 0.5, ROWS).round(2),
            "region": rng.choice(["north", "south", "east"], ROWS),
        }
    )
    return table.assign(**{name: rng.permutation(np.resize(values, ROWS)) for name, values in columns.items()})


def forty(pattern):
    return [pattern.format(k, word=PAIRS[k], hex=uuid.uuid5(uuid.NAMESPACE_OID, str(k))) for k in range(40)]


def card(number):
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(str(number)[::-1]))
    return 10 * number + -total % 10


def compared(real, release, **options):
    settings = Settings(**options)
    real, release = (sample_table(open_table(table, "real"), settings) for table in (real, release))
    return Encoder.of(real, settings).compare(release, settings)


def published(report):
    return (report.to_html() + json.dumps(report.to_dict(), ensure_ascii=False) + str(report)).lower()


IDENTIFIERS = [
    ("contact", forty("person{}@example.org")),
    ("contact", forty("person{}@example.org") + ["none"] * 200),
    ("c1", forty("+4915112345{:03}")),
    ("c1", forty("(555) 010-{:04}")),
    ("c1", forty("555.123.{:04}")),
    ("c1", forty("020 7946 {:04}")),
    ("c1", forty("123-45-{:04}")),
    ("c1", forty("DE89 3704 0044 0532 0130 {:02}")),
    ("c1", forty("GB29NWBK601613319268{:02}")),
    ("c1", forty("4111 1111 1111 {:04}")),
    ("c1", [card(411111111111000 + 7 * k) for k in range(40)]),
    ("c1", forty("192.168.100.1{:02}")),
    ("c1", forty("2001:db8::{:x}")),
    ("c1", forty("{} {word} Road")),
    ("c1", forty("Lindenstraße {}")),
    ("c1", forty("{hex}")),
    ("c1", forty("{hex.hex}")),
    ("c1", forty("Mary {word}")),
    ("customer_id", [1000 + 37 * k for k in range(40)]),
    ("CustomerID", forty("C{}")),
    ("patient", forty("P-{}")),
    ("username", forty("owl{}")),
    ("Full Name", PAIRS),
    ("surname", [pair.replace(" ", "") for pair in PAIRS]),
    ("home_address", PAIRS),
]
CATEGORIES = [
    ("product_code", forty("AB-{:04}")),
    ("product_id", forty("{hex}")),
    ("store_id", forty("S{}")),
    ("barcode", [4006381333900 + k for k in range(40)]),
    ("town", PAIRS),
    ("postcode", forty("SW{} 1AA")),
    ("zip", forty("02139-{:04}")),
    ("day", forty("19{:02}-01-15")),
    ("icd", forty("E{:02}.9")),
    ("drug", forty("0173-0682-{:02}")),
    ("app_version", forty("1.2.{}.0")),
    ("name", PAIRS),
    ("address_type", ["home", "work"]),
    ("email", ["yes", "no"]),
    ("phone", forty("Pixel {}")),
    ("customer", ["retail", "trade"]),
    ("customers", list(range(40))),
]


@pytest.mark.parametrize(("name", "values"), IDENTIFIERS + CATEGORIES)
def test_identifiers_that_repeat_are_left_out_and_categories_are_not(name, values):
    table = people(0, **{name: values})
    role = compared(table, table)[0].columns[-1].role
    assert role == ("left out" if (name, values) in IDENTIFIERS else "compared")


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("c1", "person{}@example.org", True),
        ("c1", "{hex}", True),
        ("patient_id", "{}", True),
        ("product_id", "{hex}", False),
        ("patient", "{word}", False),
        ("address", "{} Long Road", False),
        ("note", "Please write to person{}@example.org about the order", False),
    ],
)
def test_what_two_people_never_share(name, pattern, expected):
    assert is_unique_to_a_person(name, pa.array(forty(pattern))) is expected


def test_scored_identifiers_and_free_text_are_not_quoted():
    note = "the zebra in the waiting room would not take its pills again this morning"
    columns = {"channel": ["post"] * 3 + ["web"] * 3 + ["zebra@example.org"], "note": ["none", note]}
    real, release = (people(seed, username=forty("zebra{}")[:20], **columns) for seed in (0, 1))
    real.loc[real.channel == "zebra@example.org", "region"] = "north"
    real.loc[real.note == note, "age"] += 50
    release = release[release.username != "zebra0"]
    analyses = ["income ~ channel + note + username"]
    report = dre.evaluate(real, release, types={"username": "categorical"}, by="note", analyses=analyses, **QUICK)
    assert all(column.used for column in report.columns)
    assert "zebra" not in published(report)
    assert len(report.subgroups.groups) == 2
    assert any("(unquoted" in each.term for each in report.analyses[0].coefficients)


ECHOES = [
    *("insula rarissima", "INSULA-RARISSIMA", "Ínsula  Raríssima", "InsulaRarissima", "near Insula Rarissima (2)"),
    *("xinsulararissimax", "Rarissima", "lodz", "a-", "OWL7", "owl 7", "91234.56", "EUR 91.234,560", "age 97", "104"),
    *("12/03/1921", "1921-03-12", "hidden town"),
]
HARMLESS = ["NORTH", "far north", "Atlantis", "zone 2", "a+", "Springfield"]


def test_a_label_is_cleared_only_if_it_echoes_no_secret_in_any_column():
    real = people(0, username=forty("owl{}"), town=["Springfield"], blood=["A+"], born=[pd.Timestamp("1980-01-01")])
    real.loc[0, ["region", "town", "blood", "income", "age"]] = "Insula Rarissima", "Łódź", "A-", 91234.56, 97
    real.loc[1, ["town", "age", "born"]] = "Hidden Town", 104, pd.Timestamp("1921-03-12")
    release = real.assign(blood=np.resize(ECHOES[:12] + HARMLESS, ROWS), region=np.resize(ECHOES[12:] + HARMLESS, ROWS))
    comparison, (cells, _) = compared(real, release, exclude=["town"])
    echoes = comparison.descriptions.echoes
    assert {each.text for each in echoes.suspects} == {*ECHOES, *HARMLESS}
    cleared = echoes.cleared(echoes.count(cells))
    assert {each.text for each in cleared} == {*HARMLESS}
    assert Suspect("region", "NORTH") in cleared


def test_nothing_is_sought_for_a_release_with_no_text_of_its_own():
    assert compared(people(0), people(1))[0].descriptions.echoes is None


def test_a_rare_value_outside_the_sample_is_not_quoted_as_a_level_or_a_name():
    real, release = people(0, town=["Springfield"]), people(1, town=["Springfield", "Atlantis"])
    sampled = sample_table(open_table(real, "real"), Settings(training_rows=400)).rows.row_numbers
    real.loc[np.setdiff1d(real.index, sampled)[0], "town"] = "Insula Rarissima"
    release.loc[:99, "region"] = "insula rarissima"
    release = release.assign(**{"town_Insula Rarissima": 0, "ann@example.org": 1, "batch": 2})
    report = dre.evaluate(real, release, training_rows=400, by="region", **QUICK)
    assert "rarissima" not in published(report)
    assert "example.org" not in published(report)
    invented = {each.column: each.description for each in report.findings if each.fault == "invented levels"}
    assert "not quoted" in invented["region"]
    assert "“Atlantis”" in invented["town"]
    names = [column.name for column in report.columns[4:]]
    assert names == ["(column 5 of the release)", "(column 6 of the release)", "batch"]


UNIQUE_NAMES = [f"{first} {last}{end}" for first in WORDS for last in WORDS for end in ("", "son", "ley", "ford")]
RECORDS = {
    "an address alone": {"a": [f"p{k}@example.org" for k in range(99)]},
    "shapes": {"a": [f"Name{k} Surname" for k in range(99)], "b": [f"AB-{k:05}" for k in range(99)]},
    "names and labels": {"a": UNIQUE_NAMES, "b": ["F", "M"] * 128, "c": [f"{x}ia" for x in UNIQUE_NAMES]},
    "labels": {"a": ["north", "south"] * 50, "b": ["single", "married"] * 50},
    "numbers": {"a": [34, 20, 61, 47] * 25, "b": [523.27, 100.5, 900.1, 77.0] * 25},
}


@pytest.mark.parametrize("columns", RECORDS.values(), ids=RECORDS)
@pytest.mark.parametrize("route", ["csv", "xlsx", "frame"])
def test_a_first_row_of_data_is_refused_without_being_quoted(columns, route, tmp_path):
    table, path = pd.DataFrame(columns), tmp_path / ("table.xlsx" if route == "xlsx" else "table.csv")
    (table.to_excel if route == "xlsx" else table.to_csv)(path, header=False, index=False)
    source = pd.read_csv(path) if route == "frame" else path
    with pytest.raises(dre.InputError, match="no header") as refusal:
        dre.evaluate(source, source, **QUICK)
    assert str(table.iloc[0, -1]) not in str(refusal.value)


HEADERS = {
    "years": {"2019": range(1990, 2090), "2020": range(5000, 5100), "2021": range(100)},
    "quantiles": {name: np.linspace(0, 1, 100) for name in ("0.1", "0.5", "0.9")},
    "variables": {f"V{k}": [f"V{n}" for n in range(100)] for k in range(1, 10)},
    "letters": {name: list("ABCD") * 25 for name in "ABC"},
    "yes": {"yes": ["yes", "no"] * 50, "no": ["yes", "no"] * 50},
    "named after a label": {"smoker": ["smoker", "never"] * 50, "weight": range(100)},
    "capitals": {"Full Name": UNIQUE_NAMES, "Home Town": UNIQUE_NAMES[::-1]},
    "codes": {"ICD10": [f"ABC{k}" for k in range(100)]},
    "months": {"2020-01-31": range(100), "2020-02-29": range(100)},
    "joined files": {"height": ["height", *map(str, range(99))], "colour": ["colour", *["red"] * 99]},
}


@pytest.mark.parametrize("columns", HEADERS.values(), ids=HEADERS)
def test_genuine_headers_are_accepted(columns):
    assert not names_are_a_record(pa.table(pd.DataFrame(columns)))


def test_a_real_column_named_by_an_email_address_is_refused():
    table = people(0, **{"ann@example.org": [0, 1]})
    with pytest.raises(dre.InputError, match="name of column 4") as refusal:
        dre.evaluate(table, table, **QUICK)
    assert "ann@" not in str(refusal.value)
