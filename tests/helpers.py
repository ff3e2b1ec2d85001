"""Running the real command, and looking at what it leaves."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import psutil
import pytest

import dre
from dre import pipeline, simulate, stages
from dre.io.opening import open_table
from dre.io.sampling import sample_table
from dre.local import LocalExecutor
from dre.settings import Settings

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


def read_table(table, role="real", **options):
    return sample_table(open_table(table, role), Settings(**options))


def encode(real, synthetic, **options):
    settings = Settings(**options)
    encoder = stages.prepare_encoder(read_table(real, "real", **options), settings, False)
    return stages.encode(encoder, read_table(synthetic, "synthetic", **options), "synthetic", settings, True)


def fit(comparison):
    return pipeline.fit(LocalExecutor(), comparison, comparison.settings)


def is_same(real, synthetic, **options):
    """Whether every column is compared, and the two tables give the same encoded rows."""
    found = encode(real, synthetic, **options)
    hashes, n_real = found.sample.rows.hashes(), found.sample.n_real
    are_compared = all(each.role == "compared" or each.name.startswith("Unnamed") for each in found.columns)
    return are_compared and np.array_equal(hashes[:n_real], hashes[n_real:])


def quick_report(real, synthetic, **options):
    """With the trees alone, and a verdict from 300 rows a side."""
    defaults = {"models": "trees", "permutations": 19, "folds": 3, "min_rows": 300, "min_score": 0.9}
    return dre.evaluate(real, synthetic, **defaults | options)


def disclosure_report(real, synthetic, **options):
    """With the cheapest models, which the disclosure check does not use."""
    return quick_report(real, synthetic, **{"models": "tables"} | options)


def check_of(report, name):
    return next(each for each in report.verdict.checks if each.name == name)


def disclosure_of(report):
    return check_of(report, "disclosure")


def panel(rng, n_people, n_visits=4):
    """Each person keeps their region and income, and has a pulse of their own that varies."""
    people = pd.DataFrame(
        {
            "patient_id": [f"P{number}" for number in rng.choice(10**12, n_people, replace=False)],
            "region": rng.choice(["north", "south", "east", "west"], n_people),
            "income": rng.lognormal(10, 0.5, n_people).round(2),
            "pulse": rng.normal(72, 8, n_people),
        }
    )
    rows = people.loc[people.index.repeat(n_visits)].reset_index(drop=True)
    return rows.assign(visit=rows.index % n_visits, pulse=(rows.pulse + rng.normal(0, 4, len(rows))).round())


def column(report, name):
    return next(each for each in report.columns if each.name == name)


def results(report):
    """Everything but how and when the report was made."""
    return report.model_dump(exclude={"provenance", "dataset", "release", "version", "history"})


def assert_close(found, expected, path=""):
    """Equal, but for the rounding that another number of BLAS threads brings."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"residual", "device"}:
            assert_close(found[key], expected[key], f"{path}.{key}")
    elif isinstance(expected, list | tuple):
        for one, other in zip(found, expected, strict=True):
            assert_close(one, other, path)
    else:
        assert found == (pytest.approx(expected, rel=1e-3, abs=1e-5) if isinstance(expected, float) else expected), path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_scheduler(workspace, env=None, protocol="tcp"):
    """Gives its address. Like the workers, it runs away from the working folder's flows.py."""
    port = free_port()
    address = f"{protocol}://127.0.0.1:{port}"
    options = "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    workspace.start("scheduler", *options, program=BIN / "dask", env=env, cwd=workspace.scratch)
    wait_for(lambda: is_listening(port))
    return address


def start_worker(workspace, address, *options, env=None):
    """One of Dask's own, which starts faster than those of `dre worker`."""
    options += "--no-nanny", "--nthreads", "1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    return workspace.start("worker", address, *options, program=BIN / "dask", env=env, cwd=workspace.scratch)


class Workspace:
    """A user's working folder, with a flows.py and a tasks.py of their own that must never be imported."""

    def __init__(self, folder, prefect_home):
        self.folder, self.prefect_home, self.started = folder, prefect_home, []
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        for name in ("flows.py", "tasks.py", "deployments.py"):
            (folder / name).write_text("raise SystemExit('the working folder was imported')")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "DASK"))}
        self.env = inherited | {"PREFECT_HOME": str(prefect_home), "TMPDIR": str(self.scratch), "DRE_TEST": uuid4().hex}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.started):
            self.stop(process)
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()

    def table(self, name, seed, rows=600, make=simulate.census):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        make(rows, np.random.default_rng(seed)).to_csv(path, index=False)
        return path

    def run(self, *arguments, program=BIN / "dre", env=None):
        command = [str(part) for part in (program, *arguments)]
        return subprocess.run(
            command, cwd=self.folder, env=self.env | (env or {}), capture_output=True, text=True, timeout=240
        )

    def at_worker_start(self, code):
        """An environment in which each worker's process runs this code first."""
        (site := self.folder / "customized").mkdir()
        (site / "sitecustomize.py").write_text(f"import sys\nif '--multiprocessing-fork' in sys.orig_argv:\n    {code}")
        return {"PYTHONPATH": str(site)}

    def start(self, *arguments, program=BIN / "dre", env=None, cwd=None):
        """In a process group of its own, as under a shell, so that `interrupt` reaches no other."""
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("wb") as output:
            command = [str(part) for part in (program, *arguments)]
            process = subprocess.Popen(
                command,
                cwd=cwd or self.folder,
                env=self.env | (env or {}),
                stdout=output,
                stderr=output,
                process_group=0,
            )
        process.log = log
        self.started.append(process)
        return process

    def interrupt(self, process):
        """Press Ctrl-C, and give what the command printed."""
        os.killpg(process.pid, signal.SIGINT)
        process.wait(40)
        return process.log.read_text()

    def stop(self, process):
        process.terminate()
        try:
            process.wait(40)
        except subprocess.TimeoutExpired:
            process.kill()

    def processes(self):
        """Those alive that descend from this workspace's commands."""
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get("DRE_TEST") == self.env["DRE_TEST"]]

    def query(self, statement, *parameters):
        with closing(sqlite3.connect(self.prefect_home / "prefect.db", timeout=30)) as database:
            return database.execute(statement, parameters).fetchall()

    def versions(self):
        reports = self.folder / "dre-store" / "reports"
        return sorted(str(path.relative_to(reports)) for path in reports.glob("*/*/v*"))
