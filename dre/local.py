"""The executor that runs every stage in this process."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Condition
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from dre.executor import Answer, Executor, Later, found_in, itself, replaced
from dre.models.threads import core_share
from dre.stages import Stage, timing_name

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class _Job:
    stage: Stage
    arguments: tuple[Any, ...]
    result: Future[Any]

    @property
    def is_ready(self) -> bool:
        return all(each.done() for each in found_in(self.arguments, Future))


class LocalExecutor(Executor):
    """A stage runs at once in the caller's thread, except within `side_by_side`, where the earliest ready one runs."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress, self._announced = progress, ""
        self._spans: list[tuple[str, float]] = []
        self._threads, self._is_closing = 1, False
        self._waiting: list[_Job] = []
        self._errors: list[BaseException] = []
        self._changed = Condition()

    def __call__(self, stage: Stage, *arguments: Any) -> Later:
        if self._threads == 1:
            return self.here(stage, *arguments)
        with self._changed:
            self._waiting.append(job := _Job(stage, arguments, Future()))
            self._changed.notify()
        return job.result

    def here(self, stage: Stage, *arguments: Any) -> Any:
        arguments = replaced(arguments, Future, Future.result)
        name, start = timing_name(stage, arguments), time.perf_counter()
        if self._progress and name != self._announced:
            self._announced = name
            self._progress(name)
        result = stage(*arguments)
        self._spans.append((name, time.perf_counter() - start))
        return result

    def request(self, later: Later, look: Callable[[Any], Any] = itself) -> Answer:
        return lambda: look(replaced(later, Future, Future.result))

    def spans(self) -> list[tuple[str, float]]:
        return self._spans

    @property
    def window(self) -> int:
        return self._threads + (self._threads > 1)

    @contextmanager
    def side_by_side(self, threads: int) -> Iterator[None]:
        pa.default_memory_pool().release_unused()  # The raw cells of earlier stages have just been dropped.
        if threads == 1 or core_share() == 1:
            yield
            return
        self._threads, self._is_closing = threads, False
        with threadpool_limits(max(1, core_share() // threads), "blas"), ThreadPoolExecutor(threads) as pool:
            workers = [pool.submit(self._work) for _ in range(threads)]
            try:
                yield
                self._close(drop_waiting=False)
                for worker in workers:
                    worker.result()
            finally:
                self._close(drop_waiting=True)  # After an error or Ctrl-C, only the running stages are waited for.
        if self._errors:
            raise self._errors[0]

    def _close(self, drop_waiting: bool) -> None:
        with self._changed:
            self._threads, self._is_closing = 1, True
            if drop_waiting:
                self._waiting.clear()
            self._changed.notify_all()

    def _work(self) -> None:
        while self._run_next():
            with self._changed:
                self._changed.notify_all()

    def _run_next(self) -> bool:
        """Wait for a job and run it. This gives False once no job is left to wait for."""
        with self._changed:
            while not (job := next((each for each in self._waiting if each.is_ready), None)):
                if self._is_closing and not self._waiting:
                    return False
                self._changed.wait()
            self._waiting.remove(job)
        try:
            if not self._errors:
                job.result.set_result(self.here(job.stage, *job.arguments))
                return True
        except BaseException as error:
            self._errors.append(error)
        job.result.set_exception(self._errors[0])
        return True
