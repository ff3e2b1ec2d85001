"""The executor that runs each stage as a Prefect task on Dask."""

import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from prefect import Task
from prefect.futures import PrefectFuture

from dre import stages
from dre.errors import InputError
from dre.executor import Answer, Executor, Later, found_in, itself, replaced
from dre.io.sources import Source
from dre.models.portfolio import AnyFamily
from dre.settings import Settings
from dre.stages import Stage, timing_name
from flows.submit import Submitter
from tasks.stages import ON_DEVICES, TASKS, reaches

MATRIX_STAGES = {stages.seek_copies, stages.run_test, stages.run_unit_test}  # These give nothing that lies on a GPU.


@dataclass(eq=False)
class _Submitted:
    """A task on the cluster. When nothing refers to this any more, the cluster drops the task's result."""

    future: PrefectFuture[Any]
    # Until a task is known to have completed, those before it are kept, since one of them may hold its failure.
    upstream: list[_Submitted]
    has_completed: bool = False

    def mark_completed(self) -> None:
        upstream, self.upstream, self.has_completed = self.upstream, [], True
        for each in upstream:
            each.mark_completed()


class DaskExecutor(Executor):
    def __init__(self, settings: Settings, on_progress: Callable[[int, int], None]) -> None:
        self.submit = Submitter(on_progress)
        if settings.device == "cuda" and not self.submit.has_gpu:
            raise InputError("The setting device is cuda, but the cluster has no GPU worker. Use --device auto.")
        self._may_use_gpu = self.submit.has_gpu and settings.device != "cpu"
        self._own_spans: list[tuple[str, float]] = []
        self._last_prepared: Callable[[], _Submitted | None] = lambda: None

    def __call__(self, stage: Stage, *arguments: Any) -> Later:
        # Were a long task to take the other workers first, all the short λ tasks would queue on one.
        before = self._last_prepared() if stage is stages.prepare else None
        future = self.submit(
            TASKS[stage],
            *replaced(arguments, _Submitted, attrgetter("future")),
            stage=timing_name(stage, arguments),
            on_gpu=self._is_for_gpu(stage, arguments),
            is_urgent=stage is stages.merge_summaries,  # It frees the memory of its parts.
            after=before and before.future,
        )
        submitted = _Submitted(future, [each for each in found_in(arguments, _Submitted) if not each.has_completed])
        weakref.finalize(submitted, self.submit.let_go, future).atexit = False
        if stage is stages.prepare:
            self._last_prepared = weakref.ref(submitted)
        return submitted

    def _is_for_gpu(self, stage: Stage, arguments: tuple[Any, ...]) -> bool | None:
        """A partition's time goes to trees as much as to matrix products, so workers of both kinds take those."""
        if stage in ON_DEVICES:
            return arguments[0].settings.device == "cuda"
        return None if stage is stages.score_partition else self._may_use_gpu and stage in MATRIX_STAGES

    def here(self, stage: Stage, *arguments: Any) -> Any:
        start, result = time.perf_counter(), self.call(TASKS[stage], *arguments)
        self._own_spans.append((timing_name(stage, arguments), time.perf_counter() - start))
        return result

    def call(self, task: Task[..., Any], *arguments: Any) -> Any:
        """Run a task in the flow's own process."""
        self.submit.count += 1
        return task(*arguments)

    def request(self, later: Later, look: Callable[[Any], Any] = itself) -> Answer:
        if not isinstance(later, _Submitted):
            return lambda: look(later)
        question = self.submit.ask(later.future, look)

        def answer() -> Any:
            seen = self.submit.answer(question)
            later.mark_completed()
            return seen

        return answer

    def spans(self) -> list[tuple[str, float]]:
        return [*self._own_spans, *self.submit.spans()]

    @property
    def window(self) -> int:
        return self.submit.n_workers * 3 // 2 + 1

    def can_reach(self, source: Source) -> bool:
        return True in self.submit.client.run(reaches, source, on_error="ignore").values()

    def placed(self, family: AnyFamily) -> AnyFamily:
        on_gpu = family.runs_on_gpu and self._may_use_gpu
        return replace(family, settings=family.settings.model_copy(update={"device": "cuda" if on_gpu else "cpu"}))
