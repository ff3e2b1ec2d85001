"""The value of a user's expression in each row.

Dates and durations count in days. A condition is 1 where it holds, 0 where it does not, and NaN where a missing
cell leaves that open. Each number carries the error that storage may have given it, so 0.1 + 0.2 equals 0.3.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.checks.syntax import Expression, Malformed
from dre.columns.cells import TIMES, Cells
from dre.columns.durations import DAY, read_durations
from dre.features.calendar import PARTS, calendar_part
from dre.features.formulas import storage_error
from dre.features.ngrams import texts_of
from dre.models.arrays import Array, Flags, Floats

# A declared rule is exact. It excuses storage as float32, but not the fewer digits that a learned rule allows for.
STORED_SHARE = 0.012
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in ("abs", "log", "log1p", "exp", "sqrt", "floor", "round")},
    "I": np.positive,
}


@dataclass(frozen=True, repr=False)
class Value:
    numbers: Array
    error: Array = 0.0
    cells: Cells | None = None  # A plain column has these.
    label: str | None = None  # A quoted text has this.
    is_condition: bool = False

    def as_cells(self) -> Cells:
        numbers = np.atleast_1d(self.numbers).astype(float)
        return self.cells or Cells.of_numbers(numbers, "boolean" if self.is_condition else "numeric")


def evaluate(expression: Expression, read: Callable[[str], Cells]) -> Value:
    with np.errstate(all="ignore"):
        return _value(expression.tree, [read(name) for name in expression.columns])


def _value(node: ast.expr, columns: Sequence[Cells]) -> Value:
    def number(child: ast.expr) -> Value:
        if (value := _value(child, columns)).label is not None:
            raise Malformed("computes with a quoted label. Put a column's name in backticks, not in quotes")
        return value

    match node:
        case ast.Constant(value=str(label)):
            return Value(np.nan, label=label)
        case ast.Constant(value=int() | float() as constant):
            return Value(np.float64(str(constant)))
        case ast.Name(id=name) if name[1:].isdecimal():
            cells = columns[int(name[1:])]
            unit, error = DAY if cells.meaning in TIMES else 1, storage_error(cells.numbers, cells.meaning in TIMES)
            error = error / unit if cells.meaning in TIMES else np.where(cells.numbers % 1, STORED_SHARE * error, 0)
            return Value(cells.numbers / unit, error, cells, is_condition=cells.meaning == "boolean")
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _applied(np.negative, number(operand))
        case ast.UnaryOp(operand=operand):
            return Value(1 - _truth(number(operand)), is_condition=True)
        case ast.BinOp(left=left, op=operation, right=right):
            return _applied(_ARITHMETIC[type(operation)], number(left), number(right))
        case ast.BoolOp(op=operation, values=children):
            return _joined([_truth(number(child)) for child in children], float(isinstance(operation, ast.Or)))
        case ast.Compare(
            left=left,
            ops=[ast.In() | ast.NotIn() as operation],
            comparators=[ast.List(elts=items) | ast.Tuple(elts=items)],
        ) if items:
            found = _joined([_compared(_value(left, columns), ast.Eq(), _value(item, columns)) for item in items], 1)
            return found if isinstance(operation, ast.In) else Value(1 - found.numbers, is_condition=True)
        case ast.Compare(left=left, ops=operations, comparators=rest):
            sides = pairwise(_value(each, columns) for each in (left, *rest))
            return _joined([_compared(one, how, other) for how, (one, other) in zip(operations, sides, strict=True)], 0)
        case ast.Call(func=ast.Name(id="round"), args=[argument, ast.Constant(value=int(digits))]) if digits < 16:
            return _applied(lambda numbers: np.round(numbers, digits), number(argument))
        case ast.Call(func=ast.Name(id=name), args=[argument]):
            return _called(name, number(argument))
    raise Malformed("is malformed. A function takes one argument, and `in` takes a list in square brackets")


def _called(name: str, argument: Value) -> Value:
    if name == "missing":
        return Value(
            1.0 * (argument.cells.is_missing if argument.cells else np.isnan(argument.numbers)), is_condition=True
        )
    if name in PARTS:
        if argument.cells and argument.cells.meaning not in TIMES and len(argument.cells.number_counts[0]):
            raise Malformed(f"takes the {name} of a column that holds no dates")
        return Value(calendar_part(argument.numbers * DAY, name))
    if name not in _FUNCTIONS:
        raise Malformed(f"uses {name}(), which belongs around one column in a formula")
    return _applied(_FUNCTIONS[name], argument)


def _applied(function: Callable[..., Array], *arguments: Value) -> Value:
    """The result's error is how far it moves when each argument moves by its own."""
    numbers = [argument.numbers for argument in arguments]
    result = function(*numbers)
    error = 1e-14 * np.abs(result)
    for place, argument in enumerate(arguments):
        moved = (
            function(*numbers[:place], numbers[place] + sign * argument.error, *numbers[place + 1 :])
            for sign in (1, -1)
        )
        error = error + np.nan_to_num(np.maximum(*(np.abs(each - result) for each in moved)))
    return Value(np.where(np.isfinite(result), result, np.nan), error)


