"""The rules that the user wrote."""

from dataclasses import dataclass

import numpy as np

from dre.checks.expressions import evaluate
from dre.checks.rules.rule import NO_BREACH, Read, Rules
from dre.checks.syntax import Expression, Malformed, parse, tokens_of
from dre.checks.usable import absent_among
from dre.features.comparison import Comparison
from dre.models.arrays import Flags, Ints


@dataclass(frozen=True, repr=False)
class Declared(Rules):
    """A row in which a missing cell leaves the rule open does not break it."""

    kind = "declared"
    expression: Expression
    absent: tuple[str, ...]  # The release lacks these of its columns, so the rule cannot be counted.

    @classmethod
    def of(cls, text: str, comparison: Comparison, read_real: Read) -> Declared:
        try:
            expression = parse(tokens_of(text, comparison.encoding.real_names))
            if not (absent := absent_among(expression.columns, comparison)):
                value = evaluate(expression, read_real)
                if not value.is_condition:
                    raise Malformed("is no condition. Compare two things, as in 'end >= start'")
                if np.isnan(value.numbers).all():
                    raise Malformed("can be decided in no real row. Only numbers and dates have sums and an order")
        except Malformed as fault:
            raise fault.as_error("rule", text) from None
        return cls(expression.columns, (text,), expression, absent)

    def broken(self, read: Read, was_learned: Flags) -> Ints:
        if self.absent:
            return np.full(len(was_learned), NO_BREACH)
        try:
            return np.where(evaluate(self.expression, read).numbers == 0, 0, NO_BREACH)
        except Malformed as fault:
            raise fault.as_error("rule", self.descriptions[0]) from None
