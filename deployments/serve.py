"""`dre serve`: the server, the deployments' runner, the inbox watchers and the report pages."""

import asyncio
import json
import os
import threading
import time
from contextlib import ExitStack
from uuid import UUID

import httpx
from filelock import FileLock, Timeout

from deployments import environment, server, terminal
from deployments.notify import Watcher, send_arrival
from deployments.pages import serve_pages
from dre.config import Config
from dre.errors import InputError, ServiceError
from dre.releases import Inbox
from dre.reports.store import Store
from dre.tables.sources import file_digest

POLL_SECONDS = 1
SERVER_AWAY_SECONDS = 40
SHARED_VARIABLES = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "DRE_REPORTS_URL")


def serve_forever(config: Config) -> None:
    _check(config)
    environment.set_safe_defaults()
    password, store = environment.password(config), Store(config.resolve(config.store))
    pages_port = config.server.reports_port or config.server.port + 1
    os.environ["DRE_REPORTS_URL"] = config.server.reports_url or f"http://127.0.0.1:{pages_port}"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(config.state_folder / "serving.lock", timeout=1))
        except Timeout:
            raise ServiceError(f"`dre serve` is already running for {config.path}.") from None
        environment.serving_file(config).unlink(missing_ok=True)
        store.write_index()
        stack.enter_context(serve_pages(store, pages_port, password))
        if server.is_configured():
            server.check_server()
        else:
            os.environ.setdefault("PREFECT_HOME", str(config.state_folder / "prefect"))
            stack.enter_context(server.own_server(config.server.port, password))()
        _pin_prefect_settings()
        os.chdir(config.state_folder)  # Prefect imports from the working folder, which may have a flows.py
        asyncio.run(_run(config))


def _check(config: Config) -> None:
    if not config.datasets:
        raise InputError(f"{config.path} has no data set. Add a [datasets.NAME] table with real and inbox.")
    for name, dataset in config.datasets.items():
        config.settings_for(name)
        file_digest(config.resolve(dataset.real), "real")
        if "://" in dataset.inbox:
            raise InputError(f"The inbox of {name} is a URL. Give a folder that this machine has mounted.")
        try:
            Inbox(config, name).folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The inbox of {name} cannot be made: {error.strerror}.") from None


def _pin_prefect_settings() -> None:
    """Settings from files in the working folder must hold after leaving it."""
    from prefect.settings import get_current_settings

    os.environ.update(get_current_settings().to_environment_variables(exclude_unset=True))


async def _run(config: Config) -> None:
    from prefect.runner import Runner

    from deployments.register import deployments

    runner = Runner("dre", query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=config.server.parallel_runs)
    ids = [[await runner.aadd_deployment(each) for each in deployments(config, name)] for name in config.datasets]
    watchers = [Watcher(Inbox(config, name)) for name in config.datasets]
    await asyncio.to_thread(_begin, config, ids)
    stop = threading.Event()
    watching = asyncio.create_task(asyncio.to_thread(_watch, watchers, stop))
    running = asyncio.create_task(runner.start())
    try:
        await asyncio.wait([watching, running], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stop.set()
        running.cancel()
        await asyncio.wait([running], timeout=15)
    await watching


def _begin(config: Config, ids: list[list[UUID]]) -> None:
    from prefect.client.orchestration import get_client

    from deployments.register import close_abandoned_runs, set_webhook

    with get_client(sync_client=True) as client:
        close_abandoned_runs(client, [each for pair in ids for each in pair])
        set_webhook(client, config.server.webhook)
        for _, sweep in ids:  # for whatever came while nothing was watching
            client.create_flow_run_from_deployment(sweep)
    shared = {name: os.environ[name] for name in SHARED_VARIABLES if name in os.environ}
    environment.write_private(environment.serving_file(config), json.dumps(shared))
    terminal.say(f"Prefect UI: {shared['PREFECT_API_URL'].removesuffix('/api')}")
    terminal.say(f"Reports:    {shared['DRE_REPORTS_URL']}")
    terminal.say(f"Password:   in {config.state_folder / 'password'}, as USER:PASSWORD")
    terminal.say(f"Watching the inboxes of {', '.join(config.datasets)}. Stop with Ctrl-C.")


def _watch(watchers: list[Watcher], stop: threading.Event) -> None:
    reached = checked = time.monotonic()
    while not stop.wait(POLL_SECONDS):
        try:
            if time.monotonic() > checked + 5:
                checked = time.monotonic()
                server.check_server()
                reached = checked
            for watcher in watchers:
                for name in watcher.arrivals():
                    send_arrival(watcher.inbox.dataset, name)
                    terminal.say(f"New release: {watcher.inbox.dataset}/{name}")
        except (ServiceError, httpx.HTTPError, OSError):  # unannounced files are tried again
            if time.monotonic() > reached + SERVER_AWAY_SECONDS:
                raise ServiceError("The Prefect server has gone away. Restart it, then `dre serve`.") from None
