"""Finding and naming flow runs on the Prefect server."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runtime import flow_run

from dre.names import name_after

EVALUATE_FLOW, RELEASE_FLOW, SWEEP_FLOW = "dre-evaluate", "dre-release", "dre-sweep"
PAGE = 200  # The server gives at most this many records at a time.


def run_name(parameters: Mapping[str, Any] | None = None) -> str:
    """The name of a run with these parameters, or of the current run if none are given."""
    given = flow_run.get_parameters() if parameters is None else parameters
    release = name_after(str(given["file"])) if "file" in given else given.get("release")
    return f"{given.get('dataset')} sweep" if release is None else f"{given.get('dataset')}/{release}"


def in_states(*types: str) -> dict[str, Any]:
    """A filter for the runs whose state has one of these types."""
    return {"state": {"type": {"any_": list(types)}}}


def already_due() -> dict[str, Any]:
    """A filter for the scheduled runs whose time to start has passed."""
    return in_states("SCHEDULED") | {"expected_start_time": {"before_": datetime.now(UTC)}}


def find_runs(
    client: SyncPrefectClient, runs: Mapping[str, Any], flow: str | None = None, **deployments: Any
) -> list[FlowRun]:
    """Every run that passes a filter on runs, and belongs to this flow and to deployments with these fields."""
    filters: dict[str, Any] = {
        "flow_run_filter": FlowRunFilter.model_validate(runs),
        "flow_filter": FlowFilter.model_validate({"name": {"any_": [flow]}}) if flow else None,
        "deployment_filter": DeploymentFilter.model_validate(
            {field: {"any_": values} for field, values in deployments.items()}
        )
        if deployments
        else None,
    }
    return every_page(partial(client.read_flow_runs, **filters, sort=FlowRunSort.ID_DESC))


def every_page[Record](read: Callable[..., list[Record]]) -> list[Record]:
    """All the records of a query that takes an offset and a limit."""
    found: list[Record] = []
    while True:
        found += (page := read(offset=len(found), limit=PAGE))
        if len(page) < PAGE:
            return found
