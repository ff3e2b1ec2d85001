"""Partitions that workers read by their address, with an executor that stands for a cluster in this process."""

import gzip
import io
import os
import pickle
from collections import Counter
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre import executor, limits, passes, stages
from dre.io import delimited, files, partitions, text
from dre.io.opening import open_table
from dre.io.sampling import merge_samples, sample_partition, sample_table
from dre.local import LocalExecutor
from dre.pipeline import run_pipeline
from dre.reports import rows
from tests.helpers import assert_close, results
from tests.web import files_for, web_server

SMALL = dre.Settings(training_rows=700, permutations=19, models="trees", folds=2, copy_rows=300)


class Cluster(LocalExecutor):
    """Every worker can reach the files, and gets its partitions pickled."""

    def __init__(self):
        super().__init__()
        self.sent_rows = self.read_rows = 0

    def can_reach(self, source):
        return True

    def __call__(self, stage, *arguments):
        if stage is stages.score_partition:
            source, partition = pickle.loads(pickle.dumps(arguments[:2]))
            self.sent_rows += len(partition.cells or ())
            self.read_rows += partition.n_rows * (source is not None)
            arguments = source, partition, *arguments[2:]
        return super().__call__(stage, *arguments)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITION_ROWS", 1)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 20_000)
    monkeypatch.setattr(executor, "MERGED_AT_ONCE", 3)
    monkeypatch.setattr(rows, "HELD_BYTES", 1_000)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 1_100)


def judged(run, settings=SMALL, **tables):
    return run_pipeline(run, {role: open_table(table, role) for role, table in tables.items()}, settings).report


def saved(table, path):
    if path.suffix == ".parquet":
        table.to_parquet(path, row_group_size=450)
    elif path.suffix:
        table.to_csv(path, index=False, encoding="utf-16" if path.suffix == ".txt" else "utf-8")
    else:
        path.mkdir()
        for number, start in enumerate(range(0, len(table), 1_300)):
            part = table[start : start + 1_300]
            saved(part[part.columns[:: -1 if number else 1]], path / f"part-{number:05}.{path.name}")
    return path


@pytest.fixture(scope="module")
def tables(real, flawed, fresh):
    """The release copies a tenth of its rows, and their names, from all over the real table."""
    names = [f"Person {number:x} of Town" for number in range(9_000)]
    real, release = real.assign(name=names[:3_000]), flawed.assign(name=names[3_000:6_000])
    release = pd.concat([release[:2_700], real[::10]], ignore_index=True)
    return {"real": real, "synthetic": release, "holdout": fresh.assign(name=names[6_000:])}


@pytest.fixture(scope="module")
def expected(tables):
    return judged(LocalExecutor(), **tables)


@pytest.fixture
def bytes_read(monkeypatch):
    """How many bytes have been taken from each file."""
    totals = Counter()

    class Counted(io.FileIO):
        def readinto(self, buffer):
            totals[self.name] += (size := super().readinto(buffer))
            return size

        def read(self, size=-1):
            totals[self.name] += len(content := super().read(size))
            return content

        readall = read

    def open_counted(_, name, read_ahead=True):
        return io.BufferedReader(Counted(name)) if read_ahead else Counted(name)

    monkeypatch.setattr(files, "open_file", open_counted)
    return totals


@pytest.mark.parametrize("name", ["t.parquet", "t.csv", "t.txt", "parquet", "csv", "t.csv.gz"])
def test_workers_get_the_direct_result_and_no_file_is_read_over_three_times(
    tables, expected, bytes_read, tmp_path, name
):
    for role in tables:
        (tmp_path / role).mkdir()
    found = judged(run := Cluster(), **{role: saved(table, tmp_path / role / name) for role, table in tables.items()})
    assert_close(results(found), results(expected))
    np.testing.assert_allclose(found.log_ratios, expected.log_ratios, atol=1e-5)
    np.testing.assert_allclose(found.weights, expected.weights, rtol=1e-4)
    assert found.copying.flagged and found.copying.repeated_values and not found.holdout.copying.flagged
    assert (run.read_rows, run.sent_rows) == ((0, 9_000) if name.endswith("gz") else (9_000, 0))
    assert len(bytes_read) == sum(path.is_file() for path in tmp_path.rglob("*"))
    for path, total in bytes_read.items():
        assert 2 < total / os.path.getsize(path) <= 3, path  # noqa: PTH202


