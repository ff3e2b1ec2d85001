"""Rules on two columns' states: one determines the other, or some of their combinations never occur."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow.compute as pc

from dre.checks.rules.rule import MIN_EXPECTED, NO_BREACH, Learned, Read, RealRows, Rules, is_telling
from dre.checks.rules.states import States
from dre.columns.cells import NO_LABEL, Cells
from dre.models.arrays import Flags, Ints

NAMED_STATES = 40  # Single combinations are tried among so many of the commonest states of each column.
MAX_KEPT = 300
DETERMINED_SHARE = 0.98
MAX_DATE_PAIRS = 500


@dataclass(frozen=True, repr=False)
class NeverTogether(Rules):
    kind = "combination"
    states: tuple[States, States]
    rule_of_cell: Ints

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        first, second = (
            np.minimum(codes, size - 1) for codes, size in zip(_codes(self, read), self.rule_of_cell.shape, strict=True)
        )
        return self.rule_of_cell[first, second]


@dataclass(frozen=True, repr=False)
class KnownPairs(Rules):
    """A row breaks this if other real rows have each of its two states, and none has both."""

    kind = "combination"
    states: tuple[States, States]
    cells: Ints  # These are the combinations that occur, in order.
    counts: Ints

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        first, second = codes = _codes(self, read)
        cells = first.astype(np.int64) * (len(self.states[1].counts) + 1) + second
        places = np.searchsorted(self.cells, cells).clip(max=len(self.cells) - 1)
        is_broken = np.where(self.cells[places] == cells, self.counts[places], 0) <= was_learned
        for states, own in zip(self.states, codes, strict=True):
            is_broken &= np.append(states.counts, 0)[own] > was_learned
        return np.where(is_broken, 0, NO_BREACH)


@dataclass(frozen=True, repr=False)
class Different(Rules):
    """Two columns draw on the same labels, as an origin and a destination do, and no row has one in both."""

    kind = "combination"

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        return np.where(_are_same(*map(read, self.columns)), 0, NO_BREACH)


def _are_same(first: Cells, second: Cells) -> Flags:
    in_second = pc.index_in(first.vocabulary, second.vocabulary).fill_null(NO_LABEL).to_numpy()
    labels = first.spread(in_second, NO_LABEL)
    return ((labels == second.labels) & (labels != NO_LABEL)) | (first.numbers == second.numbers)


def _codes(rules: NeverTogether | KnownPairs, read: Read) -> list[Ints]:
    return [read.codes(name, states) for name, states in zip(rules.columns, rules.states, strict=True)]


def learn(real: RealRows) -> Learned:
    names, found, n_tried = list(real.states), list[tuple[float, Rules]](), 0
    for pair in real.related_pairs(names, names):
        (first, first_codes), (second, second_codes) = (real.states[name] for name in pair)
        cells, counts = _counted(first_codes, second_codes, second)
        rows, columns = np.divmod(cells, len(second.counts) + 1)
        expected = np.outer(first.counts[:NAMED_STATES], second.counts[:NAMED_STATES]) / len(real)
        seen, is_named = np.zeros(expected.shape, int), (rows < NAMED_STATES) & (columns < NAMED_STATES)
        seen[rows[is_named], columns[is_named]] = counts[is_named]
        n_tried += 2 + int((expected >= MIN_EXPECTED).sum())
        found += _never_together(pair, (first, second), is_telling(seen, expected, len(real)), expected)
        found += _known_pairs(pair, (first, second), cells, counts)
        found += _different(pair, real)
    dates = [name for name in real.numbers if real.cells[name].meaning == "date"]
    few_states = [name for name in names if len(real.states[name][0].counts) <= NAMED_STATES]
    for date, part in product(dates[: MAX_DATE_PAIRS // max(len(few_states), 1)], ("weekday", "month", "hour")):
        codes = (parts := States.fit(real.cells[date], real.units, part)).codes(real.cells[date])
        for name in few_states if len(parts.counts) > 1 else ():
            states, own = real.states[name]
            found += _known_pairs((date, name), (parts, states), *_counted(codes, own, states))
            n_tried += 1
    return Learned([rules for _, rules in sorted(found, key=lambda each: -each[0])[:MAX_KEPT]], n_tried)


def _different(names: tuple[str, str], real: RealRows) -> Iterator[tuple[float, Rules]]:
    if min(len(real.states[name][0].spelled) for name in names) < 3:  # Single combinations cover so few states.
        return
    first, second = (real.cells[name] for name in names)
    expected = int(_are_same(first.taken(np.roll(np.arange(len(real)), 1)), second).sum())
    if expected >= MIN_EXPECTED and is_telling(_are_same(first, second).sum(), expected, len(real)):
        yield expected, Different(names, (f"{names[0]} differs from {names[1]}",))


def _counted(firsts: Ints, seconds: Ints, of_second: States) -> tuple[Ints, Ints]:
    """The combinations of two columns' codes that occur, and how often."""
    cells = firsts.astype(np.int64) * (len(of_second.counts) + 1) + seconds
    if cells.max() > 4 * len(cells):
        return np.unique(cells, return_counts=True)
    counts = np.bincount(cells)
    return np.flatnonzero(counts), counts[counts > 0]


def _never_together(
    names: tuple[str, str], states: tuple[States, States], is_never: Flags, expected: np.ndarray
) -> Iterator[tuple[float, Rules]]:
    """Like `_known_pairs`, this gives the number of rows that would break its rules, were the columns unrelated."""
    never = np.argwhere(is_never).tolist()
    cells = [(one, other) for one, other in never if states[0].can_name(one) and states[1].can_name(other)]
    if cells:
        rule_of_cell = np.full(np.add(is_never.shape, 1), NO_BREACH, np.int16)
        rule_of_cell[*np.transpose(cells)] = np.arange(len(cells))
        descriptions = tuple(
            f"Where {names[0]} is {states[0].name(one)}, {names[1]} is not {states[1].name(other)}"
            for one, other in cells
        )
        yield expected[is_never].sum(), NeverTogether(names, descriptions, states, rule_of_cell)


def _known_pairs(
    names: tuple[str, str], states: tuple[States, States], cells: Ints, counts: Ints
) -> Iterator[tuple[float, Rules]]:
    codes, n_rows = np.divmod(cells, len(states[1].counts) + 1), counts.sum()
    margins = [each.counts[own] for each, own in zip(states, codes, strict=True)]
    seen = np.count_nonzero((counts == 1) & (margins[0] > 1) & (margins[1] > 1))
    expected = n_rows - margins[0] @ margins[1] / n_rows
    if not is_telling(seen, expected, n_rows):
        return
    # Among many numbers, a new pair of values is no impossible record unless one of them determines the other.
    is_sparse = any(each.part or each.has_many_values for each in states)
    description = "" if is_sparse else " and ".join(names) + " come in known pairs"
    for side in np.argsort([len(each.counts) for each in states], kind="stable"):
        largest = np.zeros(len(states[side].counts), int)
        np.maximum.at(largest, codes[side], counts)
        is_determined = n_rows - largest.sum() <= (1 - DETERMINED_SHARE) * (n_rows - states[1 - side].counts[0])
        if is_determined and not any(each.has_only_signs for each in states) and not states[1 - side].part:
            description = f"The {states[side].part} of " * bool(states[side].part)
            description += f"{names[side]} determines {names[1 - side]}"
    if description:
        yield expected, KnownPairs(names, (description,), states, cells, counts)
