"""What Prefect and Dask add to an evaluation, and what a second worker takes off it."""

import os
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import psutil
from numpy.typing import NDArray

from benchmarks.commands import DRE, TABLES, measure, newest_report, running, scratch, write_tables
from benchmarks.common import header, row
from benchmarks.proxy import counting_proxy
from deployments import environment, server

BARE_FLOW = Path(__file__).with_name("bare_flow.py")
ROUNDS = 3


def _free_port() -> int:
    with server.listen(0) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running_server(folder: Path) -> Iterator[None]:
    with patch.dict(os.environ, PREFECT_HOME=str(folder / "prefect")), server.own_server(_free_port()) as own:
        own.wait()
        yield


def overhead(options: Namespace) -> None:
    header("Prefect server", "Tasks", "`dre evaluate`, s", "`dre run`, s", "Bare flow, s", "Difference over bare flow")
    with scratch() as folder, patch.dict(os.environ, PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="180"):
        environment.set_safe_defaults()
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        write_tables(folder, 1_000, 8)
        measure(DRE, "run", *TABLES, folder=folder)  # This builds Prefect's database.
        with closing(sqlite3.connect(folder / "prefect/prefect.db")) as database:
            (n_tasks,) = database.execute("select count(*) from task_run").fetchone()
        for name in ("Embedded", "Running"):
            with _running_server(folder) if name == "Running" else nullcontext():
                rounds = [
                    [
                        measure(DRE, "evaluate", *TABLES, "--out", "out", folder=folder).seconds,
                        measure(DRE, "run", *TABLES, "--release", f"{name}-{number}", folder=folder).seconds,
                        measure(sys.executable, "-P", BARE_FLOW.resolve(), n_tasks, folder=folder).seconds,
                    ]
                    for number in range(max(1, round(ROUNDS * options.scale)))
                ]
            direct, flow, bare = np.median(rounds, axis=0)
            row(name, n_tasks, direct, flow, bare, (flow - direct) / bare)


class ClusterRun(NamedTuple):
    seconds: float
    flow_seconds: float  # This is the processor time of the flow's own process.
    worker_seconds: float  # This is the processor time of the workers.
    scheduler_bytes: int
    loopback_bytes: int


def workers(options: Namespace) -> None:
    """The cluster and the server already run, as they would in use."""
    times = "Seconds", "Times as fast", "Seconds in partitions", "Flow's processor seconds", "Flow's share"
    header("Rows a side", "Workers", *times, "Through the scheduler, MB", "All traffic, MB", "Score")
    with scratch() as folder, patch.dict(os.environ):
        environment.set_safe_defaults()
        with _running_server(folder):
            for n_rows in (round(1_000_000 * options.scale), round(5_000_000 * options.scale)):
                write_tables(folder, n_rows, 30)
                alone = 0.0
                for count in (1, 2):
                    run, report = _run_on_workers(count, folder), newest_report(folder)
                    alone, work = alone or run.seconds, report["provenance"]["timings"]["score partitions"]
                    share = f"{run.flow_seconds / (run.flow_seconds + run.worker_seconds):.1%}"
                    traffic = round(run.scheduler_bytes / 1e6), round(run.loopback_bytes / 1e6)
                    score = f"{report['utility']['score']:.6f}"
                    row(
                        f"{n_rows:,}",
                        count,
                        run.seconds,
                        alone / run.seconds,
                        work,
                        run.flow_seconds,
                        share,
                        *traffic,
                        score,
                    )


def _run_on_workers(count: int, folder: Path) -> ClusterRun:
    """The flow and the workers all reach the scheduler through a proxy, which counts what passes."""
    address, threads = f"tcp://127.0.0.1:{_free_port()}", {"OMP_NUM_THREADS": str(count)}
    quiet = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with running(DRE.with_name("dask"), "scheduler", "--host", address, *quiet, folder=folder):
        measure(sys.executable, "-c", _WAIT.format(address, 0), folder=folder)
        with (
            counting_proxy(address) as (proxy, passed),
            running(DRE, "worker", proxy, "--processes", count, folder=folder, variables=threads) as cluster,
        ):
            measure(sys.executable, "-c", _WAIT.format(address, count), folder=folder)

            def totals() -> NDArray[np.float64]:
                ended, working = psutil.Process().cpu_times(), [each.cpu_times() for each in cluster.children(True)]
                seconds = ended.children_user + ended.children_system, sum(each.user + each.system for each in working)
                return np.array([*seconds, sum(passed), _loopback_bytes()])

            before = totals()
            cost = measure(DRE, "run", *TABLES, "--cluster", proxy, "--release", count, folder=folder)
            flow_seconds, worker_seconds, proxied, sent = totals() - before
            # The proxy makes each of its bytes cross the loopback twice.
            return ClusterRun(cost.seconds, flow_seconds, worker_seconds, int(proxied), int(sent - proxied))


_WAIT = (
    "from distributed import Client; client = Client({!r}, timeout=60); n = {}; n and client.wait_for_workers(n, 60)"
)


def _loopback_bytes() -> int:
    return next(nic.bytes_sent for name, nic in psutil.net_io_counters(pernic=True).items() if name.startswith("lo"))
