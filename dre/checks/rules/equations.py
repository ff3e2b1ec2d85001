"""Rules that give one number from others, as a sum, a product or a sum of products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.rules.rule import MAX_EXCEPTIONS, NO_BREACH, Learned, Read, RealRows, Rules, is_telling
from dre.columns.cells import TIMES, Cells
from dre.columns.durations import DAY
from dre.features.formulas import Formula, find_formulas, storage_error
from dre.features.heaping import is_multiple
from dre.models.arrays import Flags, Floats, Ints

MAX_ROUNDING = 0.1  # A formula's rounding may reach this share of its column's deviation.
_TIME_UNITS = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": DAY, "weeks": 7 * DAY, "years": 365.25 * DAY}


@dataclass(frozen=True, repr=False)
class Equation(Rules):
    kind = "equation"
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


def learn(real: RealRows) -> Learned:
    names, rules = list(real.numbers), dict[frozenset[str], Equation]()
    if len(names) < 2:
        return Learned([], 0)
    is_time = np.array([real.cells[name].meaning in TIMES for name in names])
    for formula in find_formulas(np.column_stack([real.numbers[name][:4_000] for name in names]), is_time):
        columns = tuple(names[place] for place in formula.columns)
        # A sum of products is kept before a product of the same columns, which can only have come near it.
        if (formula.factors or frozenset(columns) not in rules) and (rule := _equation(real, columns, formula)):
            rules[frozenset(columns)] = rule
    # No formula holds to within rounding by chance, so those that failed need not be counted.
    return Learned(list(rules.values()), len(names) + len(rules))


def _equation(real: RealRows, columns: tuple[str, ...], formula: Formula) -> Equation | None:
    """The strictest reading that holds: exactly, with the result rounded, or with every column rounded."""
    read, target = Read(real.cells.__getitem__), real.numbers[columns[0]]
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
    """Dates and durations count in days, unless a term is plainly in another unit."""
    units, terms = [DAY if real.cells[name].meaning in TIMES else 1 for name in columns], []
    for coefficient, places in formula.terms:
        name, size = " × ".join(columns[1 + place] for place in places), abs(coefficient) * units[1 + places[0]]
        if formula.is_product:
            terms.append(("/" if coefficient < 0 else "×", name + f"^{size:.3g}" * (f"{size:.3g}" != "1")))
            continue
        is_count_of_time = units[0] != units[1 + places[0]] == 1
        named = [unit for unit, seconds in _TIME_UNITS.items() if is_count_of_time and abs(size / seconds - 1) < 0.01]
        text = f"{name} {named[0]}" if named else f"{size / units[0]:.3g} × {name}".removeprefix("1 × ")
        terms.append(("−" if coefficient < 0 else "+", text))
    if formula.is_product:
        terms.insert(0, ("×", f"{formula.constant:.3g}"))
    elif formula.constant:
        terms.append(("−" if formula.constant < 0 else "+", f"{abs(formula.constant) / units[0]:.4g}"))
    text = " ".join(f"{sign} {term}" for sign, term in sorted(terms, key=lambda term: term[0] in "−/"))
    return f"{columns[0]} = {text.lstrip('+× ').removeprefix('1 × ')}"
