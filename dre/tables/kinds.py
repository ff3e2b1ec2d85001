"""Deciding what a column holds. The real table decides, so that a release cannot explain a fault away."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dre.models.arrays import Floats
from dre.settings import Kind
from dre.tables.cells import Cells
from dre.tables.reading import MAX_CODES

_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|serial(no)?)$|^id[\W_]|^index$)|[a-z](Id|ID)$")
MISSED_COLLISIONS = 15  # so many repeats were due among measurements that none at all means a key


@dataclass(frozen=True)
class Decision:
    kind: Kind
    reason: str


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def decide(name: str, real: Cells, synthetic: Cells | None) -> Decision:
    if is_unnamed(name):
        return Decision("key", "it has no name, like a saved row index")
    cells = synthetic if synthetic is not None and real.is_missing.all() else real
    distinct, counts = cells.number_counts
    n_labels = np.count_nonzero(cells.label_counts)
    n_values = counts.sum() + cells.label_counts.sum()
    n_distinct = len(distinct) + n_labels
    is_whole = cells.meaning == "numeric" and bool((distinct == distinct.round()).all())
    if _KEY_NAME.search(name) and is_whole and n_distinct >= max(20, n_values / 5):
        return Decision("key", "it is named like a key and its values seldom repeat")
    if n_labels > min(len(distinct) - 1, MAX_CODES) and counts.sum() < 0.9 * n_values:
        return _decide_labels(cells, int(n_values))
    if cells.meaning == "date":
        return Decision("date", "its values are dates or times")
    meanings = {side.meaning for side in (real, synthetic) if side is not None}
    if "boolean" in meanings and np.isin(distinct, (0, 1)).all():
        return Decision("boolean", "its values are true and false")
    if is_whole and len(distinct) == n_values and is_counter(distinct):
        return Decision("key", "its whole numbers lie too close together never to repeat by chance")
    return Decision("numeric", "its values are numbers" + (", and each code is a state" if n_labels else ""))


def is_counter(distinct: Floats) -> bool:
    """Whether distinct whole numbers, in order, were dealt out rather than measured."""
    if len(distinct) < 20:
        return False
    gaps = np.diff(distinct)
    return bool((gaps == 1).all() or len(distinct) / (2 * np.percentile(gaps, 75)) > MISSED_COLLISIONS)


def _decide_labels(cells: Cells, n_values: int) -> Decision:
    once = np.count_nonzero(cells.label_counts == 1) + np.count_nonzero(cells.number_counts[1] == 1)
    spaces = pc.mean(pc.count_substring(cells.vocabulary, " ")).as_py()
    if once >= 15 and (once >= 0.9 * n_values or (spaces >= 3 and once >= n_values / 2)):
        return Decision("text" if spaces >= 0.5 else "key", "its values seldom repeat")
    return Decision("categorical", "its values are labels that repeat")
