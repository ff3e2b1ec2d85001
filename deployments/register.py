"""The deployments, triggers, schedules and notifications that a configuration asks for."""

from datetime import timedelta
from urllib.parse import quote
from uuid import UUID

from prefect.automations import Automation
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger, EventTrigger
from prefect.events.actions import CallWebhook
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from dre.config import Config
from dre.errors import InputError
from flows.announce import ARRIVED, RUN_FAILED, VERDICT, dataset_resource
from flows.failures import OPEN_STATES, close_open_tasks
from flows.inbox import evaluate_arrival, sweep

NOTIFICATION = "dre-webhook"


def deployment_name(dataset: str) -> str:
    """Prefect forbids some characters, and takes a dot for a file's suffix."""
    return "".join(
        letter if letter.isalnum() or letter in "-_ " else quote(letter, safe="").replace("%", "~").replace(".", "~2E")
        for letter in dataset
    )


def deployments(config: Config, dataset: str) -> tuple[RunnerDeployment, RunnerDeployment]:
    """The evaluation that an event starts, and the sweep."""
    name, parameters = deployment_name(dataset), {"config": str(config.path), "dataset": dataset}
    trigger = DeploymentEventTrigger.model_validate(
        {
            "name": f"New release of {dataset}",
            "expect": [ARRIVED],
            "match": {"prefect.resource.id": dataset_resource(dataset)},
            "parameters": {"file": "{{ event.payload.file }}"},
        }
    )
    schedule = config.datasets[dataset].schedule
    try:
        CronSchedule(cron="* * * * *" if schedule is None else schedule)
    except ValueError:
        raise InputError(f'The schedule of {dataset} is no cron line. Write it like "0 6 * * *".') from None
    by_module = EntrypointType.MODULE_PATH  # the default is relative to the working folder
    return (
        RunnerDeployment.from_flow(
            evaluate_arrival,
            name,
            triggers=[trigger],
            parameters=parameters | {"cluster": config.cluster},
            entrypoint_type=by_module,
        ),
        RunnerDeployment.from_flow(sweep, name, cron=schedule, parameters=parameters, entrypoint_type=by_module),
    )


def set_webhook(client: SyncPrefectClient, url: str | None) -> None:
    """An automation that posts each failed verdict and failed run to the URL."""
    for stale in client.read_automations_by_name(NOTIFICATION):
        client.delete_automation(stale.id)
    if url is None:
        return
    block = Webhook.model_validate({"url": url, "headers": {"Content-Type": "application/json"}})
    trigger = EventTrigger(expect={f"{VERDICT}.fail", RUN_FAILED}, within=timedelta(0))
    action = CallWebhook(block_document_id=block.save(NOTIFICATION, overwrite=True), payload="{{ event.payload.body }}")
    Automation(name=NOTIFICATION, trigger=trigger, actions=[action]).create()


def close_abandoned_runs(client: SyncPrefectClient, deployment_ids: list[UUID]) -> None:
    """Runs that an earlier `dre serve` left open when it was killed."""
    for run in client.read_flow_runs(
        deployment_filter=DeploymentFilter.model_validate({"id": {"any_": deployment_ids}}),
        flow_run_filter=FlowRunFilter.model_validate({"state": OPEN_STATES}),
    ):
        client.set_flow_run_state(run.id, Crashed(message="dre serve stopped during this run."), force=True)
        close_open_tasks(None, run, None)
