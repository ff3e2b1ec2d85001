"""Posting alerts to the configured webhook until it takes them.

The server's events are the queue: an alert is owed once the webhook's automation has been triggered, and until an
event says that it was delivered or given up. So an alert that is still owed survives a restart.
"""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient

from deployments import terminal
from flows.announce import NO_SERVE, SERVE_LABEL, send_event

TRIGGERED = "prefect.automation.triggered"
DELIVERED, FAILED, GIVEN_UP = "dre.webhook.delivered", "dre.webhook.failed", "dre.webhook.given-up"
PATIENCE = timedelta(days=1)
RECORDING_DELAY = timedelta(minutes=2)  # An event may be stored this long after it occurred.
LONGEST_PAUSE_SECONDS = 300
ANSWER_SECONDS = 10
LAST_SECONDS = 4


@dataclass
class _Alert:
    body: str
    occurred: datetime
    failures: int = 0
    due: float = 0  # This is a time on the monotonic clock.


class Webhook:
    def __init__(self, client: SyncPrefectClient, url: str, automation: UUID, datasets: Collection[str]) -> None:
        self.client, self.url, self.datasets = client, url, datasets
        self.resource = {"prefect.resource.id": f"prefect.automation.{automation}"}
        self.since = datetime.now(UTC) - 2 * PATIENCE
        self.seen: set[str] = set()
        self.owed: dict[str, _Alert] = {}

    def deliver(self) -> None:
        """Take note of new alerts, and post those whose turn has come."""
        events = list(self._events())
        self.seen |= {event["payload"]["alert"] for event in events if event["event"] != TRIGGERED}
        for event in events:
            occurred = datetime.fromisoformat(event["occurred"])
            self.since = max(self.since, occurred - RECORDING_DELAY)
            cause = event["payload"].get("triggering_event")
            if cause and cause["id"] not in self.seen and self._is_ours(cause):
                self.seen.add(cause["id"])
                self.owed[cause["id"]] = _Alert(cause["payload"]["body"], occurred)
        for key, alert in list(self.owed.items()):
            if alert.due <= time.monotonic():
                self._post(key, alert)

    def deliver_last(self) -> None:
        """Before a stop, give the server a few seconds to record the latest events, and post their alerts."""
        for _ in range(LAST_SECONDS):
            time.sleep(1)
            self.deliver()

    def _is_ours(self, event: dict[str, Any]) -> bool:
        """A run that no `dre serve` started, as in a work pool, alerts those that have its data set."""
        is_stray = event["resource"].get(SERVE_LABEL) == NO_SERVE
        return "body" in event["payload"] and (not is_stray or event["payload"].get("dataset") in self.datasets)

    def _events(self) -> Iterator[dict[str, Any]]:
        wanted = {
            "occurred": {"since": self.since.isoformat()},
            "event": {"name": [TRIGGERED, DELIVERED, GIVEN_UP]},
            "resource": {"id": list(self.resource.values())},
            "order": "ASC",
        }
        page = self.client.request("POST", "/events/filter", json={"filter": wanted}).json()
        yield from page["events"]
        while page["next_page"]:
            token = dict(httpx.URL(page["next_page"]).params)
            page = self.client.request("GET", "/events/filter/next", params=token).json()
            yield from page["events"]

    def _post(self, key: str, alert: _Alert) -> None:
        """The URL is a secret, so a fault is told by its status or type alone."""
        try:
            headers = {"Content-Type": "application/json"}
            reply = httpx.post(self.url, content=alert.body, headers=headers, timeout=ANSWER_SECONDS)
            fault = None if reply.is_success else f"HTTP {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ImportError, ValueError) as error:
            fault = type(error).__name__
        if fault is None or datetime.now(UTC) > alert.occurred + PATIENCE:
            del self.owed[key]
            self._record(GIVEN_UP if fault else DELIVERED, key, fault, "It has been given up.")
            return
        alert.due = time.monotonic() + min(2**alert.failures, LONGEST_PAUSE_SECONDS)
        alert.failures += 1
        if alert.failures == 1:
            self._record(FAILED, key, fault, "It is tried again for a day.")

    def _record(self, event: str, key: str, fault: str | None, outlook: str) -> None:
        if fault:
            terminal.say(f"Warning: The webhook did not take an alert ({fault}). {outlook}")
        send_event(self.client, event=event, resource=self.resource, payload={"alert": key, "fault": fault})
