"""What a set of learned rules provides, and the real rows that it is learned from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from typing import ClassVar, Literal

import numpy as np

from dre.checks.rules.states import States
from dre.columns.cells import Cells
from dre.columns.quoting import Secret
from dre.features.formulas import LARGEST_INPUT
from dre.models.arrays import Array, Flags, Floats, Ints
from dre.rule_of_five import MIN_COUNT

MAX_EXCEPTIONS = 0.01  # What fails in a larger share of the real rows is no rule.
MIN_CONTRAST = 10  # Columns that had nothing to do with each other would break a rule so many times as often.
MIN_EXPECTED = 10  # They would also break it in at least so many rows.
TAIL_SHARE = 1e-4
MAX_PAIRS = 6_000  # Of more pairs of columns than this, one kind of rule tries the most closely related.
PAIRING_ROWS = 2_000
NO_BREACH = -1

RuleKind = Literal[
    "filled", "known values", "steps", "calendar", "range", "order", "equation", "combination", "declared"
]


class Read:
    """Gives a column of some rows by its name. Many rules ask for the same columns, so each is worked out once."""

    def __init__(self, cells_of: Callable[[str], Cells]) -> None:
        self._cells_of = cells = cache(cells_of)
        self.codes: Callable[[str, States], Ints] = cache(lambda name, states: states.codes(cells(name)))

    def __call__(self, name: str) -> Cells:
        return self._cells_of(name)


@dataclass(frozen=True, repr=False)
class Rules(ABC):
    """Some rules about the same columns, of which a row can break one at most."""

    kind: ClassVar[RuleKind]
    columns: tuple[str, ...]
    descriptions: tuple[str, ...]  # Each says what holds in the real table. None holds a value that few rows have.

    @property
    def joint_description(self) -> str | None:
        """If the rules may also be judged as one, what that one says."""
        return None

    @abstractmethod
    def broken(self, read: Read, was_learned: Flags) -> Ints:
        """The position of the rule that each row breaks, or NO_BREACH.

        A real row that the rules were learned from is judged by the other real rows, as a fresh row would be.
        """


@dataclass(frozen=True, repr=False)
class Learned:
    """One kind of rule. `n_tried` counts every rule that might have held, whether it did or not."""

    rules: Sequence[Rules]
    n_tried: int


@dataclass(frozen=True, repr=False)
class RealRows:
    """Real rows in random order, by column."""

    cells: dict[str, Cells]
    units: Ints
    secrets: dict[str, Secret | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.units)

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The columns that hold enough numbers for a rule, and more than one value."""
        return {
            name: cells.numbers.clip(-LARGEST_INPUT, LARGEST_INPUT)
            for name, cells in self.cells.items()
            if cells.meaning != "boolean" and len((found := cells.number_counts)[0]) > 1 and found[1].sum() >= 50
        }

    @cached_property
    def states(self) -> dict[str, tuple[States, Ints]]:
        """The columns that have more than one state, with each row's."""
        fitted = {
            name: States.fit(cells, self.units).of_column(name, self.secrets.get(name))
            for name, cells in self.cells.items()
        }
        return {name: (each, each.codes(self.cells[name])) for name, each in fitted.items() if len(each.counts) > 1}

    @property
    def tail_rows(self) -> int:
        """A bound is the value that stands this far from the end, so that it is no single person's."""
        return max(MIN_COUNT, round(TAIL_SHARE * len(self)))

    def related_pairs(self, firsts: Sequence[str], seconds: Sequence[str]) -> list[tuple[str, str]]:
        """Pairs of a column from each list. If both are one list, each pair comes once."""
        places = np.arange(len(firsts) * len(seconds))
        if len(places) > MAX_PAIRS:
            closeness = sum(
                np.abs(one @ other.T) for one, other in product(self._halves(firsts), self._halves(seconds))
            )
            places = np.sort(np.argsort(-np.ravel(closeness), kind="stable")[: MAX_PAIRS * (1 + (firsts is seconds))])
        return [
            (firsts[one], seconds[other])
            for one, other in (divmod(place, len(seconds)) for place in places.tolist())
            if firsts[one] != seconds[other] and (one < other or firsts is not seconds)
        ]

    def _halves(self, names: Sequence[str]) -> Floats:
        """Two ways to cut each column in two, centred and scaled, in the shape (2, columns, some rows)."""

        def cuts(name: str) -> list[Flags]:
            codes = self.states[name][1][:PAIRING_ROWS] if name in self.states else np.zeros(1)
            if name not in self.numbers:
                return [codes == 0, codes % 2 == 0]
            is_high = (numbers := self.numbers[name])[:PAIRING_ROWS] > np.nanmedian(numbers)
            return [is_high, codes == 0 if name in self.states else is_high]

        flags = np.array([cuts(name) for name in names], np.float32).swapaxes(0, 1)
        flags -= flags.mean(axis=2, keepdims=True)
        return flags / (np.linalg.norm(flags, axis=2, keepdims=True) + 1e-6)


def is_telling(seen: Array, expected: Array, n_rows: Array) -> Flags:
    """Whether real rows break a rule so seldom, and unrelated columns would so often, that it is worth counting."""
    return (seen <= MAX_EXCEPTIONS * n_rows) & (expected >= np.maximum(MIN_EXPECTED, MIN_CONTRAST * seen))
