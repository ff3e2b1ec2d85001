"""A formula's variables and its design matrix. The real table alone decides their coding, so all tables share it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from dre.checks.expressions import evaluate
from dre.checks.purposes.formula import Factor, Formula
from dre.checks.rules.states import States
from dre.checks.syntax import Malformed
from dre.columns.cells import Cells
from dre.columns.quoting import Secret
from dre.models.arrays import Flags, Floats, Ints

MIN_KNOWN = 30  # A level needs so many real units for a coefficient of its own.
MAX_LEVELS = 60
MAX_OUTCOMES = 5  # Of an outcome with several levels, so many of the commonest get a model each.
MISSING = -1


@dataclass(frozen=True, repr=False)
class Variable:
    """One factor in the pooled rows, the real ones first.

    A row has a number, or the position of its level in `levels`, or neither. The levels are in order of frequency
    in the real table, and one more position stands for all the others.
    """

    name: str
    numbers: Floats | None
    codes: Ints
    levels: tuple[str, ...]

    @classmethod
    def of(
        cls, factor: Factor, reads: tuple[Callable[[str], Cells], ...], real_units: Ints, secret: Secret | None
    ) -> Variable:
        values = [evaluate(factor.expression, read) for read in reads]
        sides = [each.as_cells() for each in values]
        numbers: Floats | None = np.concatenate([each.numbers for each in values]).clip(-1e100, 1e100)
        distinct = sides[0].number_counts[0]
        if factor.is_categorical or not len(distinct) or sides[0].meaning == "boolean":
            if not values[0].cells and not len(distinct):
                raise Malformed(f"has the term {factor.name}, which no real row has a number for")
            numbers, sides = None, [side.all_labels() for side in sides]
        sides = [Cells(np.full(len(side.labels), np.nan), side.labels, side.vocabulary) for side in sides]
        states = States.fit(sides[0], real_units).of_column(factor.name, secret)
        is_named = (states.unit_counts >= MIN_KNOWN) & (np.arange(len(states.counts)) != states.order[0])
        named = np.flatnonzero(is_named)[:MAX_LEVELS]
        position = np.full(len(states.counts) + 1, len(named), np.int8)
        position[named] = np.arange(len(named))
        codes = np.concatenate([np.where(side.is_missing, MISSING, position[states.codes(side)]) for side in sides])
        return cls(factor.name, numbers, codes.astype(np.int8), tuple(states.name(int(code))[1:-1] for code in named))

    @property
    def is_known(self) -> Flags:
        return self.codes != MISSING if self.numbers is None else ~np.isnan(self.numbers)

    def predictor(self) -> Floats:
        """As trees take it. A column of numbers loses its labels."""
        return np.where(self.is_known, self.codes, np.nan) if self.numbers is None else self.numbers


@dataclass(frozen=True, repr=False)
class Regressor:
    name: str
    values: Floats | Flags
    is_indicator: bool


def outcomes(variable: Variable, n_real: int) -> list[tuple[str | None, Floats]]:
    """A number as it is. Two values give one level against the other, and more give each against the rest."""
    if (numbers := variable.numbers) is not None:
        distinct, counts = np.unique(numbers[:n_real][variable.is_known[:n_real]], return_counts=True)
        if len(distinct) != 2 or counts.min() < MIN_KNOWN:
            return [(None, numbers)]
        return [(f"{distinct[1]:g}", np.where(variable.is_known, numbers > distinct.mean(), np.nan))]
    codes = [1] if len(variable.levels) == 2 else range(min(len(variable.levels), MAX_OUTCOMES))
    if set(variable.levels) == {"true", "false"}:
        codes = [variable.levels.index("true")]
    return [(variable.levels[code], np.where(variable.is_known, variable.codes == code, np.nan)) for code in codes]


def complete_rows(formula: Formula, variables: Mapping[Factor, Variable]) -> Flags:
    """Rows with a missing cell are dropped, as R drops them. With a dot that would leave few, so there they stay."""
    factors = [formula.outcome] if formula.has_dot else formula.factors
    return reduce(np.logical_and, (variables[factor].is_known for factor in factors))


def regressors(formula: Formula, variables: Mapping[Factor, Variable], rows: Flags, n_real: int) -> Iterator[Regressor]:
    """The columns of the design in these rows, of which `n_real` are real."""
    terms = {frozenset(term) for term in (*formula.terms, ())}
    for term in formula.terms:
        # A factor has no column for its commonest level if the rest of the term stands in the model as well.
        parts = [_regressors(variables[each], rows, n_real, frozenset(term) - {each} in terms) for each in term]
        for chosen in product(*parts):
            values = reduce(np.multiply, (each.values for each in chosen))
            yield Regressor(" × ".join(each.name for each in chosen), values, all(each.is_indicator for each in chosen))


def _regressors(variable: Variable, rows: Flags, n_real: int, has_baseline: bool) -> list[Regressor]:
    name, codes, is_known, found = variable.name, variable.codes[rows], variable.is_known[rows], []
    if variable.numbers is not None:
        numbers = variable.numbers[rows]
        known = numbers[:n_real][is_known[:n_real]]
        found.append(Regressor(name, np.where(is_known, numbers, known.mean() if len(known) else 0), False))
    flags = {f"{name} is {level}": codes == code for code, level in enumerate(variable.levels)}
    flags |= {
        f"{name} is (other)": codes == len(variable.levels),
        f"{name} is (missing)": (codes == MISSING) & ~is_known,
    }
    common = [Regressor(label, each, True) for label, each in flags.items() if each[:n_real].sum() >= MIN_KNOWN]
    return found + common[has_baseline and variable.numbers is None :]
