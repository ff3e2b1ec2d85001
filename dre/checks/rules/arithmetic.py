"""Rules among numbers: one column never exceeds another, or is a sum or a product of others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.rules.rule import MAX_EXCEPTIONS, NO_BREACH, Learned, Read, RealRows, Rules, is_telling
from dre.columns.cells import TIMES, Cells
from dre.columns.durations import DAY
from dre.features.formulas import Formula, find_formulas, storage_error
from dre.features.heaping import is_multiple
from dre.models.arrays import Flags, Floats, Ints

SCREEN_ROWS, SCREEN_BREACHES = 200, 6  # A pair with more breaches than this in so few rows is no order.
ORDERS_A_COLUMN = 4
MIN_OVERLAP = 0.01  # Unrelated columns would break an order in this share of the rows, or their ranges imply it.
MAX_ROUNDING = 0.1  # A formula's rounding may reach this share of its column's deviation.


@dataclass(frozen=True, repr=False)
class Order(Rules):
    """The second column less the first. The first rule is its lower limit, and the second its upper."""

    is_strict: bool
    longest: float

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        gaps, errors = _gaps(*map(read, self.columns))
        is_reversed = gaps <= errors if self.is_strict else gaps < -errors
        return np.where(is_reversed, 0, np.where(gaps > self.longest + 2 * errors, 1, NO_BREACH))


@dataclass(frozen=True, repr=False)
class Equation(Rules):
    formula: Formula
    roundings: tuple[float, ...]  # Each column may be off by this much because it was rounded.

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        misses, slack = self.misses(read)
        return np.where(misses > slack, 0, NO_BREACH)

    def misses(self, read: Read) -> tuple[Floats, Floats]:
        cells = list(map(read, self.columns))
        target, *inputs = (each.numbers for each in cells)
        errors = [
            storage_error(each.numbers, each.meaning in TIMES) + extra
            for each, extra in zip(cells, self.roundings, strict=True)
        ]
        with np.errstate(all="ignore"):
            misses = np.abs(target - self.formula.predicted(inputs))
        return np.where(np.isfinite(misses), misses, np.nan), self.formula.slack(inputs, errors) + 1e-9


def _gaps(low: Cells, high: Cells) -> tuple[Floats, Floats]:
    errors = [storage_error(each.numbers, each.meaning in TIMES) for each in (low, high)]
    return high.numbers - low.numbers, errors[0] + errors[1]


def learn_orders(real: RealRows) -> Learned:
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
    longest = np.partition(gaps, -real.tail_rows)[-real.tail_rows]
    words = (("at least", "more than"), ("no earlier than", "later than"))[is_date][bool(is_strict)]
    descriptions = (
        f"{high} is {words} {low}",
        f"{high} is no further {'after' if is_date else 'above'} {low} than usual",
    )
    is_bounded = np.mean(unrelated > longest) >= 10 * MIN_OVERLAP
    yield expected, Order((low, high), descriptions, bool(is_strict), float(longest) if is_bounded else np.inf)


def learn_equations(real: RealRows) -> Learned:
    names, rules = list(real.numbers), dict[frozenset[str], Equation]()
    if len(names) < 2:
        return Learned([], 0)
    is_time = np.array([real.cells[name].meaning in TIMES for name in names])
    for formula in find_formulas(np.column_stack([real.numbers[name][:4_000] for name in names]), is_time):
        columns = tuple(names[place] for place in formula.columns)
        if frozenset(columns) not in rules and (rule := _equation(real, columns, formula)):
            rules[frozenset(columns)] = rule
    # No formula holds to within rounding by chance, so those that failed need not be counted.
    return Learned(list(rules.values()), len(names) + len(rules))


def _equation(real: RealRows, columns: tuple[str, ...], formula: Formula) -> Equation | None:
    """The strictest reading that holds: exactly, with the result rounded, or with every column rounded."""
    read, target = real.cells.__getitem__, real.numbers[columns[0]]
    plain = _simplified(formula, [real.numbers[name] for name in columns])
    spread = np.subtract(*np.nanpercentile(target, [99, 1])) / 5
    loosest = Equation(columns, ("",), formula, (MAX_ROUNDING * spread, *[0] * (len(columns) - 1)))
    if np.mean(np.greater(*loosest.misses(read))) > MAX_EXCEPTIONS:
        return None
    halves = [0.51 * _finest_step(real.cells[name]) for name in columns]
    candidates = []
    for roundings in ([0.0] * len(columns), [halves[0]] + [0.0] * (len(columns) - 1), halves):
        for each in (plain, formula):
            rule = Equation(columns, (_spelled(each, columns, real),), each, tuple(roundings))
            misses, slack = rule.misses(read)
            n_known, n_broken = np.count_nonzero(~np.isnan(misses)), np.count_nonzero(misses > slack)
            if is_telling(n_broken, n_known, n_known) and np.median(slack[~np.isnan(misses)]) <= MAX_ROUNDING * spread:
                candidates.append((n_broken, rule))
    return min(candidates, key=lambda each: each[0])[1] if candidates else None


def _simplified(formula: Formula, numbers: Sequence[Floats]) -> Formula:
    """With its coefficients rounded to the numbers that a person would have chosen, and the constant to match."""
    digits = 2 if formula.is_product else 3
    rounded = (
        round(each) if abs(each - round(each)) < 0.01 * abs(each) else float(f"{each:.{digits}g}")
        for each in formula.coefficients
    )
    bare = replace(formula, coefficients=tuple(map(float, rounded)), constant=float(formula.is_product))
    with np.errstate(all="ignore"):
        constants = (np.divide if formula.is_product else np.subtract)(numbers[0], bare.predicted(numbers[1:]))
    if not len(constants := constants[np.isfinite(constants)]):
        return formula
    low, constant, high = np.percentile(constants, [25, 50, 75])
    is_nothing = not formula.is_product and abs(constant) <= (high - low) / 4 + 1e-7
    return replace(bare, constant=0.0 if is_nothing else float(f"{constant:.4g}"))


def _finest_step(cells: Cells) -> float:
    """The step to which a column was rounded, or 0."""
    distinct, counts = cells.number_counts
    steps = (DAY, 3_600, 60, 1) if cells.meaning in TIMES else 10.0 ** np.arange(4, -7, -1)
    allowed = MAX_EXCEPTIONS * counts[distinct != 0].sum()
    return next((step for step in steps if counts[~is_multiple(distinct, step, cells.meaning)].sum() <= allowed), 0.0)


def _spelled(formula: Formula, columns: Sequence[str], real: RealRows) -> str:
    """Dates and durations count in days."""
    units = [DAY if real.cells[name].meaning in TIMES else 1 for name in columns]
    terms = sorted(zip(formula.coefficients, columns[1:], units[1:], strict=True), key=lambda term: term[0] < 0)
    text = ""
    for coefficient, name, unit in terms:
        size = f"{abs(coefficient) * unit / units[0]:.3g}"
        if formula.is_product:
            text += f" {'/' if coefficient < 0 else '×'} {name}" + f"^{size}" * (size != "1")
        else:
            text += f" {'−' if coefficient < 0 else '+'} " + f"{size} × " * (size != "1") + name
    if formula.is_product:
        return f"{columns[0]} = " + f"{formula.constant:.3g}{text}".removeprefix("1 × ")
    if formula.constant:
        text += f" {'−' if formula.constant < 0 else '+'} {abs(formula.constant) / units[0]:.4g}"
    return f"{columns[0]} ={text.removeprefix(' +')}"
