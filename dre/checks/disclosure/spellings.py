"""Values in a form that no change of letter case, spacing or punctuation disguises."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from dre.columns.cells import NO_LABEL, Cells, stored_cells
from dre.columns.identifiers import EMAIL
from dre.columns.keys import hash_texts
from dre.columns.numbers import matches, rewritten
from dre.columns.raw import RawTable
from dre.models.arrays import Ints

MIN_LENGTH, MAX_LENGTH = 4, 40  # A shorter value identifies no one. Longer ones count as equally long.
_SEPARATORS = r"""[\s<>()\[\],;:"'=/]+"""


@dataclass(frozen=True, repr=False)
class Spelled:
    """The distinct values in a column, and the rows that hold them. A text also holds the addresses and codes in it.

    Attributes
    ----------
    originals, texts : Each value as it was stored, and as it is compared.
    forms : For each value, a number for its length and the kinds of character that it has.
    rows, cells : The value `cells[i]` is in the row at position `rows[i]`.
    """

    originals: pa.Array
    texts: pa.Array
    hashes: Ints
    forms: Ints
    rows: Ints
    cells: Ints

    @classmethod
    def of(cls, table: RawTable, name: str, forms: Ints | None = None, keeps_whole: bool = False) -> Self:
        """Given the `forms` of the real values, keep only what could be one of them, or if asked any whole cell."""
        cells = _as_labels(stored_cells(table.cells.column(name)), forms)
        parts, owners = _parts(cells.vocabulary, is_real=forms is None)
        originals = pa.concat_arrays([cells.vocabulary, parts])
        texts = rewritten(pc.utf8_lower(originals), (r"^(\d+)\.0+$", r"\1"), (r"[^\pL\pN@]+", ""), (r"^0+", ""))
        lengths = pc.utf8_length(texts).to_numpy()
        own_forms = lengths.clip(max=MAX_LENGTH) * 8
        own_forms += sum(matches(texts, kind) << bit for bit, kind in enumerate((r"\pN", r"\pL", "@")))
        is_kept = lengths >= MIN_LENGTH
        if forms is not None:
            is_kept &= np.isin(own_forms, forms) | (keeps_whole & (np.arange(len(texts)) < len(cells.vocabulary)))
        labels = np.concatenate([np.arange(len(cells.vocabulary)), owners])[is_kept]
        # The product of two matrices of ones leads from rows to labels, and from labels to the values in them.
        rows = np.flatnonzero(cells.labels != NO_LABEL)
        by_row = csr_array((np.ones(len(rows), bool), (rows, cells.labels[rows])), (len(table), len(cells.vocabulary)))
        shape = len(cells.vocabulary), len(labels)
        held = (by_row @ csr_array((np.ones(len(labels), bool), (labels, np.arange(len(labels)))), shape)).tocoo()
        texts = texts.filter(is_kept)
        return cls(originals.filter(is_kept), texts, hash_texts(texts), own_forms[is_kept], *held.coords)


def _as_labels(cells: Cells, forms: Ints | None) -> Cells:
    """Of the numbers, only whole ones can be identifiers. Most columns have none that is long enough."""
    shortest = MIN_LENGTH if forms is None else (forms[forms % 8 == 1] // 8).min(initial=MAX_LENGTH)
    is_whole = (cells.numbers == cells.numbers.round()) & (cells.numbers >= 10.0 ** (shortest - 1))
    return cells.numbers_as_labels(is_whole & (cells.meaning == "numeric"))


def _parts(texts: pa.Array, is_real: bool) -> tuple[pa.Array, Ints]:
    """The e-mail addresses within texts, in a release also the codes, and the position of the text of each."""
    wanted = EMAIL if is_real else rf"{EMAIL}|\d.{{4}}|.{{4}}\d"
    owners = np.flatnonzero(matches(texts, _SEPARATORS) & matches(texts, wanted))
    words = pc.split_pattern_regex(texts.take(owners), _SEPARATORS)
    is_wanted = matches(flat := words.flatten(), wanted)
    return flat.filter(is_wanted), owners[pc.list_parent_indices(words).to_numpy()[is_wanted]]


def crowding(texts: pa.Array) -> float:
    """How much of their range some values fill where they lie closest. A new value meets an old one about this often.

    Numbers that fill a share f of their range each have 9 f neighbours that differ in one chosen digit alone.
    """
    ends = pc.utf8_slice_codeunits(texts, -MAX_LENGTH).to_pylist()
    characters = np.array(ends, str).view(np.uint32).reshape(len(ends), -1)
    salts = np.random.default_rng(0).integers(2**63, size=characters.shape[1], dtype=np.uint64) * 2 + 1
    hashes, firsts = np.unique(sum(column * salt for column, salt in zip(characters.T, salts, strict=True)), True)
    most = 0
    for column, salt in zip(characters[firsts].T, salts, strict=True):
        counts = np.unique((hashes - column * salt)[column > 0], return_counts=True)[1]
        most = max(most, int(counts @ (counts - 1)))
    return (most + 1) / (9 * len(hashes))
