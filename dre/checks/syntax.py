"""Reading the rules and formulas that users write. They become trees of a few known operations, and never run."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from dre.columns.matching import match_names
from dre.errors import InputError
from dre.features.calendar import PARTS

MAX_LENGTH, MAX_TOKENS = 4_000, 400
FUNCTIONS = ("abs", "log", "log1p", "exp", "sqrt", "floor", "round", "missing", "I", "C", "factor", *PARTS)
_WORDS = {word: word for word in ("and", "or", "not", "in", "if", "then")} | {"true": "1", "false": "0"}
_SIGNS = {"=": "==", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "^": "**"}
_SIGNS |= {"≥": ">=", "≤": "<=", "≠": "!="}
_NODES = (ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Call, ast.Name, ast.Constant, ast.List, ast.Tuple)
_OPERATIONS = (ast.Load, ast.boolop, ast.Not, ast.USub, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Mod, ast.Pow)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)


class Malformed(Exception):
    """Its text says what is wrong, and completes a sentence that starts with the rule or the formula."""

    def as_error(self, kind: str, text: str) -> InputError:
        return InputError(f"The {kind} {text if len(text) < 200 else text[:200] + '…'!r} {self}.")


@dataclass(frozen=True)
class Token:
    kind: Literal["column", "label", "other"]
    text: str


@dataclass(frozen=True, repr=False)
class Expression:
    """In the tree, a column is a name such as `c0`, whose number is its position in `columns`."""

    tree: ast.expr
    columns: tuple[str, ...]


def tokens_of(text: str, names: Sequence[str]) -> list[Token]:
    """A column's name may stand as it is, even with hyphens or spaces, or between backticks."""
    if len(text) > MAX_LENGTH:
        raise Malformed(f"is longer than {MAX_LENGTH:,} characters")
    bare = sorted((name for name in names if re.match(r"[^\W\d]", name) and name not in _WORDS), key=len, reverse=True)
    pattern = (
        rf"`(?P<quoted>[^`]+)`|'(?P<single>[^']*)'|\"(?P<double>[^\"]*)\"|(?P<function>{'|'.join(FUNCTIONS)})(?=\s*\()"
        rf"|(?P<known>{'|'.join(map(re.escape, bare)) or '(?!)'})(?!\w)|(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)"
        r"|(?P<word>\w+)|(?P<sign>[<>=!]=|<>|&&|\|\||\*\*|[-+*/%^<>=!&|(),\[\]~:.≥≤≠])|(?P<stray>\S)"
    )
    tokens = []
    for match in re.finditer(pattern, text):
        kind = match.lastgroup or ""
        found = match[kind]
        if kind == "stray":
            raise Malformed(f"has the sign {found!r}, which means nothing here or is never closed")
        if kind == "word" and text[match.end() :].lstrip().startswith("(") and found.lower() not in _WORDS:
            raise Malformed(f"calls {found!r}, and the only functions are {', '.join(FUNCTIONS)}")
        if kind == "word" and found.lower() in _WORDS:
            tokens.append(Token("other", _WORDS[found.lower()]))
        elif kind in ("quoted", "known", "word"):
            if (name := match_names([found], names).get(found)) is None:
                raise Malformed(
                    f"names {found!r}, which is no column of the real table. Put a label in quotes, and an unusual "
                    "name in backticks"
                )
            tokens.append(Token("column", name))
        elif kind in ("single", "double"):
            tokens.append(Token("label", found))
        else:
            tokens.append(Token("other", _SIGNS.get(found, found)))
    if len(tokens) > MAX_TOKENS:
        raise Malformed(f"has more than {MAX_TOKENS} parts")
    return tokens


def parse(tokens: Sequence[Token]) -> Expression:
    columns = tuple(dict.fromkeys(token.text for token in tokens if token.kind == "column"))
    if not columns:
        raise Malformed("names no column where one is needed")
    spell: dict[str, Callable[[str], str]] = {"column": lambda name: f"c{columns.index(name)}", "label": repr}
    words = [spell.get(token.kind, str)(token.text) for token in tokens]
    if words[0] == "if" and "then" in words:
        middle = words.index("then")
        words = ["not", "(", *words[1:middle], ")", "or", "(", *words[middle + 1 :], ")"]
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise Malformed("is malformed. Check its brackets, and that each operator has both its sides") from None
    for node in ast.walk(tree):
        is_bad_call = isinstance(node, ast.Call) and getattr(node.func, "id", None) not in FUNCTIONS
        if is_bad_call or not isinstance(node, _NODES + _OPERATIONS + _COMPARISONS):
            raise Malformed("is malformed. It may hold columns, numbers, quoted labels, arithmetic and comparisons")
    return Expression(tree, columns)
