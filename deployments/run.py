"""`dre run`: start what is missing, run the flow once, and leave nothing running."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

import httpx

from deployments import environment, server, watchdog
from dre.config import Config
from dre.errors import DreError, ServiceError
from dre.urls import without_secrets

if TYPE_CHECKING:
    from dre.reports.report import Report
    from dre.store.releases import Release

RECORD_SECONDS = 20


def run_flow(release: Release, config: Config, say: Callable[[str], None]) -> Report:
    environment.set_safe_defaults()
    with ExitStack() as stack:
        say("starting Prefect and Dask")
        is_own = not (environment.join_running_server(config) or server.is_configured())
        own = stack.enter_context(server.own_server()) if is_own else None
        stack.enter_context(watchdog.watching([own.lifeline] if own else []))

        from flows.cluster import collect_records, starting_early

        if config.cluster is None:
            stack.enter_context(starting_early())

        from prefect.client.orchestration import get_client

        from flows.announce import RejectedError, progress_listeners, send_records
        from flows.evaluate import evaluate_release
        from flows.failures import close_killed_commands
        from flows.handover import handing_over

        own.wait() if own else server.check_server()
        say("reading the tables")
        submitted = 0

        def on_progress(done: int, total: int) -> None:
            nonlocal submitted
            submitted = total
            say(f"{done} of {total} tasks done")

        progress_listeners[:] = [on_progress]
        stack.enter_context(handing_over(release))
        whole = release.tables | {"store": release.store}
        locations: dict[str, Any] = {name: without_secrets(location) for name, location in whole.items()}
        try:
            with get_client(sync_client=True) as client:
                close_killed_commands(client)
            state = evaluate_release(
                **locations,
                dataset=release.dataset,
                release=release.name,
                settings=release.settings,
                cluster=config.cluster,
                trusted_network=config.trusted_network,
                simulated=release.simulated,
                return_state=True,
            )
        except (OSError, RuntimeError, httpx.HTTPError) as error:
            raise ServiceError(
                f"The Prefect server went away ({type(error).__name__}). Restart it and run again."
            ) from None
        send_records()
        if is_own and submitted and config.cluster:
            collect_records(config.cluster)
        outcome: Any = state.result(raise_on_failure=False)
        outcome = outcome.report if isinstance(outcome, RejectedError) else outcome
        if is_own and submitted and not isinstance(outcome, BaseException):
            _wait_until_recorded(state.state_details.flow_run_id, submitted)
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

    from flows.runs import every_page

    this_run = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    deadline = time.monotonic() + RECORD_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            task_runs = every_page(partial(client.read_task_runs, flow_run_filter=this_run))
            if sum(bool(run.state and run.state.is_final()) for run in task_runs) >= expected:
                return
            time.sleep(0.15)