def test_results_are_asked_for_before_the_first_is_awaited(tables, tmp_path):
    """Asked for in turn, each would wait behind its worker's next task, and further workers would stand idle."""
    open_requests, most = Counter(), Counter()

    class Counting(Cluster):
        def request(self, later, look=executor.itself):
            answer = super().request(later, look)
            open_requests[look] += 1
            most[look] = max(most[look], open_requests[look])
            return lambda: open_requests.subtract([look]) or answer()

    judged(Counting(), **{role: saved(tables[role], tmp_path / f"{role}.parquet") for role in ("real", "synthetic")})
    assert most[bool] == 4  # The first pass asks of each of a table's four partitions whether it was read.
    assert most[passes._without_summaries] >= 3


def test_a_table_that_fits_its_sample_is_read_twice(real, fresh, bytes_read, tmp_path):
    paths = saved(real[:600], tmp_path / "real.parquet"), saved(fresh[:600], tmp_path / "release.csv")
    dre.evaluate(*paths, settings=SMALL)
    assert [bytes_read[str(path)] / path.stat().st_size for path in paths] == pytest.approx([2, 2], abs=0.01)


def test_a_worker_that_cannot_reach_a_partition_is_sent_it(tables, expected, tmp_path, monkeypatch):
    turns = count()
    monkeypatch.setattr(files.StoredTable, "is_reachable", lambda _: next(turns) % 3 > 0)
    found = judged(
        run := Cluster(), **{role: saved(each, tmp_path / f"{role}.parquet") for role, each in tables.items()}
    )
    assert 0 < run.sent_rows < 9_000
    assert_close(results(found), results(expected))
    np.testing.assert_allclose(found.log_ratios, expected.log_ratios, atol=1e-5)


def test_another_file_under_the_same_path_is_out_of_reach(real, fresh, tmp_path):
    source = open_table(saved(real, tmp_path / "t.parquet"), "real")
    assert source.is_reachable()
    saved(real[::-1], tmp_path / "other.parquet").replace(tmp_path / "t.parquet")
    assert not source.is_reachable()


def test_no_worker_is_told_a_url_that_holds_a_credential(real, tmp_path):
    saved(real, tmp_path / "t.csv")
    with web_server(files_for(tmp_path, "hushXq7", "ranges")) as site:
        source = open_table(f"{site}/t.csv?token=hushXq7", "real")
        assert b"hushXq7" not in pickle.dumps(sample_table(source, SMALL))
    assert not source.is_shareable
    assert "hushXq7" not in repr(source)


@pytest.mark.parametrize("run", [LocalExecutor, Cluster])
@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_file_that_changes_between_passes_is_refused_and_one_that_is_touched_is_not(real, fresh, tmp_path, run, name):
    def judged_despite(change):
        executor, path = run(), saved(fresh, tmp_path / name)
        executor._progress = lambda stage: stage == "aggregate" and change(path)
        return judged(executor, real=real, synthetic=path)

    assert judged_despite(lambda path: path.touch()).provenance.synthetic.rows == 3_000
    for other in (fresh[::-1], fresh[:100], fresh[:0], pd.concat([fresh, fresh])):
        with pytest.raises(dre.InputError, match="changed while"):
            judged_despite(lambda path, other=other: saved(other, path))


def test_a_download_that_changes_between_passes_is_refused(real, tmp_path):
    path = saved(real, tmp_path / "t.csv")
    with web_server(files_for(tmp_path, "token")) as site:
        source = open_table(f"{site}/t.csv?token", "real")
        path.write_bytes(path.read_bytes().replace(b"north", b"south"))
        with pytest.raises(dre.InputError, match="changed while"):
            sample_table(source, SMALL)


