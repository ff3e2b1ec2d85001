"""Running the deployments, and the chores beside them, until `dre serve` is stopped or one of them fails."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import httpx
import psutil
from prefect.runner import Runner

from deployments import server
from dre.errors import DreError, ServiceError

POLL_SECONDS = 1
SERVER_AWAY_SECONDS = 40
_SERVER_GONE = "The Prefect server has gone away. Restart it, then `dre serve`."


class Supervisor(Runner):
    """A Prefect runner that pauses nothing when it stops, so that a paused schedule is always an operator's doing."""

    def __init__(self, parallel_runs: int) -> None:
        super().__init__("dre", POLL_SECONDS, prefetch_seconds=0, limit=parallel_runs, pause_on_shutdown=False)
        self.asked_to_stop = asyncio.Event()
        self.event_loop = asyncio.get_running_loop()

    def handle_sigterm(self, *args: object, **kwargs: object) -> None:
        """Stop without marking the open runs Cancelled, which would look as if an operator had cancelled them.

        Ctrl-C also reaches the flows' workers. The flows are killed at once, before they report that as a failure.
        """
        _kill_flows()
        self.event_loop.call_soon_threadsafe(self.asked_to_stop.set)

    async def supervise(self, chores: Sequence[Callable[[], None]]) -> None:
        """Run the deployments, and repeat each chore in a thread of its own, until a signal or a fault ends this."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_sigterm)
        stop = threading.Event()
        running, asked = asyncio.create_task(self.start()), asyncio.create_task(self.asked_to_stop.wait())
        repeating = [asyncio.create_task(asyncio.to_thread(_repeat, chore, stop)) for chore in chores]
        ended, _ = await asyncio.wait([running, asked, *repeating], return_when=asyncio.FIRST_COMPLETED)
        stop.set()
        running.cancel()
        _kill_flows()
        await asyncio.wait([running, *repeating], timeout=15)
        faults = [task.exception() for task in (*repeating, running) if task.done() and not task.cancelled()]
        if asked not in ended:
            raise _explained(next(filter(None, faults), None), "runner" if running in ended else "watcher")


def _kill_flows() -> None:
    """Kill the flow runs' processes. That is safe: a flow publishes whole or not at all, and its workers end with it.

    They are found by their command line, because the runner lists its processes only in a private module.
    """
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "prefect.engine" in child.cmdline():
                child.kill()


def _repeat(chore: Callable[[], None], stop: threading.Event) -> None:
    reached = time.monotonic()
    while not stop.wait(POLL_SECONDS):
        try:
            chore()
            reached = time.monotonic()
        except httpx.HTTPError, OSError:
            if time.monotonic() > reached + SERVER_AWAY_SECONDS:
                raise ServiceError(_SERVER_GONE) from None


def _explained(fault: BaseException | None, part: str) -> DreError:
    while isinstance(fault, BaseExceptionGroup):
        fault = fault.exceptions[0]
    if isinstance(fault, DreError):
        return fault
    try:
        server.check_server()
    except ServiceError:
        return ServiceError(_SERVER_GONE)
    cause = f" ({type(fault).__name__})" if fault else ""
    return ServiceError(f"The {part} of `dre serve` stopped{cause}, so no release would be evaluated. Start it again.")
