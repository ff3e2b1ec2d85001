"""Free text as numbers: its shape, how usual its wording is, its topics, and how it agrees with the other columns.

All counts are of both samples pooled, and leave the row's own unit out. So a text is judged against the other texts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack
from scipy.special import ndtri, xlogy

from dre.columns.cells import Cells
from dre.features.block import Block, PooledColumn
from dre.features.derived import CHANCE
from dre.features.levels import Levels
from dre.features.ngrams import KINDS, WORDS, Ngrams, scattered, texts_of
from dre.features.scales import Scale
from dre.models.arrays import Floats, Ints, evenly_spaced
from dre.models.rows import Rows

MAX_BITS = 20
SHAPES = (r"\p{Lu}", r"\pN", r"[^\pL\pN\s]", r"[.!?](\s|$)", r"^\p{Lu}", r"[.!?]$")
TOPICS, TOPIC_WORDS, TOPIC_ROWS = 8, 2_000, 20_000
MAX_STATES, RANGES = 64, 16  # A column that a text may agree with has so many states, or so many ranges of numbers.
MAX_PARTNERS, PARTNER_ROWS = 10, 4_000  # So many columns are set against a text. So many rows choose them.
PRIOR_ROWS = 4.0  # Before its own rows count, a word is taken to have so many, spread like all rows.


def lengths_of(cells: Cells) -> Cells:
    """The number of characters in each text."""
    lengths = pc.utf8_length(texts_of(cells)).to_numpy().astype(float)
    return Cells.of_numbers(np.where(cells.is_missing, np.nan, lengths))


@dataclass(frozen=True, repr=False)
class Length(Block):
    """Kernels, folds and the copying check need some coordinate, so a table of nothing but text gets this one."""

    def encode(self, cells: Sequence[Cells]) -> Rows:
        logs = np.log1p(np.nan_to_num(lengths_of(cells[0]).numbers))[:, None]
        return Rows.of_numbers(logs, logs)


def text_blocks(text: PooledColumn, others: Sequence[str], read: Callable[[str], PooledColumn]) -> Iterator[Block]:
    """The wording of one column, and its agreement with the other columns that it says most about."""
    texts = [texts_of(side) for side in text.sides]
    n_characters = sum(pc.sum(pc.utf8_length(side)).as_py() for side in texts)
    bits = int(np.clip(np.log2(n_characters + 1) + 1, 10, MAX_BITS))
    counts, words = np.zeros((2, len(KINDS), 2**bits), np.int32), []
    for side, own in enumerate(texts):
        for ngrams in Ngrams.in_blocks(own, bits):
            first = side * len(texts[0]) + ngrams.rows.start
            counts[side] += [text.count(held.indices, 2**bits, first + _rows_of(held)) for held in ngrams.held]
            words.append(ngrams.held[WORDS])
    all_words, sizes = vstack(words, format="csr"), (len(texts[0]), len(texts[1]))
    yield Wording.fit(text.column.name, counts, sizes, all_words)
    if len(others) > MAX_PARTNERS:
        rows = evenly_spaced(np.arange(sum(sizes)), PARTNER_ROWS)
        some_words, closeness = all_words[rows], {}
        for other in map(read, others):
            states = _pooled_states(other)[rows]
            closeness[other.column.name] = (
                Partner.fit(replace(other, units=None), some_words, states).agreement(some_words, states, 1).mean()
            )
        others = sorted(others, key=lambda name: -closeness[name])[:MAX_PARTNERS]
    if others:
        partners = tuple(Partner.fit(other, all_words, _pooled_states(other)) for other in map(read, others))
        yield Agreement((text.column.name, *others), partners)


@dataclass(frozen=True, repr=False)
class Wording(Block):
    counts: Ints  # For each kind of n-gram, so many sampled units hold each bucket.
    markers: csr_array  # This has the log-ratio of each bucket that is surely commoner in one table, by kind.
    topic_words: Ints
    topics: Floats  # The shape is (topic words, topics).

    @classmethod
    def fit(cls, name: str, counts: Ints, sizes: tuple[int, int], words: csr_array) -> Self:
        pooled = counts.sum(axis=0, dtype=np.int32)
        common = np.argsort(-pooled[WORDS], kind="stable")[:TOPIC_WORDS]
        common = common[pooled[WORDS, common] > 0]
        rarity = np.log(sum(sizes) / pooled[WORDS, common])
        matrix = words[evenly_spaced(np.arange(sum(sizes)), TOPIC_ROWS)][:, common] * rarity
        means = matrix.mean(axis=0)
        # A few steps of subspace iteration find the directions in which the words vary most.
        topics = np.random.default_rng(0).normal(size=(len(common), TOPICS))
        for _ in range(8):
            topics = np.linalg.qr(matrix.T @ (matrix @ topics - means @ topics))[0]
        return cls((name,), pooled, _markers(counts, sizes), common, topics * rarity[:, None])

    def encode(self, cells: Sequence[Cells]) -> Rows:
        return self._encode(cells[0], own=0)

    def encode_sampled(self, cells: Sequence[Cells]) -> Rows:
        return self._encode(cells[0], own=1)

    def _encode(self, cells: Cells, own: int) -> Rows:
        texts, markers = texts_of(cells), self.markers.toarray()
        blocks = [self._of_ngrams(each, markers, own) for each in Ngrams.in_blocks(texts, _bits(self.counts[0]))]
        features = np.hstack([_shapes(texts), np.vstack(blocks)])
        return Rows.of_derived(np.where(cells.is_missing[:, None], np.nan, features))

    def _of_ngrams(self, ngrams: Ngrams, markers: Floats, own: int) -> Floats:
        usual, unseen = [], []
        for held, counts in zip(ngrams.held, self.counts, strict=True):
            others = counts[held.indices] - own
            usual.append(_row_sums(held, np.log1p(others)) / np.maximum(np.diff(held.indptr), 1))
            unseen.append(_row_sums(held, others == 0) / np.maximum(np.diff(held.indptr), 1))
        # Words in a wrong order are common alone and rare together, which shows in the differences.
        order = [*np.diff(usual[:3], axis=0), *np.diff(unseen[:3], axis=0)]
        marked = sum(held @ weights for held, weights in zip(ngrams.held, markers, strict=True))
        topics = ngrams.held[WORDS][:, self.topic_words] @ self.topics
        return np.column_stack([*usual, unseen[WORDS], unseen[-1], *order, ngrams.repeats, marked, topics])


def _shapes(texts: pa.Array) -> Floats:
    """The length, the number of words, their mean length, and how often each of SHAPES occurs."""
    length, words, *shapes = (
        each.to_numpy()
        for each in (pc.utf8_length(texts), *(pc.count_substring_regex(texts, each) for each in (r"\S+", *SHAPES[:4])))
    )
    ends = [pc.match_substring_regex(texts, each).to_numpy(zero_copy_only=False) for each in SHAPES[4:]]
    return np.column_stack([length, words, length / np.maximum(words, 1), *shapes, *ends])


def _markers(counts: Ints, sizes: tuple[int, int]) -> csr_array:
    """Like the choice of derived features, this looks at which table is real, and so demands as much evidence."""
    shares = np.array(sizes) / sum(sizes)
    kinds, buckets = np.nonzero(counts.sum(axis=0) >= 5)
    seen = counts[:, kinds, buckets]
    expected = np.outer(shares, seen.sum(axis=0))
    is_sure = 2 * xlogy(seen, seen / expected).sum(axis=0) > ndtri(CHANCE / max(len(kinds), 1) / 2) ** 2
    log_ratios = np.subtract(*np.log(seen / shares[:, None] + 1))
    return csr_array((log_ratios[is_sure], (kinds[is_sure], buckets[is_sure])), counts.shape[1:], np.float32)


def _rows_of(held: csr_array) -> Ints:
    """The row of each 1 in `held`."""
    return np.repeat(np.arange(held.shape[0]), np.diff(held.indptr))


def _row_sums(held: csr_array, values: Floats) -> Floats:
    """`values` has one entry for each 1 in `held`."""
    return np.bincount(_rows_of(held), values, held.shape[0]).astype(float)


def _bits(buckets: Ints) -> int:
    return len(buckets).bit_length() - 1


@dataclass(frozen=True, repr=False)
class Partner:
    """How often each word occurs with each state of another column."""

    scale: Scale | None
    levels: Levels
    shares: Floats  # Each state has this share of the rows.
    word_counts: Ints
    joint_counts: Ints  # These are by the bucket of a word and a state together.

    @classmethod
    def fit(cls, other: PooledColumn, words: csr_array, states: Ints) -> Self:
        shares = (np.bincount(states, minlength=MAX_STATES + RANGES) + 1) / len(states)
        counts = (other.count(keys, words.shape[1], _rows_of(words)) for keys in (words.indices, _joint(words, states)))
        return cls(other.scale, other.levels, shares, *(each.astype(np.int32) for each in counts))

    def agreement(self, words: csr_array, states: Ints, own: int) -> Floats:
        """For each row, the sum over its words of log P(state | word) / P(state). `own` is 1 for a counted row."""
        shares, with_word = self.shares[np.repeat(states, np.diff(words.indptr))], self.word_counts[words.indices] - own
        # Other words may share the bucket, but no more rows hold the word with this state than hold it at all.
        with_both = np.minimum(self.joint_counts[_joint(words, states)] - own, with_word)
        return _row_sums(words, np.log((with_both / shares + PRIOR_ROWS) / (with_word + PRIOR_ROWS)))


@dataclass(frozen=True, repr=False)
class Agreement(Block):
    """How well the words of the first column go with the row's value in each of the others."""

    partners: tuple[Partner, ...]

    def sources(self, feature: int) -> tuple[str, ...]:
        return self.columns[0], self.columns[1 + feature]

    def encode(self, cells: Sequence[Cells]) -> Rows:
        return self._encode(cells, own=0)

    def encode_sampled(self, cells: Sequence[Cells]) -> Rows:
        return self._encode(cells, own=1)

    def _encode(self, cells: Sequence[Cells], own: int) -> Rows:
        text, *others = cells
        states = [_states(other, each.scale, each.levels) for other, each in zip(others, self.partners, strict=True)]
        sums = np.empty((len(text.numbers), len(others)))
        for ngrams in Ngrams.in_blocks(texts_of(text), _bits(self.partners[0].word_counts), words_only=True):
            for index, partner in enumerate(self.partners):
                sums[ngrams.rows, index] = partner.agreement(ngrams.held[WORDS], states[index][ngrams.rows], own)
        return Rows.of_derived(np.where(text.is_missing[:, None], np.nan, sums))


def _pooled_states(column: PooledColumn) -> Ints:
    return np.concatenate([_states(side, column.scale, column.levels) for side in column.sides])


def _states(cells: Cells, scale: Scale | None, levels: Levels) -> Ints:
    codes = np.minimum(levels.encode(cells), MAX_STATES - 1)
    if scale is None:
        return codes
    ranges = np.nan_to_num((scale.ranks(cells.numbers) / np.sqrt(12) + 0.5) * RANGES).astype(int).clip(0, RANGES - 1)
    return np.where(np.isnan(cells.numbers), codes, MAX_STATES + ranges).astype(int)


def _joint(words: csr_array, states: Ints) -> Ints:
    keys = words.indices.astype(np.int64) * (MAX_STATES + RANGES) + np.repeat(states, np.diff(words.indptr))
    return scattered(keys, words.shape[1].bit_length() - 1)
