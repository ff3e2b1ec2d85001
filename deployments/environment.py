"""Safe defaults for Prefect and Dask. They are read at import, so set them before importing either."""

import json
import logging
import os
import secrets
from pathlib import Path

from dre.config import Config
from flows import SERVE_VARIABLE

ALWAYS = {
    "PYTHONSAFEPATH": "1",  # A flows.py or tasks.py in the working folder must not be imported in place of ours.
    "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
}
UNLESS_SET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_WORKER_WEBSERVER_HOST": "127.0.0.1",
    "PREFECT_RUNNER_SERVER_HOST": "127.0.0.1",
    "PREFECT_CLIENT_MAX_RETRIES": "3",  # These retries outlast about 14 seconds without the server.
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.5",
    # The run's log goes to the server. The terminal gets one clear message instead of tracebacks.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "DASK_LOGGING__DISTRIBUTED": "critical",
}


def set_safe_defaults() -> None:
    os.environ.update(ALWAYS)
    for name, value in UNLESS_SET.items():
        os.environ.setdefault(name, value)
    logging.getLogger("tornado.application").addFilter(_is_worth_logging)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask's event loop logs a traceback for each connection that a closing worker cuts, although nothing is wrong."""
    from distributed.comm import CommClosedError
    from tornado.iostream import StreamClosedError

    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, CommClosedError | StreamClosedError | ConnectionResetError | BrokenPipeError)


def password(config: Config) -> str:
    """The USER:PASSWORD for the API, the UI and the report pages. It is made on first use."""
    path = config.state_folder / "password"
    if not path.exists():
        write_private(path, f"dre:{secrets.token_urlsafe(24)}\n")
    return path.read_text().strip()


def serve_id(config: Config) -> str | None:
    """The identifier that tells this configuration's `dre serve` from others on one server.

    It is None before the first start, and in a copy of the folder, which must get an identifier of its own.
    """
    try:
        identifier, _, origin = _id_file(config).read_text().partition(" ")
    except FileNotFoundError, PermissionError:
        return None
    is_copy = Path(origin).exists() and not Path(origin).samefile(config.path)
    return None if is_copy else identifier


def claim_serve_id(config: Config) -> str:
    identifier = os.environ[SERVE_VARIABLE] = serve_id(config) or secrets.token_hex(4)
    write_private(_id_file(config), f"{identifier} {config.path}")
    return identifier


def _id_file(config: Config) -> Path:
    return config.state_folder / f"{config.path.name}.id"


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)


def serving_file(config: Config) -> Path:
    return config.state_folder / "serving.json"


def join_running_server(config: Config) -> bool:
    """Point this process at the `dre serve` of this configuration, if one is running."""
    from filelock import FileLock, Timeout

    if identifier := config.path.exists() and serve_id(config):
        os.environ[SERVE_VARIABLE] = identifier
    if os.environ.get("PREFECT_API_URL") or not serving_file(config).exists():
        return False
    try:
        with FileLock(config.state_folder / "serving.lock", timeout=0):
            return False  # Nobody holds the lock, so the file is from a server that died.
    except Timeout:
        os.environ.update(json.loads(serving_file(config).read_text()))
        return True
