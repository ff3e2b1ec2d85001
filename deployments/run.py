"""`dre run`: start what is missing, run the flow once, and leave nothing running."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from uuid import UUID

import httpx

from deployments import environment, server
from dre.config import Config
from dre.errors import DreError, ServiceError

if TYPE_CHECKING:
    from dre.releases import Release
    from dre.reports.schema import Report

RECORD_SECONDS = 20
PAGE = 200  # task runs that the server gives at a time


def run_flow(release: "Release", cluster: str | None, config: Config, say: Callable[[str], None]) -> "Report":
    environment.set_safe_defaults()
    with ExitStack() as stack:
        say("starting Prefect and Dask")
        is_own = not (environment.join_running_server(config) or server.is_configured())
        wait_for_server = stack.enter_context(server.own_server()) if is_own else server.check_server

        from flows.cluster import send_records, starting_early

        if cluster is None:
            stack.enter_context(starting_early())

        from flows.announce import progress_listeners
        from flows.evaluate import evaluate_release

        wait_for_server()
        say("reading the tables")
        submitted = 0

        def on_progress(done: int, total: int) -> None:
            nonlocal submitted
            submitted = total
            say(f"{done} of {total} tasks done")

        progress_listeners[:] = [on_progress]
        try:
            state = evaluate_release(
                **release.tables,
                dataset=release.dataset,
                release=release.name,
                store=release.store,
                settings=release.settings,
                cluster=cluster,
                simulated=release.simulated,
                return_state=True,
            )
        except (OSError, RuntimeError, httpx.HTTPError) as error:
            raise ServiceError(
                f"The Prefect server went away ({type(error).__name__}). Restart it and run again."
            ) from None
        send_records()
        if is_own and submitted and state.is_completed():
            in_this_process = len(release.tables) + 1  # ingesting and publishing
            _wait_until_recorded(state.state_details.flow_run_id, submitted + in_this_process)
        outcome: Any = state.result(raise_on_failure=False)
    if isinstance(outcome, BaseException):
        raise (
            outcome
            if isinstance(outcome, DreError)
            else ServiceError(f"The run ended as {state.name}: {state.message}")
        )
    return outcome


def _wait_until_recorded(flow_run_id: UUID | None, expected: int) -> None:
    """Tasks report their states in the background, and those are lost if the server stops first."""
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter

    this_run = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    deadline = time.monotonic() + RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            pages = (
                client.read_task_runs(flow_run_filter=this_run, offset=offset) for offset in range(0, expected, PAGE)
            )
            if sum(bool(run.state and run.state.is_final()) for page in pages for run in page) >= expected:
                return
            time.sleep(0.15)
