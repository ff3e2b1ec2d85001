"""What a run shows in Prefect: progress, artifacts, events and its final state."""

import json
import os
import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from prefect import get_run_logger
from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.client.orchestration import SyncPrefectClient
from prefect.events import Event, emit_event
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.states import Completed, Failed, State

from dre.reports import summary
from dre.reports.points import main_findings
from dre.reports.report import Report
from dre.store.versions import Store
from flows import REPORTS_URL_VARIABLE, SERVE_VARIABLE

# Each event names the `dre serve` that it belongs to, since several may share a server.
SERVE_LABEL, NO_SERVE = "dre.serve", "none"
ARRIVED = "dre.release.arrived"
RUN_FAILED = "dre.run.failed"
VERDICT = "dre.verdict"
STATE_NAMES = {"pass": "Completed", "inconclusive": "Inconclusive", "fail": "Rejected"}
UNCHANGED = "Unchanged"
VERDICT_STATES = (*STATE_NAMES.values(), UNCHANGED)
SEND_SECONDS = 10

progress_listeners: list[Callable[[int, int], None]] = []  # This holds the terminal's bar, when there is one.


class RejectedError(Exception):
    """The result of a run whose verdict is fail. Prefect wants an exception as the result of a red run."""

    def __init__(self, report: Report) -> None:
        super().__init__("The verdict is fail.")
        self.report = report


def dataset_resource(dataset: str) -> str:
    """Triggers match on patterns, so a name's own * or ! must not act as one."""
    return f"dre.dataset.{quote(dataset, safe='')}"


def _resource(dataset: str) -> dict[str, str]:
    return {"prefect.resource.id": dataset_resource(dataset), SERVE_LABEL: os.environ.get(SERVE_VARIABLE, NO_SERVE)}


def announce_arrival(dataset: str, file_name: str) -> dict[str, Any]:
    """The event that starts an evaluation."""
    return {"event": ARRIVED, "resource": _resource(dataset), "payload": {"file": file_name}}


def send_event(client: SyncPrefectClient, **fields: Any) -> None:
    """Unlike emit_event, this returns only once the server has the event."""
    client.request("POST", "/events", json=[Event(**fields).model_dump(mode="json")])


def send_records() -> None:
    """Events, task states and logs wait in queues, and are lost if the process ends first."""
    EventsWorker.drain_all(timeout=SEND_SECONDS)
    APILogWorker.drain_all(timeout=SEND_SECONDS)


def emit(event: str, text: str, facts: dict[str, Any]) -> None:
    """`body` is what a webhook is sent; chat services show its `text`."""
    body = json.dumps({"event": event, "text": text, **facts})
    emit_event(event, _resource(facts["dataset"]), payload=facts | {"body": body})


class ProgressArtifact:
    def __init__(self) -> None:
        self.artifact, self.updated = (
            create_progress_artifact(0.0, description="Tasks done"),
            time.monotonic(),
        )

    def __call__(self, done: int, total: int) -> None:
        for listener in progress_listeners:
            listener(done, total)
        if done == total or time.monotonic() > self.updated + 2:
            update_progress_artifact(self.artifact, 100 * done / total)  # type: ignore[arg-type]
            self.updated = time.monotonic()


def announce(report: Report, store: str, is_new: bool = True) -> State[Report]:
    """The run's final state, which is red if the verdict is fail. Only a new report emits its verdict as an event."""
    status, title = report.verdict.status, summary.title(report)
    path = "/".join(
        quote(str(part), safe="") for part in (report.dataset, report.release, f"v{report.version}", "report.html")
    )
    base = os.environ.get(REPORTS_URL_VARIABLE)
    link = f"{base.rstrip('/')}/{path}" if base else None
    location = Store(store).locate(report)
    key = "-".join(re.findall("[a-z0-9]+", f"verdict {report.dataset}".lower()))
    create_markdown_artifact(_markdown(report, link, location), key, _plain(f"{title}: {status}"))
    if link:
        create_link_artifact(link, "Open the report")
    message = f"Verdict: {status}, score {report.utility.score:.3f}."
    if is_new:
        facts = report.model_dump(include={"dataset", "release", "version"}) | report.verdict.model_dump()
        emit(f"{VERDICT}.{status}", f"{title}. {message}", facts | {"score": report.utility.score, "link": link})
    else:
        message = f"Version {report.version} is current. {message} Report: {link or location}"
    get_run_logger().info(message)
    name = STATE_NAMES[status] if is_new else UNCHANGED
    if status == "fail":
        return Failed(name=name, message=message, data=RejectedError(report))
    return Completed(name=name, message=message, data=report)


def _markdown(report: Report, link: str | None, location: str) -> str:
    lines = [
        f"# {report.verdict.status.upper()}: {_plain(summary.title(report))}",
        _plain(summary.headline(report)),
        *(f"- {_plain(reason)}" for reason in report.verdict.reasons[:10]),
        *(
            f"{n}. **{_plain(point.finding)}** {_plain(point.advice)}"
            for n, point in enumerate(main_findings(report), 1)
        ),
        f"[Open the report]({link})" if link else f"Report: {_plain(location)}",
    ]
    return "\n\n".join(lines)


def _plain(text: str) -> str:
    """Names and labels stay text in Markdown."""
    return re.sub(
        r"[!#&*<>@\[\]\\_`|~$]|:(?=/)|(?<=www)\.", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )
