"""Formulas that give one column from others, as a sum or as a product, and the search for them in a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import prod

import numpy as np

from dre.models.arrays import Flags, Floats
from dre.models.stepwise import Stepwise

SEARCH_ROWS = 2_000
MIN_ROWS = 50
MAX_LEFT = 0.9  # A formula must explain at least a tenth of its column's variance.
# So many of the best-explained columns are fitted again without their stray rows: the second number on wide tables.
CLOSE_TARGETS, WIDE_COLUMNS = (40, 15), 150
STRAY_SHARE = 0.02
MULTIPLIED_COLUMNS = 4  # Products of two or three are tried among so many of the columns that explain a target.
MAX_LEFT_BY_MIXED = 1e-4  # Products improve almost any fit a little, so a sum that has them must be nearly exact.
PRINTED_ERROR = 1e-5  # A number that was printed with six digits is off by less than this share.
LARGEST_INPUT = 1e100


@dataclass(frozen=True)
class Formula:
    """The first column is `constant` plus the others times their coefficients.

    In a product, it is `constant` times the others raised to their coefficients. A sum may have products among its
    terms, as in `price × items + postage`, and then `factors` gives each term's as positions among the others.
    """

    columns: tuple[int, ...]  # These are positions in the matrix that was searched.
    coefficients: tuple[float, ...]
    constant: float
    is_product: bool = False
    factors: tuple[tuple[int, ...], ...] = ()

    @property
    def terms(self) -> list[tuple[float, tuple[int, ...]]]:
        """Each coefficient, with the positions of the inputs that it applies to."""
        factors = self.factors or [(place,) for place in range(len(self.coefficients))]
        return list(zip(self.coefficients, factors, strict=True))

    def predicted(self, inputs: Sequence[Floats]) -> Floats:
        with np.errstate(all="ignore"):
            terms = [(each, np.prod([inputs[place] for place in places], axis=0)) for each, places in self.terms]
            if self.is_product:
                return self.constant * np.prod([values**power for power, values in terms], axis=0)
            return self.constant + np.sum([factor * values for factor, values in terms], axis=0)

    def slack(self, inputs: Sequence[Floats], errors: Sequence[Floats | float]) -> Floats:
        """How far the first column may lie from the formula, if each column is off by its error."""
        with np.errstate(all="ignore"):
            if self.is_product:
                relative = sum(np.abs(power * errors[1 + place] / inputs[place]) for power, (place,) in self.terms)
                return errors[0] + np.nan_to_num(np.abs(self.predicted(inputs)) * relative)
            moves = (
                np.abs(factor * errors[1 + moved] * prod(inputs[place] for place in places if place != moved))
                for factor, places in self.terms
                for moved in places
            )
            return errors[0] + sum(moves) + 0 * inputs[0]


def storage_error(numbers: Floats, is_time: bool) -> Floats:
    """How far saving a table may have moved each number. Times and small whole numbers are stored exactly."""
    is_exact = is_time | ((numbers == numbers.round()) & (np.abs(numbers) < 1 / PRINTED_ERROR))
    return np.abs(numbers) * np.where(is_exact, 1e-12, PRINTED_ERROR) + 1e-3 * is_time


def find_formulas(numbers: Floats, is_time: Flags) -> Iterator[Formula]:
    """The sums, products and sums of products that explain the columns of a matrix, each kind's closest first."""
    numbers = numbers[:SEARCH_ROWS]
    numbers = np.where(np.abs(numbers) < LARGEST_INPUT, numbers, np.nan)
    if numbers.shape[1] < 2 or len(numbers) < MIN_ROWS:
        return
    yield from _linear(numbers)
    has_logs = ~is_time & ((numbers < 0).mean(axis=0) < 0.5)
    with np.errstate(all="ignore"):
        logs = np.where((numbers > 0) & has_logs, np.log(numbers), np.nan)
    for found in _linear(logs):
        if abs(found.constant) < 200:
            yield Formula(found.columns, found.coefficients, float(np.exp(found.constant)), is_product=True)
    yield from _mixed(numbers, is_time)


