"""`dre run`, on a real Prefect server and a real Dask cluster."""

import json
import re
import sys

import fsspec
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, Security

import dre
from benchmarks.proxy import counting_proxy
from dre import simulate
from dre.models.crosstables import STRENGTHS
from dre.models.family import LAMBDAS
from tests.helpers import ROOT, assert_close, free_port, results, start_scheduler, start_worker, wait_for
from tests.web import files_for, web_server


def test_a_release_is_published_once_and_as_the_direct_path_has_it(workspace):
    real, holdout = workspace.table("real.csv", 1), workspace.table("holdout.csv", 2)
    release = workspace.table("first.csv.gz", 3, make=simulate.flawed_release)
    command = "run", real, release, "--dataset", "census", "--json"
    run = workspace.run(*command)
    assert run.returncode == 0, run.stderr
    report = dre.Report.model_validate_json(run.stdout)
    assert (report.dataset, report.release, report.version) == ("census", "first", 1)
    assert_close(results(report), results(dre.evaluate(real, release)))
    assert {"ingest", "encode", "kernels", "trees", "aggregate", "report"} <= set(report.provenance.timings)
    wait_for(lambda: not workspace.processes(), 5)
    assert not list(workspace.scratch.iterdir())

    run_id = report.provenance.flow_run.id
    assert workspace.query("select state_type, state_name from flow_run where id = ?", run_id) == [
        ("FAILED", "Rejected")
    ]
    states = dict(workspace.query("select name, state_name from task_run where flow_run_id = ?", run_id))
    assert set(states.values()) == {"Completed"}
    assert {name for name in states if "λ" in name} == {
        f"train {family} λ={each:g}"
        for family, values in (("kernels", LAMBDAS), ("tables", STRENGTHS))
        for each in values
    }
    assert {"ingest real", "encode", "prepare kernels", "train trees deep", "aggregate", "report", "publish"} <= set(
        states
    )
    places = workspace.query(
        "select distinct message from log join task_run on task_run.id = log.task_run_id "
        "where task_run.flow_run_id = ? and task_run.name like '%λ%' and message like 'Training on%'",
        run_id,
    )
    assert len(places) > 1

    runs, first = (
        workspace.query("select count(*) from flow_run"),
        workspace.folder / "dre-store/reports/census/first/v1/report.json",
    )
    stored = first.read_bytes()
    assert workspace.run(*command).stdout == run.stdout
    assert workspace.query("select count(*) from flow_run") == runs

    with web_server(files_for(workspace.folder, "hushXq7")) as site:
        urls = [f"{site}/{path.name}?token=hushXq7" for path in (real, release, holdout)]
        run = workspace.run("run", *urls[:2], *command[3:], "--seed", "1", "--holdout", urls[2])
    second = dre.Report.model_validate_json(run.stdout)
    kept = [*(workspace.folder / "dre-store").rglob("*"), *workspace.prefect_home.rglob("*")]
    assert not [path for path in kept if path.is_file() and b"hushXq7" in path.read_bytes()]
    assert "hushXq7" not in run.stdout + run.stderr
    assert (second.version, first.read_bytes()) == (2, stored)
    assert second.holdout.utility.score > 0.99
    assert [entry["version"] for entry in json.loads(workspace.run("history", "census", "--json").stdout)] == [1, 2]


def test_bad_input_found_on_the_cluster_leaves_nothing(workspace):
    run = workspace.run("run", workspace.table("real.csv", 1), workspace.table("tiny.csv", 2, rows=5))
    assert run.returncode == 2
    assert "too few rows" in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr
    assert not (workspace.folder / "dre-store").exists()


def test_a_missing_server_is_a_clear_error(workspace):
    real = workspace.table("real.csv", 1)
    run = workspace.run("run", real, real, env={"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"})
    assert run.returncode == 1
    assert "Prefect server" in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr


@pytest.mark.slow
def test_a_missing_cluster_is_a_clear_error(workspace):
    real = workspace.table("real.csv", 1)
    run = workspace.run("run", real, real, "--cluster", f"tcp://127.0.0.1:{free_port()}")
    assert run.returncode == 1
    assert re.search("Dask cluster .* cannot be reached", run.stderr.splitlines()[-1])
    assert "Traceback" not in run.stderr


