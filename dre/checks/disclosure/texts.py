"""Texts of the release that nearly copy a real one, because they share most of its rare wording."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from dre.checks.disclosure.chance import is_beyond_chance
from dre.checks.disclosure.search import Matches
from dre.features.ngrams import WORD_PAIRS, Ngrams
from dre.models.arrays import Flags, Ints, block_slices

BITS = 24
COMMON_SHARE, COMMON_COUNT = 0.002, 5  # A pair of words that more texts hold says nothing about any one of them.
MIN_PAIRS = 4  # A text with fewer rare pairs of words is too short to be recognised.
# A near copy has this share of its rare pairs in one real text, and this much more than in any other.
MIN_SHARED, MIN_LEAD = 0.4, 0.25
QUERY_BLOCK = 2_048


def _word_pairs(texts: pa.Array) -> csr_array:
    return vstack([each.held[WORD_PAIRS] for each in Ngrams.in_blocks(texts, BITS)], format="csr")


@dataclass(frozen=True, repr=False)
class TextSearch:
    """Some real and some synthetic texts of one column, whose matches among all real texts are sought.

    Attributes
    ----------
    vocabulary : The rare pairs of words that these texts hold.
    weights : For each text, the share of its rare pairs that each of those is.
    """

    vocabulary: Ints
    weights: csr_array
    row_numbers: Ints
    units: Ints
    is_real: Flags

    @classmethod
    def of(cls, texts: pa.Array, row_numbers: Ints, units: Ints, is_real: Flags) -> Self:
        """Both tables decide what is common, so neither is favoured."""
        pairs = _word_pairs(texts)
        vocabulary, counts = np.unique(pairs.indices, return_counts=True)
        vocabulary = vocabulary[counts <= max(COMMON_COUNT, COMMON_SHARE * len(texts))]
        sizes = (held := pairs[:, vocabulary]).sum(axis=1)
        weights = csr_array(held.multiply(((sizes >= MIN_PAIRS) / np.maximum(sizes, 1))[:, None]))
        weights.eliminate_zeros()
        return cls(vocabulary, weights, row_numbers, units, is_real)

    def search(self, real_texts: pa.Array, row_numbers: Ints, units: Ints) -> Matches:
        held = _word_pairs(real_texts)[:, self.vocabulary].T.tocsr()
        scores, places = np.zeros((len(self.is_real), 2)), np.zeros((len(self.is_real), 2), np.int64)
        for block in block_slices(len(self.is_real), 1, QUERY_BLOCK):
            shared = self.weights[block] @ held
            owners = np.repeat(np.arange(block.start, block.stop), np.diff(shared.indptr))
            is_itself = self.is_real[owners] & (self.units[owners] == units[shared.indices])
            shared.data[is_itself] = 0
            for rank in range(2):
                columns = shared.argmax(axis=1)
                scores[block, rank], places[block, rank] = shared.max(axis=1).toarray(), columns
                shared.data[units[shared.indices] == units[columns][owners - block.start]] = 0
        return Matches(scores, row_numbers[places], units[places])

    def near_copies(self, matches: Matches) -> TextCopies | None:
        """This is None unless the synthetic texts have more near copies than fresh ones would."""
        best, second = matches.scores.T
        is_copy = (best >= MIN_SHARED) & (best - second >= MIN_LEAD)
        of_real, of_release = is_copy & self.is_real, is_copy & ~self.is_real
        n_real, n_release = np.count_nonzero(self.is_real), np.count_nonzero(~self.is_real)
        n_copied = len(np.unique(matches.units[of_release, 0]))
        if not is_beyond_chance(n_copied, np.ceil(of_real.sum() / 2), n_release / n_real, 2):
            return None
        share = of_release.sum() / n_release - of_real.sum() / n_real
        return TextCopies(share, np.stack([self.row_numbers[of_release], matches.rows[of_release, 0]]))


@dataclass(frozen=True, repr=False)
class TextCopies:
    share: float
    pairs: Ints  # These are the synthetic rows, each above the real row whose text it copies.
