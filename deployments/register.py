"""The deployments, schedules and automations that a configuration asks for.

They are brought in line with dre.toml at each start. What an operator has paused, edited or switched off is left so,
unless its own line in the file has changed. Several `dre serve` may share a server, and each touches only its own.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import DeploymentSort
from prefect.deployments.runner import RunnerDeployment
from prefect.events import AutomationCore
from prefect.events.schemas.automations import Automation
from prefect.types.entrypoint import EntrypointType

from dre.config import Config
from dre.errors import InputError
from flows.announce import ARRIVED, NO_SERVE, RUN_FAILED, SERVE_LABEL, VERDICT, dataset_resource
from flows.inbox import evaluate_arrival, sweep
from flows.runs import RELEASE_FLOW, SWEEP_FLOW, already_due, every_page, find_runs

_MARK_PREFIX = "dre "
_FULL_WIDTH = 0xFEE0  # Adding this to the code of an ASCII character gives its full-width form.
_SHARED_WEBHOOK = "dre-webhook"  # Version 0.1.0 gave every configuration's automation and block this name.


@dataclass(frozen=True)
class Registered:
    """The identifiers of a data set's two deployments."""

    release: UUID
    sweep: UUID


def deployment_name(dataset: str) -> str:
    """Characters that Prefect forbids, or would take for part of a URL or file name, take their full-width forms."""
    return re.sub(r"[%&<>?#]|\.(?=py$)", lambda found: chr(ord(found[0]) + _FULL_WIDTH), dataset)


