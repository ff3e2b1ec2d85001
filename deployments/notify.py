"""Announcing releases: by `dre notify`, and by watching the inboxes."""

import time
from collections.abc import Iterator
from pathlib import Path

from deployments import environment, server
from dre.config import Config
from dre.errors import ServiceError
from dre.releases import Inbox, Stamp


def send_arrival(dataset: str, file_name: str) -> None:
    """Unlike emit_event, this returns only once the server has the event."""
    from prefect.client.orchestration import get_client
    from prefect.events import Event

    from flows.announce import announce_arrival

    with get_client(sync_client=True) as client:
        client.request("POST", "/events", json=[Event(**announce_arrival(dataset, file_name)).model_dump(mode="json")])


def notify_release(config: Config, dataset: str, file: str) -> None:
    """`file` is a name in the inbox, or a path that leads there."""
    inbox, given = Inbox(config, dataset), Path(file)
    is_path_to_inbox = given.absolute().parent.resolve() == inbox.folder.resolve()
    path = inbox.path_of(given.name if is_path_to_inbox else file)
    environment.set_safe_defaults()
    if not (environment.join_running_server(config) or server.is_configured()):
        raise ServiceError(f"No `dre serve` is running for {config.path}. Start it, or set PREFECT_API_URL.")
    server.check_server()
    send_arrival(dataset, path.name)


class Watcher:
    """Polls, since change notifications do not cross network file systems."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.announced = inbox.stamps()  # the sweep at start-up covers what is already there
        self.resting: dict[tuple[str, Stamp], float] = {}

    def arrivals(self) -> Iterator[str]:
        """Each new or changed file, once it has come to rest."""
        now, stamps = time.monotonic(), self.inbox.stamps()
        changed = [(name, stamp) for name, stamp in stamps.items() if self.announced.get(name) != stamp]
        self.resting = {key: self.resting.get(key, now) for key in changed}
        rested = [key for key, since in self.resting.items() if now - since >= self.inbox.config.server.settle_seconds]
        busy = self.inbox.open_for_writing() if rested else set()
        for name, stamp in rested:
            if name not in busy:
                yield name
                self.announced[name] = stamp