def _truth(value: Value) -> Floats:
    if not value.is_condition and not np.isin(value.numbers[~np.isnan(value.numbers)], (0, 1)).all():
        raise Malformed("puts a number where a condition belongs. Compare it with something")
    return value.numbers


def _joined(conditions: Sequence[Floats], decisive: float) -> Value:
    """One condition with the decisive value settles the whole: 1 for `or`, and 0 for `and`."""
    is_settled, is_open = (
        reduce(np.logical_or, map(test, conditions)) for test in (lambda each: each == decisive, np.isnan)
    )
    return Value(np.where(is_settled, decisive, np.where(is_open, np.nan, 1 - decisive)), is_condition=True)


def _compared(one: Value, operation: ast.cmpop, other: Value) -> Floats:
    one, other = _as_time(one, other), _as_time(other, one)
    gap, slack = one.numbers - other.numbers, one.error + other.error
    if isinstance(operation, ast.Eq | ast.NotEq):
        is_equal, is_known = np.abs(gap) <= slack, ~np.isnan(gap)
        if any(side.label is not None or (side.cells and len(side.cells.vocabulary)) for side in (one, other)):
            texts = _texts(one, other), _texts(other, one)
            is_equal |= _flags(pc.equal(*texts))
            is_known |= _flags(pc.and_(*(pc.not_equal(each, "") for each in texts)))
        return np.where(is_known, is_equal == isinstance(operation, ast.Eq), np.nan)
    if one.label is not None or other.label is not None:
        raise Malformed("orders a quoted label. Only numbers and dates have an order, and a name goes in backticks")
    holds = {ast.Lt: gap < -slack, ast.LtE: gap <= slack, ast.Gt: gap > slack, ast.GtE: gap >= -slack}
    if type(operation) not in holds:
        raise Malformed("is malformed. `in` takes a list in square brackets")
    return np.where(np.isnan(gap), np.nan, holds[type(operation)])


def _as_time(value: Value, other: Value) -> Value:
    """A quoted text beside a column of dates or durations is one of those, unless it is one of the column's codes."""
    if value.label is None or not other.cells or other.cells.meaning not in TIMES:
        return value
    try:
        moment = datetime.fromisoformat(value.label)
        return Value(np.float64(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / DAY))
    except ValueError:
        seconds = read_durations(pa.array([value.label], pa.large_string()))[0]
    if np.isnan(seconds) and not len(other.cells.vocabulary) and any(sign.isdigit() for sign in value.label):
        raise Malformed(f"has the time {value.label!r}. Write a date as '2024-01-31', and a time as '17:30:00'")
    return value if np.isnan(seconds) else Value(seconds / DAY)


def _texts(value: Value, other: Value) -> pa.Array | pa.Scalar:
    """Numbers are spelled as labels are, since a column of codes holds 1 as the label "1"."""
    if value.label is not None:
        is_truth = other.cells is not None and other.cells.meaning == "boolean"
        return pa.scalar(value.label.lower() if is_truth else value.label, pa.large_string())
    texts = texts_of(value.as_cells())
    return texts if np.ndim(value.numbers) else texts[0]


def _flags(found: pa.Array | pa.Scalar) -> Flags:
    return np.asarray(found.as_py() if isinstance(found, pa.Scalar) else found.to_numpy(zero_copy_only=False))
