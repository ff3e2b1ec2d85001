"""What happens when a run fails or crashes."""

from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed, State

from flows.announce import RUN_FAILED, emit

OPEN_STATES = {"type": {"any_": ["PENDING", "RUNNING"]}}


def close_open_tasks(flow: object, flow_run: FlowRun, state: State[Any] | None) -> None:
    """A task whose process died would otherwise stay Running for ever."""
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [flow_run.id]}}),
            task_run_filter=TaskRunFilter.model_validate({"state": OPEN_STATES}),
        ):
            client.set_task_run_state(task_run.id, Crashed(message="Its flow run ended."), force=True)


def announce_failure(flow: object, flow_run: FlowRun, state: State[Any]) -> None:
    facts = {
        "dataset": flow_run.parameters.get("dataset", ""),
        "run": flow_run.name,
        "run_id": str(flow_run.id),
    }
    emit(RUN_FAILED, f"{flow_run.name} did not finish. {state.message}", facts)


FAILURE_HOOKS: dict[str, Any] = dict.fromkeys(["on_failure", "on_crashed"], (announce_failure, close_open_tasks))
