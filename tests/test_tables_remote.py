"""Tables at URLs: their secrets stay out of every output, and a fault on the way is named as such."""

import errno

import boto3
import fsspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dre
from dre.errors import ReleaseError
from dre.io import formats
from dre.names import name_after
from dre.urls import without_secrets
from tests.helpers import free_port, is_same, quick_report, read_table
from tests.web import files_for, web_server

TOKEN = "hushXq7/t0ken.zip"


def fault_of(path):
    with pytest.raises(dre.InputError) as caught:
        read_table(str(path), "synthetic")
    assert "hushXq7" not in str(caught.value)
    return caught.value


@given(st.text("SECRT%=&:;.-_", min_size=1), st.text("SECRT%=&:/?@#.", min_size=1))
def test_no_credential_survives_in_a_url(password, query):
    assert without_secrets(f"https://user:{password}@host:1/a/b.csv?{query}") == "https://host:1/a/b.csv"
    assert without_secrets(f"http://host/b.csv#{query}") == "http://host/b.csv"
    assert without_secrets(f"zip://b.csv::sftp://user:{password}@host/a.zip") == "zip://b.csv::sftp://host/a.zip"
    assert name_after(f"http://host/b.csv.gz?{query}") == "b"


@pytest.mark.parametrize("location", ["folder/what?.csv", "a@b/c#1.csv", "s3://bucket/year=1/a@b#1.parquet"])
def test_names_that_hold_no_credential_are_left_whole(location):
    assert without_secrets(location) == location


@pytest.mark.parametrize("manner", ["whole", "ranges", "no length"])
def test_a_query_does_not_hide_the_format(tmp_path, real, manner):
    real.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.csv.gz", "t.zip"):
        real.to_csv(tmp_path / name, index=False)
    with web_server(files_for(tmp_path, TOKEN, manner)) as site:
        for name in ("t.csv", "t.csv.gz", "t.zip", "t.parquet"):
            assert is_same(real, f"{site}/{name}?token={TOKEN}"), name
        assert is_same(real, f"{site}/download?token={TOKEN}&file=t.parquet")


def test_a_file_of_several_blocks_is_read_from_a_server_without_ranges(tmp_path, rng):
    pd.DataFrame({"x": rng.random(800_000)}).to_parquet(tmp_path / "t.parquet")
    with web_server(files_for(tmp_path, TOKEN)) as site:
        assert read_table(f"{site}/t.parquet?{TOKEN}", "real").outline.n_rows == 800_000


def test_reports_and_rankings_hold_no_token(tmp_path, real, fresh):
    real[:300].to_csv(tmp_path / "real.csv", index=False)
    with web_server(files_for(tmp_path, TOKEN)) as site:
        url = f"{site.replace('://', '://user:hushXq7@')}/real.csv?token={TOKEN}"
        report = quick_report(url, fresh[:300])
        standings = dre.compare(fresh[:300], [url, f"{url}2"], models="trees", permutations=19, folds=2)
    assert report.provenance.real.file_name == "real.csv"
    assert standings["name"].nunique() == 2
    assert "hushXq7" not in report.to_json() + report.to_html() + standings.to_json()


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "credentials"), (403, "credentials"), (404, "does not exist"), (503, "HTTP 503")]
)
def test_a_servers_refusal_is_named_and_is_not_the_releases_fault(status, cause):
    with web_server(lambda *_: (status, {}, b"")) as site:
        fault = fault_of(f"{site}/t.csv?token={TOKEN}")
    assert cause in str(fault)
    assert not isinstance(fault, ReleaseError)


def test_a_server_that_is_down_is_named():
    assert "network or its server" in str(fault_of(f"http://127.0.0.1:{free_port()}/t.csv?token={TOKEN}"))


def test_a_server_that_fails_while_the_file_is_parsed_is_not_called_damage(tmp_path, real, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"retry_wait": 0.001})
    real.to_parquet(tmp_path / "t.parquet")
    serve, requests = files_for(tmp_path, TOKEN, "ranges"), []
    allowed = np.inf

    def failing_later(request, body):
        requests.append(request)
        return serve(request, body) if len(requests) <= allowed else (503, {}, b"")

    with web_server(failing_later) as site:
        read_table(url := f"{site}/t.parquet?{TOKEN}", "synthetic")
        for allowed in range(len(requests)):  # noqa: B007
            requests.clear()
            assert "HTTP 503" in str(fault_of(url))


@pytest.mark.parametrize(
    ("error", "cause"),
    [(MemoryError(), "memory"), (OSError(errno.ESTALE, "cell"), "Stale file"), (OSError(errno.EIO, "cell"), "output")],
)
def test_a_fault_of_the_machine_is_not_the_releases(tmp_path, monkeypatch, error, cause):
    def reader(*_):
        raise error

    monkeypatch.setitem(formats.READERS, "csv", reader)
    (tmp_path / "t.csv").write_text("a\n1\n")
    fault = fault_of(tmp_path / "t.csv")
    assert cause in str(fault)
    assert not isinstance(fault, ReleaseError)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip", "parquet", "xlsx", "dta"])
def test_a_truncated_file_is_the_releases_fault(tmp_path, real, suffix):
    path, table = tmp_path / f"t.{suffix}", real[["age", "hours"]][:200]
    writer = {"parquet": table.to_parquet, "xlsx": table.to_excel, "dta": table.to_stata}.get(suffix, table.to_csv)
    writer(path)
    content = path.read_bytes()
    for kept in (0, 10, len(content) // 2):
        path.write_bytes(content[:kept])
        assert isinstance(fault_of(path), ReleaseError)
    with pytest.raises(dre.InputError) as caught:
        read_table(path, "real")
    assert not isinstance(caught.value, ReleaseError)


def test_missing_s3_credentials_are_named(bucket, workspace):
    hidden = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": str(workspace.folder)}
    run = workspace.run("evaluate", f"{bucket}/real.csv", f"{bucket}/release.csv", env=hidden)
    assert (run.returncode, "needs credentials" in run.stderr) == (2, True), run.stderr


def test_folder_markers_on_s3_are_no_files_and_new_parts_are_seen(bucket, real):
    name, other_writer = bucket.split("/")[2], boto3.client("s3")
    for marker in ("t/", "t/year=1/", "t/year=1_$folder$"):
        other_writer.put_object(Bucket=name, Key=marker, Body=b"")
    for part in (1, 2):
        other_writer.put_object(Bucket=name, Key=f"t/year=1/{part}.parquet", Body=real[:100].to_parquet())
        for url in (f"s3://{name}/t", f"s3://{name}/t/"):
            assert read_table(url, "real").outline.n_rows == 100 * part
    for rows in (100, 3_000):
        other_writer.put_object(Bucket=name, Key="one.csv", Body=real[:rows].to_csv(index=False))
        assert read_table(f"s3://{name}/one.csv", "real").outline.n_rows == rows
        fsspec.filesystem("s3").ls(name)
