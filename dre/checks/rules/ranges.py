"""Rules on how low and how high a number goes, in all rows or where another column has some state.

A bound stands a few rows inside the real extreme, and is never published. So no single person sets it, and a stray
real value does not open it wide.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dre.checks.rules.rule import NO_BREACH, Learned, Read, RealRows, Rules
from dre.checks.rules.states import States
from dre.columns.cells import TIMES
from dre.features.formulas import storage_error
from dre.models.arrays import Array, Flags, Floats, Ints

MAX_GROUPS = 30
MIN_GROUP_ROWS = 100
MIN_CUT_SHARE = 0.02  # A bound within a group must cut off this share of the column's other rows.
MIN_CUT_ROWS = 20  # It must also be one that so many of the group's rows would cross, were the columns unrelated.
MAX_GROUPED = 200


@dataclass(frozen=True, repr=False)
class Range(Rules):
    """The first rule is the lower bound, and the second the upper."""

    kind = "range"
    bounds: tuple[float, float]

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        numbers = read(self.columns[0]).numbers
        return np.where(numbers < self.bounds[0], 0, np.where(numbers > self.bounds[1], 1, NO_BREACH))


@dataclass(frozen=True, repr=False)
class GroupRanges(Rules):
    """Each state of the second column has two rules. A number outside the whole column's range breaks neither."""

    kind = "combination"
    states: States
    bounds: Floats  # The shape is (2, groups + 1). A bound that is no rule is infinite.
    whole: tuple[float, float]

    @property
    def joint_description(self) -> str:
        return f"For each value of {self.columns[1]}, {self.columns[0]} stays within its usual range there"

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        numbers, groups = read(self.columns[0]).numbers, read.codes(self.columns[1], self.states)
        groups = np.minimum(groups, self.bounds.shape[1] - 1)
        is_low = (self.whole[0] <= numbers) & (numbers < self.bounds[0][groups])
        is_high = (self.bounds[1][groups] < numbers) & (numbers <= self.whole[1])
        return np.where(is_low | is_high, 2 * groups + is_high, NO_BREACH)


def learn(real: RealRows) -> Learned:
    rules = [
        Range((name,), tuple(f"{name} is no {word} than its usual range" for word in _words(real, name)), bounds)
        for name in real.numbers
        for bounds in [_bounds(real, name, np.sort(real.cells[name].numbers[~np.isnan(real.numbers[name])]))]
    ]
    return Learned(rules, 2 * len(rules))


def learn_in_groups(real: RealRows) -> Learned:
    found, n_tried, partners = list[tuple[float, GroupRanges]](), 0, dict[str, list[str]]()
    few_states = [name for name, (states, _) in real.states.items() if states.counts[1] >= MIN_GROUP_ROWS / 10]
    for name, by in real.related_pairs(list(real.numbers), few_states):
        partners.setdefault(name, []).append(by)
    for name, others in partners.items():
        order = np.argsort(real.numbers[name])[: np.count_nonzero(~np.isnan(real.numbers[name]))]
        for by in others:
            n_tried += 1 + 2 * min(MAX_GROUPS, int((real.states[by][0].counts >= MIN_GROUP_ROWS).sum()))
            found += _in_groups(real, name, by, order)
    return Learned([rules for _, rules in sorted(found, key=lambda each: -each[0])[:MAX_GROUPED]], n_tried)


def _in_groups(real: RealRows, name: str, by: str, order: Ints) -> Iterator[tuple[float, GroupRanges]]:
    """Each comes with the number of rows that would break it, were the columns unrelated."""
    states, codes = real.states[by]
    groups = np.minimum(codes[order], n_groups := min(MAX_GROUPS, len(states.counts))).astype(np.uint8)
    places, sizes = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=n_groups)[:n_groups]
    stops, large = np.cumsum(sizes), np.flatnonzero(sizes >= MIN_GROUP_ROWS)
    # Most groups reach both ends of the column, which shows in where their outermost rows stand.
    starts = stops - sizes
    outside = np.maximum(places[starts[large] + real.tail_rows - 1], len(order) - places[stops[large] - real.tail_rows])
    narrow = large[_cuts_enough(outside / np.maximum(len(order) - sizes[large], 1), sizes[large])]
    if not len(narrow):
        return
    ordered, descriptions = real.cells[name].numbers[order], [""] * (2 * n_groups)
    bounds, reach = np.array([[-np.inf], [np.inf]]).repeat(n_groups + 1, axis=1), 0.0
    for group in filter(states.can_name, narrow):
        own = ordered[places[starts[group] : stops[group]]]
        for end, bound in enumerate(_widened(_bounds(real, name, own), own, real.tail_rows)):
            beyond, own_beyond = (abs(end * len(each) - np.searchsorted(each, bound)) for each in (ordered, own))
            share = (beyond - own_beyond) / max(len(ordered) - len(own), 1)
            if _cuts_enough(share, len(own)):
                bounds[end, group], reach = bound, reach + share * len(own)
                where, word = f"Where {by} is {states.name(group)}", _words(real, name)[end]
                descriptions[2 * group + end] = f"{where}, {name} is no {word} than its usual range there"
    if reach:
        yield reach, GroupRanges((name, by), tuple(descriptions), states, bounds, _bounds(real, name, ordered))


def _cuts_enough(share: Array, group_rows: Array) -> Flags:
    return (share >= MIN_CUT_SHARE) & (share * group_rows >= MIN_CUT_ROWS)


def _bounds(real: RealRows, name: str, ordered: Floats) -> tuple[float, float]:
    ends = ordered[[real.tail_rows - 1, -real.tail_rows]]
    slack = 2 * storage_error(ends, real.cells[name].meaning in TIMES) + 1e-9 * (ends[1] / 2 - ends[0] / 2) + 1e-15
    return float(ends[0] - slack[0]), float(ends[1] + slack[1])


def _widened(bounds: tuple[float, float], ordered: Floats, tail_rows: int) -> tuple[float, float]:
    """Each bound moves out by the span of the rows next inside it, and so clears the few beyond it at a sharp edge.

    Otherwise the real rows beyond the bounds of many groups would together hide a small fault.
    """
    inner = max(tail_rows, min(10 * tail_rows, len(ordered) // 10))
    spans = ordered[inner - 1] - ordered[tail_rows - 1], ordered[-tail_rows] - ordered[-inner]
    return bounds[0] - spans[0], bounds[1] + spans[1]


def _words(real: RealRows, name: str) -> tuple[str, str]:
    return ("earlier", "later") if real.cells[name].meaning == "date" else ("lower", "higher")
