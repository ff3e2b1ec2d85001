"""The Dask cluster of a flow run: a local one unless an address is given."""

import asyncio
import multiprocessing
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import Client, Nanny, Scheduler, Security, SpecCluster
from prefect.runtime import flow_run
from prefect_dask import DaskTaskRunner

from dre.errors import ServiceError
from dre.models.devices import usable_gpus
from dre.models.threads import core_share
from flows.announce import send_records
from flows.network import check_address

CONNECT_SECONDS = 10
WORKER_SECONDS = 25
MAX_LOCAL_WORKERS = 4

CPU, GPU = {"CPU": 1}, {"GPU": 1}  # These are the resources that tasks ask of Dask.

WORKER_OPTIONS: dict[str, Any] = {
    "memory_limit": 0,  # Without a limit nothing spills, so no row reaches a disk.
    "dashboard": False,
    "dashboard_address": "127.0.0.1:0",
    "preload": ["flows.preload"],
}
CLIENT_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1TB"}

_early: list[Future[SpecCluster]] = []


def dask_config(scratch: str, threads: int) -> dict[str, Any]:
    """BLAS and LightGBM stay within a worker's share of the cores, and Dask's web pages stay shut."""
    limits = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], max(1, threads))
    return CLIENT_CONFIG | {
        "temporary-directory": scratch,
        "distributed.nanny.pre-spawn-environ": limits,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
    }


def worker_kinds(cpu_workers: int) -> list[dict[str, Any]]:
    """The options of each worker on this machine: those for the CPU, then one for each GPU."""
    on_gpus = [{"resources": GPU, "env": {"CUDA_VISIBLE_DEVICES": gpu}} for gpu in usable_gpus()]
    return [{"resources": CPU, "env": {"CUDA_VISIBLE_DEVICES": ""}}] * cpu_workers + on_gpus


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Threads and processes that start meanwhile never get Ctrl-C, which a terminal sends to every process.

    This process then ends its workers in good order, where each would otherwise print its own tracebacks.
    """
    resource_tracker.ensure_running()  # Started later, it would undo the mask for the workers.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def end_starting_workers() -> None:
    """A worker that is still importing its libraries hears no request to close."""
    for process in multiprocessing.active_children():
        process.kill()


@contextmanager
def local_cluster() -> Iterator[SpecCluster]:
    """On loopback, with temporary TLS credentials: whoever reaches a cluster can run code on it."""
    count = min(max(core_share(), 2), MAX_LOCAL_WORKERS)
    kinds = worker_kinds(count)
    security = Security.temporary()
    network = {"host": "127.0.0.1", "protocol": "tls", "security": security}
    scheduler = {
        "cls": Scheduler,
        "options": network | {"port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    workers = {
        index: {"cls": Nanny, "options": network | WORKER_OPTIONS | {"nthreads": 1} | kind}
        for index, kind in enumerate(kinds)
    }
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="dre-"))
        stack.enter_context(dask.config.set(dask_config(scratch, core_share() // count)))
        with interrupts_held():
            cluster = stack.enter_context(SpecCluster(workers, scheduler, security=security))
        try:
            yield cluster
        finally:
            collect_records(cluster)


def collect_records(cluster: SpecCluster | str) -> None:
    """Have the workers send their waiting records and hang up. Otherwise they stay bound to this Prefect server."""
    with suppress(OSError), Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        client.run(_send_records_from_worker, on_error="ignore")


async def _send_records_from_worker() -> None:
    await asyncio.get_running_loop().run_in_executor(None, send_records)


@contextmanager
def starting_early() -> Iterator[None]:
    """Start the next flow run's local cluster now, while the server starts too."""
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        _early.append(starting := pool.submit(stack.enter_context, local_cluster()))
        try:
            yield
        except Exception:
            wait([starting])
            raise
        else:
            wait([starting])
        finally:
            _early.clear()
            while not wait([starting], timeout=0.1).done:  # Only Ctrl-C does not wait for a slow start.
                end_starting_workers()


def is_network_trusted() -> bool:
    return bool(flow_run.get_parameters().get("trusted_network"))


def check_cluster(address: str) -> None:
    try:
        with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
            try:
                return client.wait_for_workers(1, WORKER_SECONDS)
            except TimeoutError:
                cause = f"has no workers. Start one with `dre worker {address}`."
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = (
            f"cannot be reached ({type(error).__name__}). Check the address, and Dask's TLS settings if it uses them."
        )
    raise ServiceError(f"The Dask cluster at {address} {cause}")


@contextmanager
def open_cluster() -> Iterator[SpecCluster | str]:
    """Called at the first submitted task, so that a run with nothing to do starts no cluster."""
    if address := flow_run.get_parameters().get("cluster"):
        check_address(address, is_network_trusted())
        check_cluster(address)
        with dask.config.set(CLIENT_CONFIG):
            yield address
    elif _early:
        yield _early[0].result()
    else:
        with local_cluster() as cluster:
            yield cluster


def task_runner() -> DaskTaskRunner:
    return DaskTaskRunner(cluster_class=open_cluster)  # type: ignore[arg-type]
