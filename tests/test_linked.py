"""Linked tables: one verdict, faults that are named by their link, and clear errors."""

import json

import pandas as pd
import pyarrow.parquet as parquet
import pytest

import dre
from dre.config import Config
from dre.io.databases import open_input
from dre.linked.layout import lay_out
from dre.simulate import CLINIC_LINKS, CLINIC_ORDER, clinic
from dre.store.releases import Inbox
from tests.helpers import check_of, quick_report, results

PATIENTS = 600


def report_on(real, release, **options):
    return quick_report(real, release, **{"links": CLINIC_LINKS, "order": CLINIC_ORDER, "models": "tables"} | options)


def layout_of(real, release, **options):
    settings = dre.Settings(**{"links": CLINIC_LINKS} | options)
    sides = {"real": real, "synthetic": release}
    return lay_out({role: open_input(each, role, settings) for role, each in sides.items()}, settings)[0]


def saved(tables, folder):
    folder.mkdir(parents=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def sides(rng):
    return clinic(PATIENTS, rng), clinic(PATIENTS, rng)


def test_fresh_people_pass_in_any_order_and_from_files_and_are_stored_whole(sides, tmp_path):
    report = report_on(*sides)
    assert (report.verdict.status, report.units.column, report.units.real) == ("pass", "patients.patient_id", PATIENTS)
    roles = {"patients": "units", "visits": "child", "prescriptions": "child", "regions": "lookup"}
    assert {each.name: each.role for each in report.tables} == roles
    assert "visits.pressure" in [each.name for each in report.columns if each.used]

    shuffled = {name: table.sample(frac=1, random_state=0) for name, table in sides[1].items()}
    (saved(shuffled, tmp_path / "release") / "README.md").write_text("No table.")
    assert results(report_on(saved(sides[0], tmp_path / "real"), tmp_path / "release")) == results(report)

    store = dre.Store(tmp_path / "store")
    published = store.publish(report, "clinic", "fresh", {"real": "a", "synthetic": "b"})
    assert store.latest("clinic", "fresh").tables == report.tables
    rows = parquet.read_table(store.locate(published, "rows.parquet")).to_pandas().query("side == 'synthetic'")
    assert rows.table.value_counts().to_dict() == {name: len(sides[1][name]) for name in list(roles)[:3]}


def wrong_parents(tables, rng):
    tables["visits"]["patient_id"] = rng.permutation(PATIENTS)[tables["visits"].patient_id - 1] + 1


def too_few_children(tables, rng):
    tables["prescriptions"] = tables["prescriptions"].drop_duplicates("visit_id")


def orphans(tables, rng):
    tables["prescriptions"].loc[::100, "visit_id"] = -1


def repeated_keys(tables, rng):
    tables["patients"] = pd.concat([tables["patients"], clinic(3, rng)["patients"]])


def wrong_grandparents(tables, rng):
    tables["prescriptions"]["dose"] = rng.permutation(tables["prescriptions"].dose)


def changed_lookup(tables, rng):
    tables["regions"].loc[4, "name"] = "atlantis"


def no_children(tables, rng):
    tables["prescriptions"] = tables["prescriptions"][:0]


@pytest.mark.parametrize(
    ("spoil", "fault", "table", "words"),
    [
        (wrong_parents, "order", "visits", "visits.date is before patients.registered"),
        (too_few_children, "count", "prescriptions", "along the link prescriptions.visit_id=visits.visit_id"),
        (orphans, "orphans", "prescriptions", "prescriptions.visit_id matches no visits.visit_id in 1"),
        (repeated_keys, "repeated key", "patients", "patients.patient_id is repeated in 0.5%"),
        (wrong_grandparents, "relatives", "prescriptions", "patients.age"),
        (changed_lookup, "lookup", "regions", "20% of its rows, in regions.name"),
        (no_children, "count", "prescriptions", "100% of synthetic visits have none"),
    ],
)
def test_a_fault_along_a_link_fails_and_is_named(sides, rng, spoil, fault, table, words):
    spoil(sides[1], rng)
    report = report_on(*sides)
    first = report.structure[0]
    assert (report.verdict.status, first.fault, first.table) == ("fail", fault, table)
    assert words in first.description


def test_each_table_has_its_own_findings_and_takes_its_own_settings(sides):
    sides[1]["visits"]["pressure"] += 40
    sides[1]["patients"]["sex"] = "female"
    report = report_on(*sides, exclude="patients.sex", rules="visits.pressure < 190", analyses="pressure ~ blood_type")
    statuses = {each.name: each.checks[0].status for each in report.tables if each.checks}
    assert statuses == {"patients": "pass", "visits": "fail", "prescriptions": "pass"}
    assert max(report.columns, key=lambda each: each.blame).name == "visits.pressure"
    assert [each.columns for each in report.rules if each.declared] == [["visits.pressure"]]
    assert (len(report.analyses), check_of(report, "purposes").status) == (1, "pass")


def test_real_people_fail_disclosure_even_with_new_children_or_nothing_but_names(sides, rng):
    real, release = sides
    report = report_on(real, release | {"patients": real["patients"]})
    assert check_of(report, "disclosure").reasons[0].startswith("In patients: ")
    assert set(report.exposed_rows.table) == {"patients"}
    names = real["patients"][["patient_id"]].assign(
        email=[f"{rng.bytes(5).hex()}@example.org" for _ in range(PATIENTS)]
    )
    tables = ({"patients": names, "visits": each["visits"]} for each in sides)
    report = report_on(*tables, links=CLINIC_LINKS[1])
    assert "real values of email" in check_of(report, "disclosure").reasons[0]


def test_people_who_are_unique_only_across_tables_are_found(rng):
    def tables():
        people = pd.DataFrame({"person_id": range(1_500)})
        return {
            name: people.assign(**{f"{name}{n}": rng.choice([*"abcde"], 1_500) for n in range(3)}) for name in "pqrs"
        }

    real, links = tables(), [f"{name}.person_id=p.person_id" for name in "qrs"]
    release = {name: pd.concat([real[name][:30], table[30:]]) for name, table in tables().items()}
    report = report_on(real, release, links=links, order=())
    assert (report.copying.histories.count, check_of(report, "disclosure").status) == (30, "fail")
    assert report.exposed_rows.real_row.tolist() == list(range(30))


def with_doctors(tables, rng):
    """Each visit gets a second parent, of which there are more than a small sample holds."""
    doctors = pd.DataFrame({"doctor_id": range(3_000), "fee": rng.normal(50, 9, 3_000).round(1)})
    visits = tables["visits"].assign(doctor_id=rng.integers(3_000, size=len(tables["visits"])))
    return tables | {
        "doctors": doctors,
        "visits": visits.eval("paid = @doctors.fee.values[doctor_id] + 5", engine="python"),
    }


def test_tables_larger_than_their_samples_keep_units_whole_and_find_their_other_parents(rng):
    real, release = (with_doctors(clinic(2_000, rng), rng) for _ in range(2))
    options = {"links": [*CLINIC_LINKS, "visits.doctor_id=doctors.doctor_id"], "training_rows": 1_500}
    assert report_on(real, release, holdout=with_doctors(clinic(300, rng), rng), **options).verdict.status == "pass"
    release["visits"]["doctor_id"] = rng.permutation(release["visits"].doctor_id)
    found = report_on(real, release, **options).structure[0]
    assert (found.columns, found.link) == (["visits.paid", "doctors.fee"], "visits.doctor_id=doctors.doctor_id")


def test_a_lookup_needs_the_look_of_one_and_to_be_shared(rng):
    def shop(name):
        parents = pd.DataFrame({"key": range(50), "size": rng.normal(size=50)})
        return {name: parents, "sales": pd.DataFrame({"key": rng.integers(50, size=2_000), "sum": rng.random(2_000)})}

    def is_lookup(name, is_shared, **options):
        real, release = shop(name), shop(name)
        release[name] = real[name] if is_shared else release[name]
        return bool(layout_of(real, release, links=f"sales.key={name}.key", **options).tables[name].lookup)

    assert (is_lookup("stores", True), is_lookup("stores", False), is_lookup("stores", True, unit="stores.key")) == (
        True,
        False,
        False,
    )
    assert (is_lookup("customers", True), is_lookup("t1", True), is_lookup("t1", True, lookups="t1")) == (
        False,
        False,
        True,
    )


def test_sdv_relationships_give_the_links(sides, tmp_path):
    ends = {"parent_table_name": "patients", "child_table_name": "visits"}
    keys = {"parent_primary_key": "patient_id", "child_foreign_key": "patient_id"}
    tables = {"patients": {"columns": {"age": {"sdtype": "categorical"}}}, "visits": {"columns": {}}}
    (path := tmp_path / "metadata.json").write_text(json.dumps({"tables": tables, "relationships": [ends | keys]}))
    report = quick_report(*({name: each[name] for name in tables} for each in sides), metadata=path, models="tables")
    assert report.tables[1].links == ["visits.patient_id=patients.patient_id"]
    assert next(each.kind for each in report.columns if each.name == "patients.age") == "categorical"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": "visits=patients"}, "cannot be read"),
        ({"links": "visits.patient_id=people.patient_id"}, "real database lacks people"),
        ({"links": "visits.person=patients.patient_id"}, "real table visits has no column 'person'"),
        ({"links": [*CLINIC_LINKS, "patients.age=visits.visit_id"]}, "cycle: .*visits → patients"),
        ({"links": "patients.patient_id=visits.patient_id"}, "Write the child first"),
        ({"links": "visits.date=patients.patient_id"}, "most real rows have no parent"),
        ({"exclude": "visits.age"}, "exclude names 'visits.age'"),
        ({"rules": "visits.date >= patients.registered"}, "several tables"),
        ({"lookups": "towns"}, "no table of the real"),
        ({"weight": "age"}, "single table only"),
    ],
)
def test_links_and_settings_that_cannot_be_used_are_refused(sides, options, message):
    with pytest.raises(dre.InputError, match=message):
        layout_of(*sides, **options)


def test_a_folder_is_a_release_once_it_is_whole(sides, tmp_path):
    dataset = {"real": str(saved(sides[0], tmp_path / "real")), "inbox": "inbox", "settings": {"links": CLINIC_LINKS}}
    inbox = Inbox(Config(path=tmp_path / "dre.toml", datasets={"clinic": dataset}), "clinic")
    visits = sides[1].pop("visits")
    folder = saved(sides[1], tmp_path / "inbox" / "march")
    assert inbox.release("march").awaited_tables() == ["visits"]
    with pytest.raises(dre.InputError, match=r"synthetic folder \(march\) lacks visits"):
        inbox.release("march").digests()
    visits.to_parquet(folder / "Visits.parquet")
    digest = inbox.release("march").digests()["synthetic"]
    assert (list(inbox.stamps()), inbox.release("march").awaited_tables()) == (["march"], [])
    visits[1:].to_parquet(folder / "Visits.parquet")
    assert inbox.release("march").digests()["synthetic"] != digest
