"""Telling free text, which a release must imitate, from names and addresses, which a good release replaces."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.models.arrays import evenly_spaced

PROBE_TEXTS = 2_000
MIN_WORDS = 3
LONGEST_NAME = 5  # Names of people and firms have fewer words than this on average.

_WHOSE = "first|last|middle|full|given|family|maiden|sur|fore|customer|client|patient|person|contact|host|user|employee"
_PERSONAL = re.compile(rf"(({_WHOSE}) ?)?name|(\w+ )?(address|addr|street|e ?mail|(tele)?phone)( (line ?)?\d)?")
_STREET = (
    r"(?i)\b(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|ct|place|square|close|terrace"
    r"|suite|apt|box|rue|via|calle|rua|ul)\b|(straße|strasse|str\.|weg|platz|straat|laan|gatan|vej)\b"
)


def is_named_personal(words: str) -> bool:
    """Whether a column's name, in lower-case words, says that it holds people's names or addresses."""
    return bool(_PERSONAL.fullmatch(words))


def is_prose(words: str, texts: pa.Array) -> bool:
    """Whether these distinct texts are free text. `words` is their column's name, in lower-case words."""
    texts = texts.take(evenly_spaced(np.arange(len(texts)), PROBE_TEXTS))

    def mean(pattern: str) -> float:
        return pc.mean(pc.count_substring_regex(texts, pattern)).as_py() or 0.0

    def share(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0.0

    n_words = mean(r"\S+")
    if n_words < MIN_WORDS or mean(r"\pL{2,}") < n_words / 2:
        return False
    is_capitalised = mean(r"(^|\s)\p{Ll}") < 0.15 * n_words
    is_name = n_words < LONGEST_NAME and (share(r"^\p{Lu}.*\s\p{Lu}\S*$") > 0.9 or "name" in words)
    has_postcode = share(r"\b\d{4,6}\b|\b[A-Z]{1,2}\d\w? \d[A-Z]{2}\b") > 0.8
    is_address = n_words < 12 and share(r"\d") > 0.8 and (share(_STREET) > 0.6 or (is_capitalised and has_postcode))
    # A column that is only called "name" may hold the titles of listings or products.
    return not (is_name or is_address or (is_named_personal(words) and words != "name"))
