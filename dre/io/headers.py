"""Telling a record that was taken for the names of the columns. Names are published, so such a table is refused.

Each column votes. Its name is like its values, as a record's cell would be, or unlike them, or leaves that open.
"""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from dre.columns.arrow_types import as_text
from dre.columns.identifiers import looks_identifying
from dre.columns.kinds import is_unnamed
from dre.columns.matching import as_words
from dre.columns.reading import MISSING_WORDS, TRUTH_WORDS

NO_HEADER = "seems to have no header: its first row looks like data. Add a row that names every column."
PROBE_ROWS = 1_000
PROBE_COLUMNS = 40
MIN_SHAPE_SHARE = 0.3
MAX_NEW_SHARE = 0.05  # Where fewer rows than this have a label of their own, a record would hardly bring a new one.
MIN_TELLING_LENGTH = 4  # A column of grades may well be called A, and one of answers "yes".
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NO_VALUE = {"", *MISSING_WORDS}
_USUAL_NAMES = re.compile(
    r"(\D* )?(id|(sur|user)?name|e ?mail|address|phone|city|town|country|date|type|code|title|text|description|label)"
)


class Vote(Enum):
    NAME = auto()
    OPEN = auto()
    MAYBE_A_VALUE = auto()  # Genuine headers have such names too.
    KNOWN_VALUE = auto()  # One of these is no proof, as a column may be named after one of its labels.
    VALUE = auto()


def names_are_a_record(table: pa.Table) -> bool:
    """Whether the names look like one more row of the table, however its columns are stored."""
    places = [place for place, name in enumerate(table.column_names) if name and not is_unnamed(name)][:PROBE_COLUMNS]
    names = tuple(table.column_names[place] for place in places)
    rows = list(zip(*(_texts(table.column(place)) for place in places), strict=True))
    if not rows:
        return False
    if rows.count(names) < MAX_NEW_SHARE * len(rows):  # Files that were joined end to end repeat their header.
        rows = [row for row in rows if row != names]
    columns = [[cell for cell in column if cell.lower() not in _NO_VALUE] for column in zip(*rows, strict=True)]
    for place in np.flatnonzero(looks_identifying("", pa.array(names))):
        if looks_identifying("", pa.array(columns[place], pa.string())).any():
            return True
    series = _in_series(names, columns)
    votes = Counter(
        _vote(name, cells, len(names))
        for name, cells in zip(names, columns, strict=True)
        if cells and name not in series
    )
    like_values = votes[Vote.MAYBE_A_VALUE] + votes[Vote.KNOWN_VALUE] + votes[Vote.VALUE]
    is_telling = votes[Vote.VALUE] > 0 or (votes[Vote.KNOWN_VALUE] > 0 and like_values > 1)
    return is_telling and like_values > 2 * votes[Vote.NAME]


def _texts(column: pa.ChunkedArray) -> list[str]:
    return [(cell or "").strip() for chunk in column[:PROBE_ROWS].chunks for cell in as_text(chunk).to_pylist()]


def _in_series(names: Sequence[str], columns: Sequence[list[str]]) -> set[str]:
    """The names that number their columns: V1 to V9, or rising numbers over columns of one kind of measurement."""
    stems = {name: found[1] for name in names if (found := re.fullmatch(r"(\D+)\d+", name))}
    series = {name for name, stem in stems.items() if list(stems.values()).count(stem) > 1}
    numbered = {name: _numbers(cells) for name, cells in zip(names, columns, strict=True) if _NUMBER.fullmatch(name)}
    if len(numbered) > 1 and all(numbered.values()):
        steps = np.sign(np.diff(list(map(float, numbered))))
        overlap = max(map(min, numbered.values())) <= min(map(max, numbered.values()))
        if overlap and abs(steps.sum()) == len(steps):
            series |= {*numbered}
    return series


def _numbers(cells: Sequence[str]) -> list[float]:
    return [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]


def _vote(name: str, cells: Sequence[str], n_columns: int) -> Vote:
    counts, numbers = Counter(cells), _numbers(cells)
    if name.lower() in _NO_VALUE:
        return Vote.OPEN
    if 2 * len(numbers) > len(cells) and _NUMBER.fullmatch(name):
        if re.fullmatch(r"(19|20)\d\d", name) or (name.isdecimal() and int(name) <= n_columns):
            return Vote.MAYBE_A_VALUE  # Years and positions serve as names.
        if not min(numbers) <= float(name) <= max(numbers):
            return Vote.OPEN
        return Vote.VALUE if len(name) >= MIN_TELLING_LENGTH else Vote.KNOWN_VALUE
    if len(numbers) == len(cells) and not re.fullmatch(r"[\d.-]+\.\d+", name):
        return Vote.NAME
    # Pandas tells equal names apart by a suffix.
    if (label := name if name in counts else re.sub(r"\.\d+$", "", name)) in counts:
        is_plain = len(label) < MIN_TELLING_LENGTH or any(label.lower() in pair for pair in TRUTH_WORDS)
        return Vote.MAYBE_A_VALUE if is_plain else Vote.KNOWN_VALUE
    if name.lower() in ("true", "false"):
        return Vote.OPEN
    if _USUAL_NAMES.fullmatch(as_words(name)) or list(counts.values()).count(1) < MAX_NEW_SHARE * len(cells):
        return Vote.NAME
    return _vote_by_shape(name, cells)


def _vote_by_shape(name: str, cells: Sequence[str]) -> Vote:
    """For a column whose values seldom repeat."""
    shape, words = _shape(name), re.findall(r"[^\W\d_]+", name)
    alike = [cell for cell in cells if _shape(cell) == shape]
    if not alike:
        return Vote.OPEN if len(words) > 2 and any(cell.count(" ") > 1 for cell in cells) else Vote.NAME
    known_words = {word for cell in alike for word in re.findall(r"[^\W\d_]+", cell)}
    if "9" in shape and len(alike) >= MIN_SHAPE_SHARE * len(cells):
        # A column of codes such as E11 may be called V1 or ICD10.
        has_their_length = len(name) > 5 and any(len(cell) == len(name) for cell in alike)
        return Vote.VALUE if has_their_length or (words and known_words >= {*words}) else Vote.OPEN
    if len(words) < 2:
        return Vote.OPEN
    if known_words >= {*words}:
        return Vote.VALUE
    return Vote.KNOWN_VALUE if known_words & {*words} else Vote.MAYBE_A_VALUE


def _shape(text: str) -> str:
    """Both "Ann Lee 12" and "Bo Day 7" give "Aa Aa 9"."""
    kinds = (
        "9" if sign.isdigit() else "A" if sign.isupper() else "a" if sign.isalpha() else sign for sign in text[:80]
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))