@pytest.mark.slow
def test_killing_a_worker_mid_training_gives_the_same_report(workspace):
    real, release = (
        workspace.table("real.csv", 1, 4_000),
        workspace.table("killed.csv", 2, 4_000, simulate.flawed_release),
    )
    command = workspace.start("run", real, release)

    def training():
        found = (
            "select message from log join flow_run on flow_run.id = log.flow_run_id where flow_run.name = 'real/killed'"
        )
        return re.search(r"Training on .*?process (\d+)", str(workspace.query(found)))

    wait_for(lambda: "reading the tables" in command.log.read_text())
    worker = psutil.Process(int(wait_for(training)[1]))
    assert worker in psutil.Process(command.pid).children(recursive=True)
    worker.kill()
    assert not workspace.versions()
    assert command.wait(200) == 0, command.log.read_text()
    assert_close(
        results(dre.Store(workspace.folder / "dre-store").latest("real", "killed")),
        results(dre.evaluate(real, release)),
    )


def test_a_remote_cluster_with_tls_gpu_workers_and_s3(bucket, workspace):
    """The workers cannot reach S3, so the flow sends them the tables. PyTorch's CPU stands in for a GPU."""
    security = Security.temporary()
    (pem := workspace.folder / "tls.pem").write_text(security.tls_ca_file + security.tls_client_key)
    tls = {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(pem)
        for name in ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
    }
    remote = tls | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
    remote |= {"DRE_TORCH_DEVICE": "cpu"}
    address = start_scheduler(workspace, remote, "tls")
    # A worker without a GPU cannot unpickle a CUDA tensor. Here no tensor can be pickled at all.
    remote |= workspace.at_worker_start(f"import runpy; runpy.run_path('{ROOT}/tests/stand_in.py')['make_strict']()")
    workers = {
        f"{count} CPU and 1 GPU": workspace.start(
            "worker", address, "--processes", count, env=remote, cwd=workspace.scratch
        )
        for count in (1, 0)
    }
    for joined, worker in workers.items():
        wait_for(lambda worker=worker: "Joined" in worker.log.read_text() or worker.poll())
        assert joined in worker.log.read_text()

    real = workspace.table("real.csv", 1)
    stacked = pd.concat(pd.read_csv(workspace.table("part.csv", seed)).assign(m=seed) for seed in (2, 3))
    stacked.to_parquet(f"{bucket}-in/release.parquet")
    fsspec.filesystem("s3").put(str(real), f"{bucket}-in/real.csv")
    inputs = f"{bucket}-in/real.csv", f"{bucket}-in/release.parquet"
    options = "--store", bucket, "--cluster", address, "--copies", "m", "--training-rows", "500"
    run = workspace.run("run", *inputs, *options, env=tls)
    assert run.returncode == 0, run.stderr
    report, expected = (
        dre.Store(bucket).latest("real", "release"),
        dre.evaluate(real, stacked, copies="m", training_rows=500),
    )
    assert {model.family: model.device for model in report.models} == {
        "kernels": "cpu (torch)",
        "trees": "cpu",
        "tables": "cpu",
    }
    assert report.utility.score == pytest.approx(expected.utility.score, abs=1e-3)
    assert report.copies.mean == pytest.approx(expected.copies.mean, abs=1e-3)
    assert_close(report.copying.model_dump(), expected.copying.model_dump())
    with Client(address, security=security, set_as_default=False) as client:
        offers = {worker: each["resources"] for worker, each in client.scheduler_info(-1)["workers"].items()}
        on_gpus = {
            each["key"].rpartition("-")[0] for each in client.get_task_stream() if "GPU" in offers[each["worker"]]
        }
    assert {"seek_copies", "run_test", "prepare", "train", "score_sample"} <= on_gpus
    assert not {"encode", "aggregate", "report"} & on_gpus