def _mixed(numbers: Floats, is_time: Flags) -> Iterator[Formula]:
    search, n_columns = Stepwise(numbers).for_all_targets(), numbers.shape[1]
    tries = {target: search.choose(target) for target in np.flatnonzero(~is_time).tolist()}
    inexact = (target for target in sorted(tries, key=lambda each: tries[each][1]) if 1e-9 < tries[target][1] < 0.7)
    for target in islice(inexact, CLOSE_TARGETS[n_columns > WIDE_COLUMNS]):
        multiplied = sorted([each for each in tries[target][0] if not is_time[each]][:MULTIPLIED_COLUMNS])
        if not (products := [*combinations(multiplied, 2), *combinations(multiplied, 3)]):
            continue
        wider = np.column_stack([numbers, *(numbers[:, each].prod(axis=1) for each in products)])
        first = Stepwise(wider := np.where(np.abs(wider) < LARGEST_INPUT, wider, np.nan))
        chosen, left = first.choose(target)
        if max(chosen, default=0) < n_columns:
            continue
        fitted, chosen, left = _without_strays(wider, first, target, chosen, left)
        if left < MAX_LEFT_BY_MIXED and len(chosen) > 1 and max(chosen) >= n_columns:
            terms = [(each,) if each < n_columns else products[each - n_columns] for each in chosen]
            inputs = sorted({each for term in terms for each in term})
            coefficients, constant = fitted.fit(target, chosen)
            factors = tuple(tuple(map(inputs.index, term)) for term in terms)
            yield Formula((target, *inputs), tuple(coefficients.tolist()), constant, factors=factors)


def _linear(numbers: Floats) -> Iterator[Formula]:
    search, seen = Stepwise(numbers).for_all_targets(), set()
    first_tries = {target: search.choose(target) for target in range(numbers.shape[1])}
    # Missing cells blur the first try, so a column that has them is judged on the share that could be explained.
    known = (~np.isnan(numbers)).mean(axis=0)
    closeness = {
        target: (1 - left) * known[[*chosen, target]].max() / known[[*chosen, target]].min()
        for target, (chosen, left) in first_tries.items()
        if chosen
    }
    # Among columns that explain each other equally, the total is the one that reads best on the left.
    order = sorted(closeness, key=lambda target: (-round(closeness[target], 2), -search.sizes[target]))
    for place, target in enumerate(order):
        (chosen, left), fitted = first_tries[target], search
        if frozenset([target, *chosen]) in seen:
            continue
        if place < CLOSE_TARGETS[numbers.shape[1] > WIDE_COLUMNS]:
            fitted, chosen, left = _without_strays(numbers, search, target, chosen, left)
        if chosen and left < MAX_LEFT and frozenset([target, *chosen]) not in seen:
            seen.add(frozenset([target, *chosen]))
            chosen = sorted(chosen)
            coefficients, constant = fitted.fit(target, chosen)
            yield Formula((target, *chosen), tuple(coefficients.tolist()), constant)


def _without_strays(
    numbers: Floats, search: Stepwise, target: int, chosen: list[int], left: float
) -> tuple[Stepwise, list[int], float]:
    """Search again on the complete rows that fit best, since a few stray rows hide a formula that holds in the rest."""
    for attempt in range(4):
        coefficients, constant = search.fit(target, chosen)
        misses = np.abs(numbers[:, target] - numbers[:, chosen] @ coefficients - constant)
        if np.count_nonzero(is_kept := ~np.isnan(misses)) < MIN_ROWS or left < 1e-9:
            break
        if attempt:
            is_kept = misses <= np.quantile(misses[is_kept], 1 - STRAY_SHARE)
        elif is_kept.all():
            continue
        again = Stepwise(numbers[is_kept])
        new_chosen, new_left = again.choose(target)
        if not new_chosen or (attempt and new_left > left / 2):  # The rows that were dropped were no strays.
            break
        search, chosen, left = again, new_chosen, new_left
    return search, chosen, left
