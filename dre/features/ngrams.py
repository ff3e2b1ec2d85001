"""Texts as sets of hashed runs of words and of characters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array
from scipy.sparse import csr_array

from dre.columns.cells import NO_LABEL, Cells
from dre.models.arrays import Ints, block_slices

HEAD, TAIL = 300, 100  # Of a longer text, so many characters at each end are read.
BLOCK_ROWS = 4_000
KINDS = WORDS, WORD_PAIRS, WORD_TRIPLES, CHARACTERS = range(4)
CHARACTER_RUN = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # This is 2^64 over the golden ratio, which scatters neighbouring keys.


def texts_of(cells: Cells) -> pa.Array:
    """Each row's text, which is empty if it has none."""
    cells = cells.all_labels()
    return cells.vocabulary.take(pa.array(cells.labels, mask=cells.labels == NO_LABEL)).fill_null("")


def scattered(keys: Ints, bits: int) -> Ints:
    """A bucket below 2^bits for each key."""
    mixed = keys.astype(np.uint64) * _MULTIPLIER
    return ((mixed ^ (mixed >> np.uint64(29))) * _MULTIPLIER >> np.uint64(64 - bits)).astype(np.int32)


@dataclass(frozen=True, repr=False)
class Ngrams:
    """Some rows. For each of KINDS, a sparse matrix has a 1 where a row holds a run that falls in that bucket."""

    rows: slice
    held: tuple[csr_array, ...]
    repeats: Ints  # So many of each row's words occur earlier in it.

    @classmethod
    def in_blocks(cls, texts: pa.Array, bits: int, words_only: bool = False) -> Iterator[Ngrams]:
        for block in block_slices(len(texts), 1, BLOCK_ROWS):
            ends = pc.replace_substring_regex(texts[block], r"\s+", " ")
            is_long = pc.greater(pc.utf8_length(ends), HEAD + TAIL)
            ends = pc.if_else(is_long, pc.utf8_replace_slice(ends, HEAD, -TAIL, " "), ends)
            # The marks at both ends make a text's first and last words part of a pair.
            marked = _wrapped(pc.replace_substring_regex(pc.utf8_lower(ends), r"([^\pL\pN\pM ])", r" \1 "))
            words = pc.utf8_split_whitespace(marked)
            coded = words.flatten().dictionary_encode()
            hashes = hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)[coded.indices]
            held = [_runs(hashes, n_words := np.diff(words.offsets.to_numpy()), 1, bits)]
            if not words_only:
                wrapped = _wrapped(ends).to_pylist()
                characters = np.frombuffer("".join(wrapped).encode("utf-32-le"), np.uint32)
                held += [_runs(hashes, n_words, length, bits) for length in (2, 3)]
                held.append(_runs(characters, np.array(list(map(len, wrapped))), CHARACTER_RUN, bits))
            yield cls(block, tuple(held), n_words - np.diff(held[WORDS].indptr))


def _wrapped(texts: pa.Array) -> pa.Array:
    start, end, space = (pa.scalar(each, texts.type) for each in ("\x02", "\x03", " "))
    return pc.binary_join_element_wise(start, texts, end, space)


def _runs(items: Ints, sizes: Ints, length: int, bits: int) -> csr_array:
    """`items` holds those of all rows one after another, and `sizes` says how many each row has."""
    owners, count = np.repeat(np.arange(len(sizes)), sizes), max(0, len(items) - length + 1)
    keys = np.zeros(count, np.uint64)
    for shift in range(length):
        keys = keys * _MULTIPLIER + items[shift : shift + count].astype(np.uint64)
    is_within = owners[:count] == owners[length - 1 :]
    starts = np.append(0, np.cumsum(np.maximum(sizes - length + 1, 0)))
    held = csr_array((np.ones(starts[-1], np.float32), scattered(keys[is_within], bits), starts), (len(sizes), 2**bits))
    held.sum_duplicates()
    held.data[:] = 1
    return held