class Registrar:
    """Brings the server in line with one configuration, starting from what the server held when this was made."""

    def __init__(self, client: SyncPrefectClient, config: Config, serve_id: str) -> None:
        self.client, self.config, self.serve_id = client, config, serve_id
        self.mark = f"{_MARK_PREFIX}{serve_id} "  # It starts the versions and tags of all that this service owns.
        self.stopped: list[str] = []  # These describe the schedules and automations that an operator has stopped.
        found = {flow: _all_deployments(client, flow) for flow in (RELEASE_FLOW, SWEEP_FLOW)}
        self.own = {(flow, each.name): each for flow in found for each in found[flow] if self._is_own(each)}
        self.taken = {each.name for flow in found for each in found[flow] if not self._is_own(each)}
        self.automations = every_page(client.read_automations)

    def _is_own(self, deployment: DeploymentResponse) -> bool:
        if _is_unmarked(deployment):
            return deployment.parameters.get("config") == str(self.config.path)
        return str(deployment.version).startswith(self.mark)

    def deployments(self, dataset: str) -> tuple[RunnerDeployment, RunnerDeployment]:
        """A data set's two deployments: one evaluates a release that arrives, and one sweeps the inbox."""
        plain = deployment_name(dataset)
        apart = f"{plain} ({self.serve_id})"
        name = apart if plain in self.taken or (RELEASE_FLOW, apart) in self.own else plain
        schedule = self.config.datasets[dataset].schedule
        try:
            CronSchedule(cron="* * * * *" if schedule is None else schedule)
        except ValueError:
            raise InputError(f'The schedule of {dataset} is no cron line. Write it like "0 6 * * *".') from None
        parameters = {"config": str(self.config.path), "dataset": dataset}
        cluster = {"cluster": self.config.cluster, "trusted_network": self.config.trusted_network}
        return (
            self._deployment(evaluate_arrival, name, parameters | cluster, None),
            self._deployment(sweep, name, parameters, schedule),
        )

    def _deployment(self, flow: Any, name: str, parameters: dict[str, Any], cron: str | None) -> RunnerDeployment:
        version, before = self.mark + _fingerprint(cron), self.own.get((flow.name, name))
        options: dict[str, Any] = {"cron": cron, "paused": False}
        if before and before.version == version:
            fields = {"schedule", "active", "parameters", "slug"}
            kept = [DeploymentScheduleCreate(**each.model_dump(include=fields)) for each in before.schedules]
            options = {"schedules": kept, "paused": before.paused, "tags": before.tags}
            if cron and (before.paused or not any(each.active for each in kept)):
                self.stopped.append(f"the schedule of {parameters['dataset']}")
        by_module = EntrypointType.MODULE_PATH  # The default is relative to the working folder.
        return RunnerDeployment.from_flow(
            flow, name, parameters=parameters, version=version, entrypoint_type=by_module, **options
        )

    def finish(self, registered: dict[str, Registered]) -> UUID | None:
        """Set the automations, and remove what the file no longer asks for.

        Returns the identifier of the webhook's automation, if there is a webhook.
        """
        kept = {self._arrivals(dataset, ids.release) for dataset, ids in registered.items()}
        webhook = self._webhook(self.config.server.webhook) if self.config.server.webhook else None
        current = {each for ids in registered.values() for each in (ids.release, ids.sweep)}
        removed = {each.id for each in self.own.values()} - current
        for automation in self.automations:
            is_own = any(tag.startswith(self.mark) for tag in automation.tags)
            is_stale = (is_own and automation.id not in kept | {webhook}) or self._is_old_webhook(automation)
            if is_stale or _only_starts(automation, removed):
                self.client.delete_automation(automation.id)
        for deployment_id in removed:
            self.client.delete_deployment(deployment_id)
        # One sweep runs at start-up, so those that were missed while the service was down are not needed.
        for run in find_runs(self.client, already_due(), id=[ids.sweep for ids in registered.values()]):
            self.client.delete_flow_run(run.id)
        return webhook

    def _arrivals(self, dataset: str, deployment_id: UUID) -> UUID:
        name = f"New release of {dataset}"
        match = {"prefect.resource.id": dataset_resource(dataset), SERVE_LABEL: [self.serve_id, NO_SERVE]}
        action = {
            "type": "run-deployment",
            "deployment_id": deployment_id,
            "parameters": {"file": "{{ event.payload.file }}"},
        }
        own = {each.id for each in self.own.values()}
        earlier = [each for each in self.automations if each.name == name and _only_starts(each, own)]
        return self._automation(str(deployment_id), name, {"expect": [ARRIVED], "match": match}, action, earlier)

    def _webhook(self, url: str) -> UUID:
        """An automation that only selects the events for the webhook.

        dre posts them itself, because Prefect's webhook action neither tries again nor uses a proxy.
        """
        trigger = {"expect": [f"{VERDICT}.fail", RUN_FAILED], "match": {SERVE_LABEL: [self.serve_id, NO_SERVE]}}
        earlier = list(filter(self._is_old_webhook, self.automations))
        name = f"dre-webhook-{self.serve_id}"
        return self._automation(_fingerprint(url), name, trigger, {"type": "do-nothing"}, earlier)

    def _is_old_webhook(self, automation: Automation) -> bool:
        return automation.name == _SHARED_WEBHOOK and any(map(_is_unmarked, self.own.values()))

    def _automation(
        self, purpose: str, name: str, trigger: dict[str, Any], action: dict[str, Any], earlier: list[Automation]
    ) -> UUID:
        """Find the automation for this purpose, or create it. A new one is off if any `earlier` one was off."""
        tag = self.mark + purpose
        existing = next((each for each in self.automations if tag in each.tags), None)
        enabled = existing.enabled if existing else all(each.enabled for each in earlier)
        if not enabled:
            self.stopped.append(f'the automation "{name}"')
        if existing:
            return existing.id
        fields = {"name": name, "tags": [tag], "enabled": enabled, "trigger": {"type": "event"} | trigger}
        description = "dre serve acts on the events that trigger this. Switched off, it stays off at a restart."
        return self.client.create_automation(
            AutomationCore.model_validate(fields | {"description": description, "actions": [action]})
        )


def _all_deployments(client: SyncPrefectClient, flow: str) -> list[DeploymentResponse]:
    of_flow = FlowFilter.model_validate({"name": {"any_": [flow]}})
    return every_page(partial(client.read_deployments, flow_filter=of_flow, sort=DeploymentSort.NAME_ASC))


def _only_starts(automation: Automation, deployment_ids: set[UUID]) -> bool:
    targets = {getattr(action, "deployment_id", None) for action in automation.actions}
    return bool(targets) and targets <= deployment_ids


def _is_unmarked(deployment: DeploymentResponse) -> bool:
    """Version 0.1.0 left no mark on its deployments, and paused them whenever it stopped."""
    return not str(deployment.version).startswith(_MARK_PREFIX)


def _fingerprint(setting: str | None) -> str:
    return hashlib.sha256(repr(setting).encode()).hexdigest()[:8]
