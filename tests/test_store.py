import hashlib
import html
import json
import shutil
import stat
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import fsspec
import numpy as np
import pandas as pd
import pytest

import dre
from dre.names import checked_name, name_after
from dre.store import storage, versions
from dre.store.releases import Release
from tests.helpers import ROOT, disclosure_report, results

DIGESTS = {"real": hashlib.sha256(b"real").hexdigest(), "synthetic": "b"}


@pytest.fixture(params=["local", "s3"])
def location(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "a [store]")


def publish(location, report, release="r", **digests):
    return dre.Store(location).publish(report, "d", release, DIGESTS | digests)


def contents(location, folder):
    files, root = fsspec.url_to_fs(location)
    files.invalidate_cache()
    return {path.removeprefix(f"{root}/"): files.cat_file(path) for path in files.find(f"{root}/{folder}")}


def test_a_version_is_returned_until_something_changes_and_never_changes_itself(location, passing_report, monkeypatch):
    def with_settings(**changes):
        return passing_report.with_provenance(settings=passing_report.provenance.settings | changes)

    assert publish(location, passing_report).version == 1
    first = contents(location, "reports/d/r/v1")
    assert sorted(first) == ["reports/d/r/v1/report.html", "reports/d/r/v1/report.json"]
    assert publish(location, with_settings(memory_mb=5)).version == 1
    assert publish(location, passing_report, synthetic="c").version == 2
    assert publish(location, with_settings(seed=1), synthetic="c").version == 3
    assert publish(location, passing_report).version == 4
    monkeypatch.setattr(versions, "code_version", lambda: "upgraded")
    assert dre.Store(location).current("d", "r", DIGESTS, dre.Settings()) is None
    assert dre.Store(location).current("d", "r", DIGESTS, dre.Settings(), any_code=True).version == 4
    assert contents(location, "reports/d/r/v1") == first


def test_two_processes_publishing_at_once_give_one_version(location, passing_report):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for release in "abcdef":
            rivals = [passing_report.with_provenance(timings={"rival": rival}) for rival in (0, 1)]
            first, second = pool.map(publish, [location] * 2, rivals, [release] * 2)
            assert (first.version, first.provenance) == (1, second.provenance)
    assert len(contents(location, "reports/d")) == 12


def test_a_failed_write_leaves_no_partial_version(tmp_path, passing_report, monkeypatch):
    for failing_write in range(1, 6):
        location, writes = tmp_path / str(failing_write), iter(range(1, 99))

        def fsync(descriptor, writes=writes, failing_write=failing_write):
            if next(writes) == failing_write:
                raise OSError(28, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(storage.os, "fsync", fsync)
            with pytest.raises(dre.InputError, match="No space"):
                publish(location, passing_report)
        assert len(list(location.glob("reports/d/r/v*/*"))) == 2 * len(list(location.glob("reports/d/r/v*")))
        assert not list(location.glob("private/.staging*"))
        assert publish(location, passing_report).version == 1


def test_rows_are_private_and_hashes_are_keyed(tmp_path, passing_report):
    report, other = publish(tmp_path / "one", passing_report), publish(tmp_path / "two", passing_report)
    assert report.provenance.real.keyed_hash != other.provenance.real.keyed_hash
    assert DIGESTS["real"] not in report.to_json()
    for path in [tmp_path / "one/private", *(tmp_path / "one/private").rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077
    rows = pd.read_parquet(dre.Store(tmp_path / "one").locate(report, "rows.parquet"))
    np.testing.assert_array_equal(rows["weight"][rows["side"] == "synthetic"], passing_report.weights)
    np.testing.assert_array_equal(rows["ratio"][rows["side"] == "real"], passing_report.real_ratios)


def test_the_private_rows_say_which_synthetic_row_exposes_whom(tmp_path, real, fresh):
    report = publish(tmp_path, disclosure_report(real[:600], pd.concat([fresh[:560], real[100:140]])))
    rows = pd.read_parquet(dre.Store(tmp_path).locate(report, "rows.parquet")).dropna(subset="reason")
    assert rows[["side", "row", "exposes", "reason"]].to_numpy().tolist() == [
        ["synthetic", 560 + each, 100 + each, "verbatim copy"] for each in range(40)
    ]


def test_history_says_what_changed(tmp_path, real, fresh, failing_report):
    publish(tmp_path, failing_report, "january", holdout="h")
    latest = publish(tmp_path, dre.evaluate(real, fresh), "february #2")
    assert [entry.release for entry in latest.history] == ["january", "february #2"]
    assert latest.history[1].changes[0].startswith("Better: the score went from 0.8")
    assert any("hours" in change for change in latest.history[1].changes)
    assert "./d/february%20%232/v1/report.html" in (tmp_path / "reports/index.html").read_text()


def test_a_store_of_format_1_opens_whole_and_takes_a_new_version(workspace):
    """The store and its simulated tables were written by `dre run` at commit 5f883be."""
    shutil.copytree(ROOT / "tests/data/format-1", folder := workspace.folder / "old")
    before, store = contents(str(folder / "store"), "reports/census"), dre.Store(folder / "store")
    old = store.latest("census", "january")
    assert old.model_dump(mode="json", exclude_unset=True) == json.loads(
        before["reports/census/january/v1/report.json"]
    )
    assert (old.schema_version, old.verdict.checks) == (1, [])
    assert all(reason in html.unescape(old.to_html()) for reason in old.verdict.reasons)

    tables = {"real": str(folder / "real.csv"), "synthetic": str(folder / "january.csv")}
    release = Release("census", "january", tables, str(folder / "store"), dre.Settings(models="trees"))
    assert release.current_report(release.digests(), any_code=True) == old
    new = store.publish(
        dre.evaluate(*tables.values(), settings=release.settings), "census", "january", release.digests()
    )
    assert [(each.version, each.schema_version) for each in store.reports("census")] == [(1, 1), (2, 2)]
    assert old.utility.interval[0] < new.utility.score < old.utility.interval[1]
    assert before.items() < contents(str(folder / "store"), "reports/census").items()
    index = (folder / "store/reports/index.html").read_text()
    assert ("january/v1/report.html" in index, "january/v2/report.html" in index, "DAMAGED" in index) == (
        True,
        True,
        False,
    )
    history = json.loads(workspace.run("history", "census", "--store", folder / "store", "--json").stdout)
    assert [(entry["version"], entry["status"]) for entry in history] == [
        (1, old.verdict.status),
        (2, new.verdict.status),
    ]


def test_a_report_of_format_1_opens_whole():
    path = ROOT / "tests/data/report-format-1.json"
    report = dre.Report.model_validate_json(path.read_bytes())
    assert results(report)["verdict"]["status"] == "fail"
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(path.read_bytes())
    assert "islands" in report.to_html()


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\\b", ".secret", "a\nb", "x" * 300, "index.html"])
def test_names_cannot_leave_the_store(name):
    with pytest.raises(dre.InputError):
        checked_name(name, "release")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("a/b.csv.gz", "b"),
        ("v1.2.parquet", "v1.2"),
        ("2024.01", "2024.01"),
        ("s3://b/r.CSV?k=1", "r"),
        ("folder/", "folder"),
    ],
)
def test_a_release_is_named_after_its_file(path, name):
    assert name_after(path) == name
