"""What the pipeline asks of whatever runs its stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

from dre.io.sources import Source
from dre.models.portfolio import AnyFamily
from dre.stages import Stage

Later = Any  # This stands for a stage's result, which may not be ready and may lie in another process.
Answer = Callable[[], Any]

MERGED_AT_ONCE = 16


def itself(result: Any) -> Any:
    return result


class Executor(ABC):
    """Runs stages. A result is kept for as long as something refers to its `Later`, and no longer."""

    @abstractmethod
    def __call__(self, stage: Stage, *arguments: Any) -> Later:
        """Start a stage. Any argument may be a `Later`, or a list, tuple or dict that holds some."""

    @abstractmethod
    def here(self, stage: Stage, *arguments: Any) -> Any:
        """Run a stage in this process, and give its result."""

    @abstractmethod
    def request(self, later: Later, look: Callable[[Any], Any] = itself) -> Answer:
        """Ask for `look(result)`, to be computed where the result lies. Calling the answer waits for it.

        A busy worker answers only between two stages, so ask for many results before waiting for the first.
        """

    def fetch(self, later: Later, look: Callable[[Any], Any] = itself) -> Any:
        """Wait for a result and give `look(result)`. A stage's error is raised here."""
        return self.request(later, look)()

    @abstractmethod
    def spans(self) -> Iterable[tuple[str, float]]:
        """The timing name and the seconds of work of each stage so far."""

    @property
    @abstractmethod
    def window(self) -> int:
        """How many partitions may be held in memory at once, which is a few more than there are workers."""

    def side_by_side(self, threads: int) -> AbstractContextManager[object]:
        """Within this block, an executor that has only this process may run so many stages at once."""
        return nullcontext()

    def can_reach(self, source: Source) -> bool:
        """Whether some worker can read this table for itself. If not, the pipeline reads it and hands it over."""
        return False

    def placed(self, family: AnyFamily) -> AnyFamily:
        """The family, with the device on which its stages will run."""
        return family

    def timings(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for name, seconds in self.spans():
            totals[name] = totals.get(name, 0) + seconds
        return {name: round(seconds, 3) for name, seconds in totals.items()}

    def merged(self, stage: Stage, parts: Iterable[Later], *arguments: Any, at_once: int | None = None) -> Later:
        """Merge one or more results into one, a few at a time. The grouping depends only on their number.

        A cluster keeps the parts of a merge until it is known to be done. With `at_once`, each merge of so many is
        waited for, so that large parts do not pile up.
        """
        parts, level = iter(parts), []
        while group := list(islice(parts, at_once or MERGED_AT_ONCE)):
            level.append(self(stage, [*group], *arguments) if len(group) > 1 else group[0])
            if len(group) == at_once:
                group.clear()
                self.fetch(level[-1], bool)
        return self.merged(stage, level, *arguments) if len(level) > 1 else level[0]


def replaced(value: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    """The value with each instance of `kind` replaced, also within lists, tuples and dicts."""
    if isinstance(value, kind):
        return replace(value)
    if type(value) is dict:
        return {key: replaced(item, kind, replace) for key, item in value.items()}
    return type(value)(replaced(item, kind, replace) for item in value) if type(value) in (list, tuple) else value


def found_in(value: Any, kind: type) -> list[Any]:
    """Each instance of `kind` that `replaced` would replace."""
    found: list[Any] = []
    replaced(value, kind, found.append)
    return found
