"""Announcing releases: by `dre notify`, and by watching the inboxes."""

import time
from collections.abc import Iterator
from pathlib import Path

from deployments import environment, server, terminal
from dre.config import Config
from dre.errors import InputError, ServiceError
from dre.store.releases import Inbox, Stamp


def send_arrival(dataset: str, file_name: str) -> None:
    from prefect.client.orchestration import get_client

    from flows.announce import announce_arrival, send_event

    with get_client(sync_client=True) as client:
        send_event(client, **announce_arrival(dataset, file_name))


def notify_release(config: Config, dataset: str, file: str) -> None:
    """`file` is a name in the inbox, or a path that leads there."""
    inbox = Inbox(config, dataset)
    name = inbox.name_of(str(Path(file).absolute()))
    path = inbox.path_of(file if Path(name).is_absolute() else name)
    environment.set_safe_defaults()
    if not (environment.join_running_server(config) or server.is_configured()):
        raise ServiceError(f"No `dre serve` is running for {config.path}. Start it, or set PREFECT_API_URL.")
    server.check_server()
    send_arrival(dataset, path.name)


class Watcher:
    """Polls, since change notifications do not cross network file systems."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        # The sweep at start-up covers the files that are already there and whole.
        busy = inbox.open_for_writing()
        self.announced = {name: stamp for name, stamp in inbox.stamps().items() if name not in busy}
        self.resting: dict[tuple[str, Stamp], float] = {}
        self.is_readable = True

    def announce_arrivals(self) -> None:
        """A file whose announcement fails is announced at the next call."""
        try:
            stamps = self.inbox.stamps()
        except (InputError, OSError) as error:
            if self.is_readable:
                terminal.say(f"Warning: {error}")
            self.is_readable = False
            return
        self.is_readable = True
        for name in self._arrivals(stamps):
            send_arrival(self.inbox.dataset, name)
            terminal.say(f"New release: {self.inbox.dataset}/{name}")

    def _arrivals(self, stamps: dict[str, Stamp]) -> Iterator[str]:
        """Each new or changed file, once it has come to rest."""
        now = time.monotonic()
        changed = [(name, stamp) for name, stamp in stamps.items() if self.announced.get(name) != stamp]
        self.resting = {key: self.resting.get(key, now) for key in changed}
        rested = [key for key, since in self.resting.items() if now - since >= self.inbox.config.server.settle_seconds]
        busy = self.inbox.open_for_writing() if rested else set()
        for name, stamp in rested:
            if name not in busy:
                yield name
                self.announced[name] = stamp
