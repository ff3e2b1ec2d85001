"""Sending tasks to the cluster and waiting for them, so that no fault becomes a hang or passes for success."""

import time
from collections.abc import Callable
from threading import Event
from typing import Any

import dask
from distributed import Client, Future, KilledWorker
from prefect import Task
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.states import State

from dre.errors import DreError, ServiceError
from flows.cluster import CPU, GPU, WORKER_SECONDS, is_network_trusted
from flows.members import Members

PROGRESS_SECONDS = 0.25
SMALL_CLUSTER = 4  # A cluster with fewer workers than this is small.


class Submitter:
    """A flow run's tasks on the cluster. A task that asks for a resource which no worker has waits for ever."""

    def __init__(self, on_progress: Callable[[int, int], None]) -> None:
        self.on_progress = on_progress
        self.client: Client = FlowRunContext.get().task_runner.client  # type: ignore[union-attr]
        self.members = Members(self.client, is_network_trusted())
        self.offered = self.members.check_all() or set()
        self.n_workers = len(self.members.checked) or 1
        self.client.get_task_stream(start=0, stop=0)  # This starts the recording.
        self.needed: set[str] = set()
        self.count = 0
        # These three are by Dask's key of the task.
        self.stages: dict[object, str] = {}
        self.resources: dict[object, dict[str, int]] = {}
        self.held: dict[object, Future[Any]] = {}

    @property
    def has_gpu(self) -> bool:
        return "GPU" in self.offered

    def __call__(
        self,
        task: Task[..., Any],
        *args: Any,
        stage: str | None = None,
        on_gpu: bool | None = False,
        is_urgent: bool = False,
        after: Any = None,
    ) -> PrefectFuture[Any]:
        """Urgent tasks go first, then earlier ones. On a small cluster, a task also lets `after` finish.

        If `on_gpu` is None, any worker may take the task.
        """
        resources = GPU if on_gpu else CPU if on_gpu is not None and self.offered >= {"CPU", "GPU"} else {}
        self.needed |= set(resources)
        wait_for = [self._beside(after.wrapped_future, _nothing)] if after and self.n_workers < SMALL_CLUSTER else None
        with dask.annotate(resources=resources, priority=1 if is_urgent else -len(self.stages)):
            future: Any = task.submit(*args, wait_for=wait_for)
        self.stages[future.wrapped_future.key] = stage or task.name
        self.resources[future.wrapped_future.key] = resources
        self.held[future.wrapped_future.key] = future.wrapped_future
        self.count += 1
        return future

    def let_go(self, future: Any) -> None:
        """Let the cluster drop a task's result once no other task needs it."""
        self.held.pop(future.wrapped_future.key).release()

    def ask(self, future: Any, look: Callable[[Any], Any]) -> Future[Any]:
        """Have `look(result)` computed where a task's result is, once it is there."""
        return self._beside(future.wrapped_future, _look, look)

    def answer(self, question: Future[Any]) -> Any:
        """Wait for what was asked. If the task did not complete, this raises the run's first failure."""
        answer = self._wait(question)
        if answer is not None:
            return answer[0]
        for upstream in list(self.held.values()):
            if failure := self._wait(self._beside(upstream, _failure)):
                raise failure if isinstance(failure, DreError) else _cluster_fault(failure)
        raise ServiceError("A task did not complete, and none failed. See the run in the Prefect UI.")

    def _beside(self, future: Future[Any], function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Apply a function to a task's state on the same kind of worker, so that a large result need not travel."""
        return self.client.submit(function, future, *args, resources=self.resources[future.key] or None)

    def spans(self) -> list[tuple[str, float]]:
        """Each task's stage and seconds of work."""
        return [
            (self.stages[record["key"]], span["stop"] - span["start"])
            for record in self.client.get_task_stream()
            for span in record["startstops"]
            if record["key"] in self.stages and span["action"] == "compute"
        ]

    def _wait(self, future: Future[Any]) -> Any:
        served = checked = time.monotonic()
        ended = Event()
        future.add_done_callback(lambda _: ended.set())
        while not future.done():
            ended.wait(PROGRESS_SECONDS)
            self.on_progress(self.count - sum(not task.done() for task in list(self.held.values())), self.count)
            if (now := time.monotonic()) > checked + 2:
                checked, offered = now, self.members.resources()
                if offered is not None and offered >= self.needed:
                    served = now
                elif now > served + WORKER_SECONDS:
                    raise ServiceError(
                        "The Dask cluster, or every worker that this run needs, went away. Restart it and run again."
                    )
        try:
            return future.result()
        except KilledWorker:
            fault = ServiceError("A task killed its Dask worker several times, most likely for lack of memory.")
        except Exception as error:
            fault = _cluster_fault(error)
        raise fault


def _nothing(state: State[Any]) -> None:
    """Stands for the end of a task, without its result."""


def _look(state: State[Any], look: Callable[[Any], Any]) -> tuple[Any] | None:
    return (look(state.result()),) if state.is_completed() else None


def _failure(state: State[Any]) -> Any:
    return state.result(raise_on_failure=False) if state.is_failed() or state.is_crashed() else None


def _cluster_fault(error: object) -> ServiceError:
    return ServiceError(
        f"The Dask cluster failed to run a task ({type(error).__name__}). Check that it is still running, that "
        "its workers have this version of dre, and that they reach the Prefect server."
    )
