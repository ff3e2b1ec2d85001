"""Deciding what a column holds. The real table decides, so that a release cannot explain a fault away."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dre.columns.cells import MAX_CODES, TIMES, Cells
from dre.columns.matching import as_words
from dre.columns.prose import is_named_personal
from dre.models.arrays import Floats
from dre.settings import Kind

_UNNAMED = re.compile(r"Unnamed(: |\.\.)\d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|serial(no)?)$|^id[\W_]|^index$)|[a-z](Id|ID)$")
# Measurements have such names too, so a column with one is a key only if its numbers are as good as unique.
_THINGS = (
    "acc(oun)?t|acc|cust(omer)?|client|member|user|person|patient|pat|subj(ect)?|respondent|participant|student"
    "|emp(loyee)?|household|hh|case|record|rec|row|policy|contract|invoice|order|ticket|claim|loan|card|transaction"
    "|vendor|supplier|badge|sku"
)
_NUMBER = "number|num|no|nr|nbr|code|ref|reference|identifier|g?uid|pk|seqn?|mrn|iban|pin|(tele)?phone|passport|imei"
_NO_KEY = "total|count|mean|avg|per|of|zip|post(al)?|area"
_NUMBERED_NAME = re.compile(
    rf"(?!.*\b({_NO_KEY})\b)(.* )?({_NUMBER}|\w*nummer|({_THINGS})(id|key|{_NUMBER}))( \d)?"
    rf"|({_THINGS})|({_THINGS}|bank|billing|ledger|main) acc(oun)?t|(num|numero|número|no|nr) (de \w+|{_THINGS})"
)
MIN_UNIQUE_SHARE = 0.95
MISSED_COLLISIONS = 15  # If measurements would have repeated so many times, a column with no repeat is a key.


@dataclass(frozen=True)
class Decision:
    kind: Kind
    reason: str


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def is_named_key(name: str) -> bool:
    """Whether the name alone suggests a key, as "visit_id" and "PatientNo" do."""
    return bool(_KEY_NAME.search(name) or _NUMBERED_NAME.fullmatch(as_words(name)) or name.lower() in ("pid", "uid"))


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
    is_unique = len(distinct) >= max(20, MIN_UNIQUE_SHARE * counts.sum())
    if is_whole and is_unique and distinct[0] >= 0 and _NUMBERED_NAME.fullmatch(as_words(name)):
        return Decision("key", "it is named like an account number and its values hardly repeat")
    if cells.meaning in TIMES and len(distinct):
        return Decision("date", f"its values are {'dates' if cells.meaning == 'date' else 'times or durations'}")
    if n_labels > min(len(distinct) - 1, MAX_CODES) and counts.sum() < 0.9 * n_values:
        return _decide_labels(name, cells, int(n_values))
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


def _decide_labels(name: str, cells: Cells, n_values: int) -> Decision:
    once = np.count_nonzero(cells.label_counts == 1) + np.count_nonzero(cells.number_counts[1] == 1)
    spaces = pc.mean(pc.count_substring(cells.vocabulary, " ")).as_py()
    # People share names and addresses, and short notes recur, so these need not be as unique as other labels.
    needed = 0.1 if is_named_personal(as_words(name)) else 0.5 if spaces >= 3 else 0.9
    if once >= max(15, needed * n_values):
        return Decision("text" if spaces >= 0.5 else "key", "its values seldom repeat")
    return Decision("categorical", "its values are labels that repeat")
