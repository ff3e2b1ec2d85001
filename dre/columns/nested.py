"""Records, lists and intervals, whether typed or printed. Each becomes one label, or a column for each of its parts."""

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dre.columns.arrow_types import from_objects, is_text, stacked
from dre.columns.cells import NO_LABEL, stored_cells
from dre.columns.matching import match_columns, match_names
from dre.columns.numbers import matches
from dre.columns.raw import RawTable
from dre.limits import MAX_COLUMNS
from dre.models.arrays import block_slices, evenly_spaced
from dre.rule_of_five import MIN_COUNT

PROBE_ROWS = 2_000
MAX_LABELS = 100  # With more distinct values than this, the parts say more than the whole.
BLOCK_CELLS = 1_000_000  # So many cells are held as Python objects at a time.
MAX_DEPTH = 20
MIN_COVERED = 0.99  # The parts that get a column must cover this share of the values inside the real cells.

_HALF_OPEN = re.compile(r"(\((?=.*\]$)|\[(?=.*\)$))([^,\[\](){}]+), ?([^,\[\](){}]+)([\])])")
_NUMPY_GAP = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|[\]})])(\s+(?=[\w.'"\[{(-]))?""")
_IDLE_TIME = re.compile(r"([T ]00:00:00)?(\.0+)?(Z|\+00:00)?$")
_NAMED_VALUES = {"nan": None, "NaN": None, "NaT": None, "NA": None, "inf": math.inf, "Inf": math.inf}


class Interval(NamedTuple):
    opening: str
    left: object
    right: object
    closing: str


@dataclass(frozen=True, repr=False)
class Nesting:
    """The nested columns of a real table, and how any table's counterparts are unpacked."""

    names: tuple[str, ...]  # These name all the real columns, as they are stored.
    has_names: bool
    parts: dict[str, tuple[str, ...]]  # A column that stays whole has no parts.

    @classmethod
    def of(cls, real: RawTable, whole: Collection[str]) -> Nesting:
        """The columns in `whole` get no parts."""
        parts, room = {}, MAX_COLUMNS - len(real.names)
        for name, column in zip(real.names, real.cells.columns, strict=True):
            if values := _nested_values(column):
                paths = () if name in whole else _common_paths(values)
                fits = len(paths) <= room and not {f"{name}.{path}" for path in paths} & {*real.names}
                parts[name] = paths if fits else ()
                room -= len(parts[name])
        return cls(tuple(real.names), real.has_names, parts)

    def with_parts(self, names: Sequence[str]) -> tuple[str, ...]:
        """These names, and the parts of those that name a nested column."""
        wholes = match_names(names, self.names).values()
        return (*names, *(f"{name}.{path}" for name in wholes for path in self.parts.get(name, ())))

    def unpacked(self, table: RawTable) -> RawTable:
        counterparts, cells = match_columns(self.names, self.has_names, table) if self.parts else {}, table.cells
        for name, paths in self.parts.items():
            if name not in counterparts:
                continue
            whole, *parts = _unpack(cells.column(counterparts[name]), paths)
            cells = cells.set_column(table.names.index(counterparts[name]), counterparts[name], whole)
            for path, part in zip(paths, parts, strict=True):
                if f"{name}.{path}" not in cells.column_names:
                    cells = cells.append_column(f"{name}.{path}", part)
        return replace(table, cells=cells)


def _nested_values(column: pa.ChunkedArray) -> list[Any]:
    """Some of the column's cells, parsed; none unless most of those with a value are nested."""
    if not is_text(column.type):
        return []
    probe = column.take(evenly_spaced(np.arange(len(column)), PROBE_ROWS)).cast(pa.large_string()).drop_null()
    texts = probe.to_pylist() if matches(probe, r"^\s*[\[({]").any() else []
    values = [value for text in texts if (value := _parse(text.strip())) is not None]
    return values if values and 2 * len(values) >= len(texts) - max(Counter(texts).values()) else []


def _common_paths(values: Sequence[Any]) -> tuple[str, ...]:
    """A part's name is published as a column's, so several rows must have it."""
    if len(set(map(_spell, values))) <= min(MAX_LABELS, len(values) / MIN_COUNT):
        return ()
    counts = Counter(path for value in values for path, _ in _leaves(value))
    paths = tuple(sorted(path for path, count in counts.items() if count >= MIN_COUNT))
    return paths if sum(counts[path] for path in paths) >= MIN_COVERED * counts.total() else ()


def _unpack(column: pa.ChunkedArray, paths: Sequence[str]) -> list[pa.ChunkedArray]:
    """The column in its one spelling. With paths, its outline and then a column for each."""
    cells = stored_cells(column).all_labels()
    slices = list(block_slices(len(cells.vocabulary), 1 + len(paths), BLOCK_CELLS)) or [slice(0)]
    blocks = [_unpack_texts(cells.vocabulary[block].to_pylist(), paths) for block in slices]
    rows = pa.array(cells.labels, mask=cells.labels == NO_LABEL)
    return [stacked([pa.chunked_array([piece]) for piece in pieces]).take(rows) for pieces in zip(*blocks, strict=True)]


def _unpack_texts(texts: Sequence[str], paths: Sequence[str]) -> list[pa.Array]:
    wholes, records, known = [], [], set(paths)
    for text in texts:
        value = _parse(text)
        leaves = dict(_leaves(value)) if paths else {}
        wholes.append(text if value is None else _outline(value, leaves.keys() <= known) if paths else _spell(value))
        records.append(leaves)
    parts = [from_objects([leaves.get(path) for leaves in records]) for path in paths]
    return [pa.array(wholes, pa.large_string()), *parts]


def _outline(value: object, is_covered: bool) -> str:
    if isinstance(value, Interval):
        return f"{value.opening}left, right{value.closing}"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return "a record" if is_covered else "a record with other fields"


def _leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, Interval):
        value = {"left": value.left, "right": value.right}
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif not _is_missing(value):
        yield path, value


def _spell(value: object) -> str:
    """Fields are in order of name and missing ones are left out, since typed storage pads records with them."""
    if isinstance(value, Interval):
        return f"{value.opening}{_spell(value.left)}, {_spell(value.right)}{value.closing}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, dict):
        fields = sorted(f"{key}: {_spell(item)}" for key, item in value.items() if not _is_missing(item))
        return f"{{{', '.join(fields)}}}"
    if _is_missing(value):
        return "null"
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.7g}"
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
        return _IDLE_TIME.sub("", value).replace("T", " ")
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_missing(value: object) -> bool:
    return value is None or value != value


def _parse(text: str) -> object:
    """JSON, an interval, or what Python and NumPy print. None for any other text."""
    if not text.startswith(("{", "[", "(")) or not text.endswith(("}", "]", ")")):
        return None
    if found := _HALF_OPEN.fullmatch(text):
        return Interval(found[1], _end(found[2]), _end(found[3]), found[4])
    if re.fullmatch(r"\([^ ]*\d\)", text):  # This is an accountant's negative number, such as (1,234).
        return None
    for read in json.loads, _from_python:
        with suppress(ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            value = read(text)
            if "\\" in text:  # An escape may stand for half a character, which Arrow cannot hold.
                _spell(value).encode()
            if isinstance(value, dict) and {"left", "right", "closed_left", "closed_right"} <= value.keys():
                return _from_pandas_json(value)
            if isinstance(value, list) and value and all(map(_is_entry, value)) and len(dict(value)) == len(value):
                value = dict(value)  # This is how pandas prints a map.
            is_shallow = text.count("[") + text.count("{") <= MAX_DEPTH or _depth(value) <= MAX_DEPTH
            return value if isinstance(value, dict | list) and is_shallow else None
    return None


def _is_entry(item: object) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)


def _depth(value: object) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, items), default=0)


