"""What happens when a run fails or crashes."""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import psutil
from prefect import get_run_logger
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import TaskRunSort
from prefect.context import FlowRunContext
from prefect.states import AwaitingRetry, Crashed, State

from dre.errors import ReleaseError
from flows.announce import RUN_FAILED, VERDICT_STATES, emit
from flows.runs import EVALUATE_FLOW, every_page, find_runs, in_states, run_name

OPEN_STATES = in_states("PENDING", "RUNNING")
RETRY_MINUTES = (5, 30, 180)
_RETRIES_LABEL = "dre.retries"


def close_open_tasks(flow: object, flow_run: FlowRun, state: State[Any] | None) -> None:
    """Mark the run's open tasks Crashed. A task whose process died would otherwise stay Running for ever."""
    with get_client(sync_client=True) as client:
        read_open = partial(
            client.read_task_runs,
            flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [flow_run.id]}}),
            task_run_filter=TaskRunFilter.model_validate(OPEN_STATES),
            sort=TaskRunSort.ID_DESC,
        )
        for task_run in every_page(read_open):
            client.set_task_run_state(task_run.id, Crashed(message="Its flow run ended."), force=True)


def end_without_verdict(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    """Send an alert and close the open tasks, unless the run failed only because its verdict rejects the release."""
    if state.name in VERDICT_STATES:
        return
    name = run_name(flow_run.parameters)  # A run that died early still has the random name that Prefect gave it.
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, name)
    facts = {"dataset": flow_run.parameters.get("dataset", ""), "run": name, "run_id": str(flow_run.id)}
    emit(RUN_FAILED, f"{name} did not finish. {state.message}", facts)
    close_open_tasks(flow, flow_run, state)


FAILURE_HOOKS: dict[str, Any] = {
    "on_failure": [end_without_verdict],
    "on_crashed": [end_without_verdict],
    "on_cancellation": [close_open_tasks],
}


def mark_crashed(client: SyncPrefectClient, runs: Iterable[FlowRun], cause: str) -> None:
    """End runs whose process is gone, and do what their own failure hooks would have done."""
    for run in runs:
        client.set_flow_run_state(run.id, Crashed(message=cause), force=True)
        end_without_verdict(None, run, Crashed(message=cause))


def record_process(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    """Store the host and process of a `dre run`. No runner watches it, so only these can show that it was killed."""
    if flow_run.deployment_id is None:
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, infrastructure_pid=f"{socket.gethostname()}:{os.getpid()}")


def close_killed_commands(client: SyncPrefectClient) -> None:
    """End the open runs of `dre run` on this machine whose process is gone."""
    commands = (run for run in find_runs(client, OPEN_STATES, EVALUATE_FLOW) if run.deployment_id is None)
    mark_crashed(
        client, filter(_has_lost_its_process, commands), "dre run was killed or lost its server. Run it again."
    )


def _has_lost_its_process(run: FlowRun) -> bool:
    host, _, pid = (run.infrastructure_pid or "").rpartition(":")
    try:
        return host == socket.gethostname() and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def retried_later() -> Iterator[None]:
    """Queue this run again after a fault that is not the release's own. RETRY_MINUTES gives the wait for each retry."""
    try:
        yield
    except ReleaseError:
        raise
    except Exception:
        if (context := FlowRunContext.get()) and context.flow_run:
            _queue_again(context.flow_run)
        raise


def _queue_again(run: FlowRun) -> None:
    retries, name = int(run.labels.get(_RETRIES_LABEL, 0)), run_name(run.parameters)
    if run.deployment_id is None or retries >= len(RETRY_MINUTES):
        return
    with get_client(sync_client=True) as client:
        waiting = {"name": {"any_": [name]}, "state": {"name": {"any_": ["AwaitingRetry"]}}}
        if not find_runs(client, waiting, id=[run.deployment_id]):
            client.create_flow_run_from_deployment(
                run.deployment_id,
                parameters=run.parameters,
                name=name,
                state=AwaitingRetry(scheduled_time=datetime.now(UTC) + timedelta(minutes=RETRY_MINUTES[retries])),
                labels={_RETRIES_LABEL: retries + 1},
            )
            get_run_logger().info("This is tried again in %d minutes.", RETRY_MINUTES[retries])
