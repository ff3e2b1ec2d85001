"""Regression formulas as R writes them: `log(income) ~ age + I(age^2) + sex * C(region)`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

from dre.checks.syntax import Expression, Malformed, Token, parse, tokens_of

MAX_TERMS = 200
_OPEN, _CLOSE = Token("other", "("), Token("other", ")")


@dataclass(frozen=True)
class Factor:
    name: str
    expression: Expression = field(compare=False)
    is_categorical: bool = False  # This is set if C() asks for numbers to be taken as labels.

    @classmethod
    def of_column(cls, name: str) -> Factor:
        return cls(name, parse([Token("column", name)]))


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: Factor
    terms: tuple[Term, ...]
    has_dot: bool  # A dot stands for all the other columns.

    @classmethod
    def read(cls, text: str, names: Sequence[str], usable: Sequence[str]) -> Formula:
        """`names` are all the real table's columns, and `usable` those that a dot stands for."""
        sides = _split(tokens_of(text, names), "~")
        if len(sides) != 2 or not all(tokens for _, tokens in sides):
            raise Malformed("needs one ~ with an outcome before it and terms after it, as in 'income ~ age + race'")
        (_, left), (_, right) = sides
        if len(_split(left, "+")) > 1:
            raise Malformed("has more than one outcome. Give each its own formula, or put a sum inside I()")
        outcome = _factor(left)
        terms = _terms(right, [name for name in usable if name not in outcome.expression.columns])
        if any(outcome in term for term in terms) or not terms:
            raise Malformed("needs terms other than its outcome")
        return cls(text, outcome, tuple(sorted(terms, key=len)), Token("other", ".") in right)

    @classmethod
    def for_target(cls, target: str, usable: Sequence[str]) -> Formula:
        terms = tuple((Factor.of_column(name),) for name in usable if name != target)
        return cls(f"{target} ~ .", Factor.of_column(target), terms, True)

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys([self.outcome, *(factor for term in self.terms for factor in term)]))


def _split(tokens: Sequence[Token], signs: str) -> list[tuple[str, list[Token]]]:
    """The parts between these signs, outside all brackets, each with the sign before it."""
    parts, depth = [("", list[Token]())], 0
    for token in tokens:
        depth += (token == _OPEN) - (token == _CLOSE)
        if not depth and token.kind == "other" and token.text in list(signs):
            parts.append((token.text, []))
        else:
            parts[-1][1].append(token)
    return parts


def _terms(tokens: Sequence[Token], dot: Sequence[str]) -> list[Term]:
    terms: dict[frozenset[Factor], Term] = {}
    for sign, part in _split(tokens, "+-"):
        if [token.text for token in part] in (["0"], ["1"]) and part[0].kind == "other":
            if sign == "-" or part[0].text == "0":
                raise Malformed("drops the intercept, which dre always fits")
            continue
        crossed: list[Term] = []
        for _, operand in _split(part, "*"):
            joint: list[Term] = [()]
            for _, piece in _split(operand, ":"):
                joint = _crossed(joint, _piece(piece, dot))
            crossed += joint + _crossed(crossed, joint)
        named = {frozenset(term): term for term in crossed}
        terms = {key: term for key, term in terms.items() if key not in named} if sign == "-" else terms | named
    return list(terms.values())


def _crossed(firsts: list[Term], seconds: list[Term]) -> list[Term]:
    if firsts != [()] and len(firsts) * len(seconds) > MAX_TERMS:
        raise Malformed(f"has more than {MAX_TERMS} terms")
    return [tuple(dict.fromkeys(first + second)) for first, second in product(firsts, seconds)]


def _piece(tokens: list[Token], dot: Sequence[str]) -> list[Term]:
    if not tokens:
        raise Malformed("has an operator with nothing on one side")
    if tokens == [Token("other", ".")]:
        return [(Factor.of_column(name),) for name in dot]
    if tokens[0] == _OPEN and tokens[-1] == _CLOSE:
        return _terms(tokens[1:-1], dot)
    if len(tokens) > 1 and (tokens[1] != _OPEN or tokens[-1] != _CLOSE):
        raise Malformed("is malformed. Join terms with +, * or :, and put arithmetic inside I()")
    return [(_factor(tokens),)]


def _factor(tokens: list[Token]) -> Factor:
    if is_categorical := len(tokens) == 4 and tokens[0] in (Token("other", "C"), Token("other", "factor")):
        tokens = tokens[2:3]
    spelled = {"and": " and ", "or": " or ", "not": "not ", "in": " in ", "**": "^"}
    words = (repr(each.text) if each.kind == "label" else spelled.get(each.text, each.text) for each in tokens)
    return Factor(tokens[0].text if len(tokens) == 1 else "".join(words), parse(tokens), is_categorical)