@pytest.mark.parametrize("sizes", [[2], [1, 3]], ids=str)
@pytest.mark.slow
def test_workers_read_their_own_partitions_and_their_number_changes_nothing(workspace, rng, sizes):
    """The tables are 8 MB of noise each, of which only a ratio and a hash for each row may pass the scheduler."""
    tables = workspace.folder / "real.parquet", workspace.folder / "release.csv"
    real, release = (pd.DataFrame(rng.normal(mean, 1, (120_000, 8))).add_prefix("x") for mean in (0, 0.1))
    real.to_parquet(tables[0], row_group_size=25_000)
    release.to_csv(tables[1], index=False)
    options = {"training_rows": 2_000, "copy_rows": 200, "permutations": 19, "models": "trees", "folds": 2}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    expected, address = dre.evaluate(*tables, **options), start_scheduler(workspace)
    with Client(address, set_as_default=False) as client:
        for size in sizes:
            for _ in range(size - len(client.nthreads())):
                start_worker(workspace, address)
            client.wait_for_workers(size, 60)
            with counting_proxy(address) as (proxy, passed):
                run = workspace.run("run", "real.parquet", "release.csv", *flags, "--cluster", proxy, "--release", size)
            assert run.returncode == 0, run.stderr
            assert 0 < sum(passed) - (4 + 14) * 240_000 < 2_000_000
            store = dre.Store(workspace.folder / "dre-store")
            assert_close(results(report := store.latest("real", str(size))), results(expected))
            written = pd.read_parquet(store.locate(report, "rows.parquet"))
            np.testing.assert_allclose(np.log(written["ratio"]), expected.log_ratios, atol=1e-4)
    tasks = workspace.query("select name from task_run where flow_run_id = ?", report.provenance.flow_run.id)
    assert {("ingest real rows 50,001 to 100,000",), ("score real rows 100,001 to 120,000",)} <= set(tasks)


@pytest.mark.parametrize("how", ["kill", pytest.param("interrupt", marks=pytest.mark.slow)])
def test_a_command_that_is_stopped_ends_crashed_and_quietly(workspace, how):
    real = workspace.table("real.csv", 1)
    command = workspace.start("run", real, real, "--release", how)
    wait_for(lambda: "tasks done" in command.log.read_text())
    command.kill() if how == "kill" else workspace.interrupt(command)
    wait_for(lambda: not workspace.processes())
    assert workspace.query("select state_name from flow_run where name = ?", f"real/{how}") == [("Crashed",)]
    assert "Traceback" not in command.log.read_text()


@pytest.mark.slow
def test_the_demo_works_from_a_built_wheel(workspace):
    target = workspace.folder / "site"
    build = workspace.run(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        target,
        ROOT,
        program=sys.executable,
        env={"PYTHONSAFEPATH": "1"},
    )
    assert build.returncode == 0, build.stderr
    env = {"PYTHONPATH": str(target)}
    assert str(target) in workspace.run("-Pc", "import flows; print(flows)", program=sys.executable, env=env).stdout
    run = workspace.run("demo", program=target / "bin/dre", env=env)
    assert run.returncode == 0, run.stderr
    assert "simulated" in run.stdout
    assert "islands" in (workspace.folder / "dre-store/reports/simulated-census/flawed/v1/report.html").read_text()


@pytest.mark.slow
def test_linked_tables_larger_than_their_samples_are_one_release(workspace):
    rng, links = np.random.default_rng(0), simulate.CLINIC_LINKS[1]
    for side, make in (("real", simulate.clinic), ("march", simulate.flawed_clinic)):
        (workspace.folder / side).mkdir()
        for name, table in make(800, rng).items():
            if name in ("patients", "visits"):
                table.to_parquet(workspace.folder / side / f"{name}.parquet", row_group_size=500)
    options = "--link", links, "--order", "visits.date", "--model", "tables", "--training-rows", 1_500
    run = workspace.run("run", "real", "march", "--dataset", "clinic", *options, "--json")
    assert run.returncode == 0, run.stderr
    report = dre.Report.model_validate_json(run.stdout)
    settings = dre.Settings(**report.provenance.settings)
    direct = dre.evaluate(workspace.folder / "real", workspace.folder / "march", settings=settings)
    assert_close(results(report), results(direct))
    assert (workspace.versions(), report.structure[0].columns) == (["clinic/march/v1"], ["visits.blood_type"])