def test_partitions_sampled_apart_and_in_any_order_give_a_uniform_sample(tmp_path):
    pd.DataFrame({"x": np.arange(20_000)}).to_parquet(tmp_path / "t.parquet", row_group_size=900)
    source, planned = open_table(tmp_path / "t.parquet", "real").planned(SMALL)
    parts = [sample_partition(source, partition, 20_000, SMALL) for partition in planned]
    assert sum(len(part.rows) for part in parts) < 1.5 * 700
    chosen = sample_table(source, SMALL).rows.cells["x"].to_pylist()
    assert merge_samples(parts, SMALL).rows.cells["x"].to_pylist() == chosen
    assert sorted(merge_samples(parts[::-1], SMALL).rows.cells["x"].to_pylist()) == chosen
    assert len(chosen) == 700
    for cells in (np.array(chosen) // 2_000, np.array(chosen) % 10):
        assert np.sum((np.bincount(cells) - 70) ** 2 / 70) < 28  # This is chi-square's 99.9% point at 9 degrees.
    assert sample_table(source, SMALL.model_copy(update={"seed": 1})).rows.cells["x"].to_pylist() != chosen


@settings(max_examples=25)
@given(
    notes=st.lists(st.text('aé€,"\n', min_size=1), min_size=1, max_size=9),
    block=st.integers(1_500, 2_500),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "A title,,\n,,\n"]),
    totals=st.sampled_from(["", "Total,9999999,9999999\n"]),
    spacer=st.sampled_from(["", ",,\n"]),
    footer=st.sampled_from(["", "\nSource: a survey,,\n"]),
)
def test_text_read_by_address_has_the_rows_of_the_first_pass(
    tmp_path, notes, block, encoding, ending, title, totals, spacer, footer
):
    quoted = ['"n' + note.replace('"', '""') + '"' for note in notes]
    body = "".join(f"{quoted[n % len(notes)]},{n + 1},{n % 7 + 1}\n{spacer * (n % 50 == 9)}" for n in range(900))
    content = f"{title}note,number,weekday\n{totals}{body}{footer}".replace("\n", ending)
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    few = dre.Settings(training_rows=100)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block)
        source = open_table(tmp_path / "t.csv", "real")
        first = pa.concat_tables(batch.cells for batch in source.batches(few))
        found = sample_table(source, few).outline.partitions
        again = [batch for partition in found for batch in source.batches_of(partition, few)]
    assert len(found) > 1
    assert first["number"].to_pylist() == [str(n + 1) for n in range(900)]
    assert pa.concat_tables(batch.cells for batch in again).equals(first)
    assert np.concatenate([batch.row_numbers for batch in again]).tolist() == list(range(900))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_below_a_plain_start_is_read(monkeypatch, encoding):
    monkeypatch.setattr(text, "HEAD_BYTES", 64)
    for content in ("a\n" * 99 + "Müller €\n", "a" * 63 + "é\n", "„Fuß“\n"):
        assert text.as_text(io.BytesIO(content.encode(encoding))).read() == content


def test_only_the_formats_that_are_read_whole_have_a_limit_on_bytes_or_cells(real, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WHOLE_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_WHOLE_CELLS", 1_000)
    for name in ("t.csv", "t.csv.gz", "t.parquet"):
        assert sample_table(open_table(saved(real, tmp_path / name), "real"), SMALL).outline.n_rows == 3_000
    real.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"x,y\n" * 200_000))
    for name in ("t.jsonl", "bomb.csv.gz"):
        with pytest.raises(dre.InputError, match="larger than the limit"):
            sample_table(open_table(tmp_path / name, "real"), SMALL)
    monkeypatch.setattr(limits, "MAX_ROWS", 2_999)
    with pytest.raises(dre.InputError, match="limit of 2,999 rows"):
        open_table(tmp_path / "t.parquet", "real").planned(SMALL)


def test_a_report_keeps_its_rows_through_a_pickle_and_writes_them_in_blocks(expected, tmp_path):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(expected)).weights, expected.weights)
    expected.save_weights(tmp_path / "weights.csv.gz")
    written = pd.read_csv(tmp_path / "weights.csv.gz")
    np.testing.assert_allclose(written, np.column_stack([expected.synthetic_ratios, expected.weights]), rtol=1e-7)
    stored = dre.Store(tmp_path).publish(expected, "d", "r", dict.fromkeys(["real", "synthetic", "holdout"], "x"))
    table = pd.read_parquet(dre.Store(tmp_path).locate(stored, "rows.parquet"))
    assert table["row"].tolist() == [*range(3_000), *range(3_000)]
    np.testing.assert_array_equal(table["weight"][3_000:], expected.weights)


def test_an_analysis_is_run_on_a_table_larger_than_its_sample(real, flawed):
    report = dre.evaluate(real, flawed, settings=SMALL, target="income", by="sex")
    assert report.analysis.prediction.trained_on_real > report.analysis.prediction.trained_on_synthetic
