"""Finding or starting the Prefect server. Run as a module, this is the server."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock

from dre.errors import ServiceError

START_SECONDS = 180  # The first start is slow, because it builds the database.
REACH_SECONDS = 10


def prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()


def is_configured() -> bool:
    """Whether the user has pointed Prefect at a server.

    Prefect is slow to import, so it is asked only if one of its settings files mentions a URL.
    """
    if os.environ.get("PREFECT_API_URL"):
        return True
    places = [
        os.environ.get("PREFECT_PROFILES_PATH", prefect_home() / "profiles.toml"),
        "prefect.toml",
        "pyproject.toml",
        ".env",
    ]
    if not any(Path(place).is_file() and b"url" in Path(place).read_bytes().lower() for place in places):
        return False
    probe = "from prefect.settings import get_current_settings as get; exit(3 if get().api.url else 0)"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True, check=False).returncode == 3


def check_server() -> None:
    """Raise a ServiceError at once if the server does not answer. Prefect's client would retry for minutes."""
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        client = get_client({"timeout": REACH_SECONDS}, sync_client=True)
        try:
            client.read_flows(limit=1)
            return
        except httpx.HTTPStatusError as error:
            cause = f"refused the request ({error.response.status_code}). Check PREFECT_API_AUTH_STRING."
        except (httpx.HTTPError, OSError, ValueError) as error:
            cause = f"cannot be reached ({type(error).__name__}). Start it, or unset PREFECT_API_URL."
    raise ServiceError(f"The Prefect server at {client.api_url.copy_with(userinfo=b'')} {cause}")


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise ServiceError(f"Port {port} cannot be used ({error.strerror}). Choose another under [server].") from None


@dataclass(frozen=True)
class OwnServer:
    wait: Callable[[], None]  # It returns once the server answers.
    lifeline: int  # The server ends once no process holds this descriptor.


@contextmanager
def own_server(port: int = 0, password: str | None = None) -> Iterator[OwnServer]:
    """Start a server on loopback and point this process at it.

    Given a port, it is the full server with its UI. Otherwise it takes a free port and serves a single run.
    """
    prefect_home().mkdir(0o700, parents=True, exist_ok=True)
    password = password or f"dre:{secrets.token_urlsafe(24)}"
    with ExitStack() as stack:
        starting = FileLock(prefect_home() / "dre-start.lock")  # Two migrations at once corrupt the database.
        starting.acquire()
        stack.callback(starting.release)
        log = stack.enter_context(tempfile.TemporaryFile())
        with listen(port) as listener:
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            os.environ.update(PREFECT_API_URL=f"{origin}/api", PREFECT_API_AUTH_STRING=password)
            os.environ["NO_PROXY"] = os.environ["no_proxy"] = (
                f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
            )
            settings = {
                "PREFECT_SERVER_API_AUTH_STRING": password,
                "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
                "PREFECT_SERVER_UI_ENABLED": str(bool(port)),
                "PREFECT_SERVER_UI_API_URL": "/api",
                "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(prefect_home() / "ui"),
                # Prefect rounds a shorter interval down to 0, which makes a busy loop.
                "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
                "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
            }
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(listener.fileno()), "full" if port else "brief"],
                env=os.environ | settings,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # Ctrl-C must reach the flow first, so that it can record its end.
            )
        stack.callback(_stop, process)

        def wait() -> None:
            try:
                # The port already listens, so this returns the moment that the server answers or dies.
                httpx.get(f"{origin}/api/health", timeout=START_SECONDS, trust_env=False).raise_for_status()
            except httpx.HTTPError:
                log.seek(0)
                last_words = log.read().decode(errors="replace").strip().splitlines()[-3:]
                raise ServiceError(f"The Prefect server did not start. {' '.join(last_words)}") from None
            starting.release()

        yield OwnServer(wait, process.stdin.fileno())  # type: ignore[union-attr]


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        process.communicate(timeout=10)  # This closes its standard input, which tells it to stop.
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _end_with_parent() -> None:
    """Stop this server when its standard input closes, which happens even if the parent was killed."""
    sys.stdin.buffer.read()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(5)
    os._exit(1)


def _main(descriptor: str, mode: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=mode == "brief", final=True)
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _main(*sys.argv[1:])
