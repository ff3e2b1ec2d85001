"""`dre serve`: the server, the deployments' runner, the inbox watchers and the report pages."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

import httpx
from filelock import FileLock, Timeout

from deployments import environment, server, terminal
from deployments.notify import Watcher
from deployments.pages import serve_pages
from dre.config import Config
from dre.errors import InputError, ServiceError
from dre.io.files import StoredTable
from dre.store.releases import Inbox
from dre.store.versions import Store
from dre.urls import without_secrets
from flows import REPORTS_URL_VARIABLE, SERVE_VARIABLE
from flows.network import check_address

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

SHARED_VARIABLES = ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", REPORTS_URL_VARIABLE, SERVE_VARIABLE)


def serve_forever(config: Config) -> None:
    _check(config)
    environment.set_safe_defaults()
    password, store = environment.password(config), Store(config.resolve(config.store))
    pages_port = config.server.reports_port or config.server.port + 1
    os.environ[REPORTS_URL_VARIABLE] = config.server.reports_url or f"http://127.0.0.1:{pages_port}"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(config.state_folder / "serving.lock", timeout=1))
        except Timeout:
            raise ServiceError(f"`dre serve` is already running for {config.path}.") from None
        environment.serving_file(config).unlink(missing_ok=True)
        serve_id = environment.claim_serve_id(config)
        store.write_index()
        stack.enter_context(serve_pages(store, pages_port, password))
        if server.is_configured():
            server.check_server()
        else:
            os.environ.setdefault("PREFECT_HOME", str(config.state_folder / "prefect"))
            stack.enter_context(server.own_server(config.server.port, password)).wait()
        _pin_prefect_settings()
        os.chdir(config.state_folder)  # Prefect imports from the working folder, which may have a flows.py.

        from prefect.client.orchestration import get_client

        asyncio.run(_run(config, serve_id, stack.enter_context(get_client(sync_client=True))))


def _check(config: Config) -> None:
    if not config.datasets:
        raise InputError(f"{config.path} has no data set. Add a [datasets.NAME] table with real and inbox.")
    check_address(config.cluster, config.trusted_network)
    for name, dataset in config.datasets.items():
        config.settings_for(name)
        StoredTable.open(config.resolve(dataset.real), "real")
        if "://" in dataset.inbox:
            raise InputError(f"The inbox of {name} is a URL. Give a folder that this machine has mounted.")
        try:
            Inbox(config, name).folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The inbox of {name} cannot be made: {error.strerror}.") from None


def _pin_prefect_settings() -> None:
    """Copy Prefect's settings to the environment, so that those from the working folder hold after leaving it."""
    from prefect.settings import get_current_settings

    os.environ.update(get_current_settings().to_environment_variables(exclude_unset=True))


async def _run(config: Config, serve_id: str, client: SyncPrefectClient) -> None:
    from deployments.register import Registered, Registrar
    from deployments.supervise import Supervisor
    from deployments.webhook import Webhook
    from flows.failures import close_killed_commands

    supervisor, registrar = Supervisor(config.server.parallel_runs), Registrar(client, config, serve_id)
    registered = {
        name: Registered(*[await supervisor.aadd_deployment(each) for each in registrar.deployments(name)])
        for name in config.datasets
    }
    automation = registrar.finish(registered)
    deployment_ids = [each for ids in registered.values() for each in (ids.release, ids.sweep)]
    _close_runs(client, deployment_ids, "dre serve was killed during this run. Its next start completes the work.")
    close_killed_commands(client)

    watchers = [Watcher(Inbox(config, name)) for name in config.datasets]
    chores: list[Callable[[], None]] = [partial(_watch, watchers, client, deployment_ids)]
    url = config.server.webhook
    webhook = Webhook(client, url, automation, config.datasets) if url and automation else None
    if webhook:
        chores.append(webhook.deliver)
    for name, ids in registered.items():  # A first sweep finds the files that came while nothing was watching.
        if not client.read_deployment(ids.sweep).paused:
            client.create_flow_run_from_deployment(ids.sweep, name=f"{name} sweep")
    _tell_addresses(config, registrar.stopped)
    try:
        await supervisor.supervise(chores)
    finally:
        with suppress(ServiceError, httpx.HTTPError):  # Without a server, the next start closes them.
            server.check_server()
            cause = "dre serve was stopped during this run. Its next start completes the work."
            if _close_runs(client, deployment_ids, cause) and webhook:
                webhook.deliver_last()


def _close_runs(client: SyncPrefectClient, deployment_ids: list[UUID], cause: str) -> bool:
    """Mark the open runs Crashed, and say whether there were any."""
    from flows.announce import send_records
    from flows.failures import OPEN_STATES, mark_crashed
    from flows.runs import find_runs

    if runs := find_runs(client, OPEN_STATES, id=deployment_ids):
        mark_crashed(client, runs, cause)
        send_records()
    return bool(runs)


def _watch(watchers: list[Watcher], client: SyncPrefectClient, deployment_ids: list[UUID]) -> None:
    """Announce new files, and name the runs that wait. Schedules and automations can only give random names."""
    from flows.runs import find_runs, in_states, run_name

    for watcher in watchers:
        watcher.announce_arrivals()
    for run in find_runs(client, in_states("SCHEDULED", "PENDING"), id=deployment_ids):
        if run.name != run_name(run.parameters):
            client.set_flow_run_name(run.id, run_name(run.parameters))


def _tell_addresses(config: Config, stopped: list[str]) -> None:
    shared = {name: os.environ[name] for name in SHARED_VARIABLES if name in os.environ}
    environment.write_private(environment.serving_file(config), json.dumps(shared))
    terminal.say(f"Prefect UI: {without_secrets(shared['PREFECT_API_URL']).removesuffix('/api')}")
    terminal.say(f"Reports:    {shared[REPORTS_URL_VARIABLE]}")
    terminal.say(f"Password:   in {config.state_folder / 'password'}, as USER:PASSWORD")
    for what in stopped:
        terminal.say(f"Warning: An operator stopped {what}. It stays so until it is switched on in the Prefect UI.")
    terminal.say(f"Watching the inboxes of {', '.join(config.datasets)}. Stop with Ctrl-C.")
