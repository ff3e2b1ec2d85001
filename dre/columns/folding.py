"""Text without its letter case, accents and punctuation, and the values that a label may have been made from."""

import re
from collections.abc import Iterator
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.numbers import rewritten

MIN_INNER_LENGTH = 6  # A shorter value counts only where it stands as whole words, or most labels would hold one.
MAX_NUMBER_GROUPS = 5
# Unicode does not decompose these letters.
_PLAIN_LETTERS = tuple(zip("ßæœøłđðþıς", ("ss", "ae", "oe", "o", "l", "d", "d", "th", "i", "σ"), strict=True))  # noqa: RUF001


def folded(texts: pa.Array) -> pa.Array:
    """Each text as lower-case words, with one space between them and one at each end."""
    texts = texts.cast(pa.large_string())
    if pc.all(pc.string_is_ascii(texts)).as_py():
        texts = rewritten(pc.ascii_lower(texts), ("[^a-z0-9]+", " "))
    else:
        texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
        texts = rewritten(texts, (r"\pM", ""), *_PLAIN_LETTERS, (r"[^\pL\pN]+", " "))
    space, nothing = (pa.scalar(each, pa.large_string()) for each in (" ", ""))
    return pc.binary_join_element_wise(space, pc.utf8_trim(texts, " "), space, nothing)


def squeezed(folded_texts: pa.Array) -> pa.Array:
    return pc.replace_substring(folded_texts, " ", "")


def words_of(labels: list[str]) -> list[list[str]]:
    """The folded words of each label. A word also ends where capitals or digits start or stop."""
    spaced = pa.array([re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label) for label in labels], pa.large_string())
    return [re.findall(r"\d+|[^\d ]+", text) for text in folded(spaced).to_pylist()]


def parts_of(words: list[str]) -> set[str]:
    """The squeezed texts that a label holds: its runs of words, its longer runs of letters, and its dates."""
    whole = "".join(words)
    parts = {"".join(words[first:end]) for first, end in combinations(range(len(words) + 1), 2)}
    parts |= {
        whole[first:end] for first, end in combinations(range(len(whole) + 1), 2) if end - first >= MIN_INNER_LENGTH
    }
    for one, other, year in re.findall(r"\b(\d\d?) (\d\d?) (\d{4})\b", " ".join(words)):
        parts |= {f"{year}{one:0>2}{other:0>2}", f"{year}{other:0>2}{one:0>2}"}
    return parts


def numbers_of(words: list[str]) -> Iterator[tuple[float, str]]:
    """Each number that a label may spell, whatever its decimal mark and its grouping, with the digits that do so."""
    for first, end in combinations(range(len(words) + 1), 2):
        *whole, last = words[first:end]
        if len(whole) < MAX_NUMBER_GROUPS and (digits := "".join([*whole, last])).isdecimal():
            yield float(digits), digits
            if whole:
                yield float(f"{''.join(whole)}.{last}"), digits
