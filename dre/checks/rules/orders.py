"""Rules among numbers: one column never exceeds another, and the gap between them has limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dre.checks.rules.rule import NO_BREACH, Learned, Read, RealRows, Rules, is_telling
from dre.columns.cells import TIMES, Cells
from dre.features.formulas import storage_error
from dre.models.arrays import Flags, Floats, Ints

SCREEN_ROWS, SCREEN_BREACHES = 200, 6  # A pair with more breaches than this in so few rows is no order.
ORDERS_A_COLUMN = 4
MIN_OVERLAP = 0.01  # Unrelated columns would break an order in this share of the rows, or their ranges imply it.


@dataclass(frozen=True, repr=False)
class Order(Rules):
    """The second column less the first. The rules are its sign, its upper limit and its lower limit."""

    kind = "order"
    is_strict: bool
    longest: float
    shortest: float

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        gaps, errors = _gaps(*map(read, self.columns))
        is_reversed = gaps <= errors if self.is_strict else gaps < -errors
        return np.select(
            [is_reversed, gaps > self.longest + 2 * errors, gaps < self.shortest - 2 * errors], range(3), NO_BREACH
        )


def _gaps(low: Cells, high: Cells) -> tuple[Floats, Floats]:
    errors = [storage_error(each.numbers, each.meaning in TIMES) for each in (low, high)]
    return high.numbers - low.numbers, errors[0] + errors[1]


def learn(real: RealRows) -> Learned:
    names, rules, n_tried = list(real.numbers), [], 0
    if len(names) < 2:
        return Learned([], 0)
    few = np.array([real.numbers[name][:SCREEN_ROWS] for name in names])
    lows, highs = np.array([np.nanpercentile(real.numbers[name], [1, 99]) for name in names]).T
    meanings = np.array([real.cells[name].meaning for name in names])
    for place, name in enumerate(names):
        may_cross = (meanings == meanings[place]) & (lows <= highs[place]) & (np.arange(len(names)) != place)
        n_tried += 2 * int(may_cross.sum())
        others = np.flatnonzero(may_cross & ((few < few[place]).sum(axis=1) <= SCREEN_BREACHES))
        nearest = others[np.argsort(lows[others], kind="stable")[: 10 * ORDERS_A_COLUMN]]
        found = [each for other in nearest for each in _order(real, name, names[other])]
        rules += [rule for _, rule in sorted(found, key=lambda each: -each[0])[:ORDERS_A_COLUMN]]
    return Learned(rules, n_tried)


def _order(real: RealRows, low: str, high: str) -> Iterator[tuple[float, Order]]:
    """It comes with the number of rows that would break it, were the columns unrelated."""
    gaps, errors = _gaps(real.cells[low], real.cells[high])
    if (n_known := np.count_nonzero(is_known := ~np.isnan(gaps))) < 10 * real.tail_rows:
        return
    gaps, errors = gaps[is_known], errors[is_known]
    unrelated = np.roll(real.numbers[high][is_known], 1) - real.numbers[low][is_known]
    expected = int((unrelated < 0).sum())
    if expected < MIN_OVERLAP * n_known or not is_telling(np.count_nonzero(gaps < -errors), expected, n_known):
        return
    is_date, is_strict = real.cells[low].meaning == "date", np.count_nonzero(np.abs(gaps) <= errors) < real.tail_rows
    # Continuous numbers never tie, so that they do not is no rule. Nor is it where ties would be rare anyway.
    is_strict = (
        is_strict and np.count_nonzero(gaps <= gaps[gaps > errors].min(initial=np.inf) + errors) >= 10 * real.tail_rows
    )
    shortest, longest = np.sort(gaps)[[real.tail_rows - 1, -real.tail_rows]].tolist()
    words = (("at least", "more than"), ("no earlier than", "later than"))[is_date][bool(is_strict)]
    descriptions = (
        f"{high} is {words} {low}",
        f"{high} is no further {'after' if is_date else 'above'} {low} than usual",
        f"{high} is no nearer to {low} than usual",
    )
    is_bounded = np.mean(unrelated > longest) >= 10 * MIN_OVERLAP
    yield expected, Order((low, high), descriptions, bool(is_strict), longest if is_bounded else np.inf, shortest)
