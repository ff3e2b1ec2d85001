"""Keys as numbers, so that one key matches itself however each table stores it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from dre.columns.cells import stored_cells
from dre.columns.numbers import matches, rewritten
from dre.columns.reading import MISSING_WORDS
from dre.columns.steps import without_words
from dre.models.arrays import Ints

NO_KEY = 0


def hash_texts(texts: pa.Array) -> Ints:
    return hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)


def key_hashes(column: pa.ChunkedArray) -> Ints:
    """An odd number for each cell, or NO_KEY for an empty one. 7, "7", "7.0" and "007" are one key."""
    cells = without_words(stored_cells(column), MISSING_WORDS)
    has_exponent = matches(cells.vocabulary, r"^\d(\.\d+)?e\+\d\d$")  # R writes the key 100000 as 1e+05.
    numbers = pc.if_else(has_exponent, cells.vocabulary, "0").cast(pa.float64()).to_numpy()
    cells = cells.without_labels(has_exponent, numbers).all_labels()
    texts = rewritten(cells.vocabulary, (r"^0*(\d+?)(\.0+)?$", r"\1"))
    return cells.spread(hash_texts(texts) | np.uint64(1), NO_KEY)


def own_keys(row_numbers: Ints) -> Ints:
    """For rows that belong with no other. These are even, so none equals the hash of a key."""
    return (row_numbers.astype(np.uint64) + np.uint64(1)) << np.uint64(1)
