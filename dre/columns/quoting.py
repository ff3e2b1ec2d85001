"""The labels that a report never quotes, however many rows hold them: identifiers and free text."""

import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.identifiers import looks_identifying
from dre.columns.matching import as_words
from dre.columns.numbers import matches
from dre.columns.prose import is_prose
from dre.models.arrays import Flags

Secret = Literal["identifiers", "free text"]  # What a column holds, if none of its values may be quoted.

STAND_IN = "(unquoted"
MANY_TEXTS = 50  # A questionnaire offers fewer answers than this to choose from.
MIN_TEXT_WORDS = 7
_NAMED_AS_TEXT = re.compile(r"\b(note|comment|remark|message|review|feedback|complaint|narrative|memo|text)s?\b")
_SENTENCES = r"(\S+\s+){11}\S|(\S+\s+){6}\S+[.!?]$"


def holds_free_text(name: str, labels: pa.Array) -> bool:
    """Whether a column's distinct labels were written freely, although they repeat."""
    n_words = (pc.mean(pc.count_substring(labels, " ")).as_py() or 0) + 1
    words = as_words(name)
    is_likely = _NAMED_AS_TEXT.search(words) or (len(labels) > MANY_TEXTS and n_words >= MIN_TEXT_WORDS)
    return bool(is_likely) and is_prose(words, labels)


def is_identifier(name: str, secret: Secret | None, labels: pa.Array) -> Flags:
    return np.ones(len(labels), bool) if secret == "identifiers" else looks_identifying(name, labels)


def is_quotable(name: str, secret: Secret | None, labels: pa.Array) -> Flags:
    """Which labels of the named column are neither identifiers nor free text."""
    if secret:
        return np.zeros(len(labels), bool)
    return ~(looks_identifying(name, labels) | matches(labels, _SENTENCES))


def stand_in(position: int) -> str:
    """What a report calls a label that it may not quote."""
    return f"{STAND_IN} {position + 1})"