def _end(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def _from_pandas_json(fields: dict[str, Any]) -> object:
    """pandas writes an interval as a record of its attributes, with null for an infinite end."""
    left, right = (fields[end] for end in ("left", "right"))
    ends = [-math.inf if left is None else left, math.inf if right is None else right]
    if fields["closed_left"] == fields["closed_right"]:
        return ends
    return Interval("[", ends[0], ends[1], ")") if fields["closed_left"] else Interval("(", ends[0], ends[1], "]")


def _from_python(text: str) -> object:
    """The text is only parsed, never run. NumPy prints an array's items with no commas between them."""
    if text.startswith("["):
        text = _NUMPY_GAP.sub(lambda found: found[1] + "," * bool(found[2]), text)
    return _literal(ast.parse(text, mode="eval").body)


def _literal(node: ast.expr | None) -> Any:
    """Unlike `ast.literal_eval`, this knows nan, and wrappers such as np.int64(1) and Timestamp('2020-01-05')."""
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.Name(id=name) if name in _NAMED_VALUES:
            return _NAMED_VALUES[name]
        case ast.Attribute(attr="True_" | "False_" as name):
            return name == "True_"
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_literal(operand)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Set(elts=items):
            return sorted(map(_literal, items), key=str)
        case ast.Dict(keys=keys, values=values):
            return {_literal(key): _literal(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Attribute(attr="date" | "datetime" as name), args=arguments):
            return str((date if name == "date" else datetime)(*map(_literal, arguments)))
        case ast.Call(args=[argument]):
            return _literal(argument)
    raise ValueError("not a literal")
