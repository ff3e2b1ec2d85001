"""Exact counts that compare a column's two sides. They reach a report only through the disclosure rule."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.disclosure import MIN_COUNT
from dre.tables.bins import shortened
from dre.tables.cells import Cells
from dre.tables.codecs import Scale
from dre.tables.kinds import is_unnamed

MAX_DISCRETE = 50  # numbers with no more distinct real values than this are levels too
MAX_LISTED = 10


@dataclass(frozen=True, repr=False)
class SideProfile:
    rows: int
    missing: int
    off_mode: int  # values other than the most common one
    numbers: int
    fractions: int  # numbers that are not whole
    own_levels: tuple[tuple[str, int], ...]  # the largest levels that only this side has
    own_level_rows: int  # in all such levels, the rare ones aside


@dataclass(frozen=True, repr=False)
class Profile:
    real: SideProfile
    synthetic: SideProfile


def profile(real: Cells, synthetic: Cells, scale: Scale | None) -> Profile:
    if scale is not None:
        real, synthetic = (replace(side, numbers=scale.rounded(side.numbers)) for side in (real, synthetic))
    distinct, counts = real.number_counts
    is_discrete = 0 < len(distinct) <= min(MAX_DISCRETE, counts.sum() / 10)
    return Profile(_side(real, synthetic, is_discrete), _side(synthetic, real, False))


def _side(cells: Cells, other: Cells, numbers_are_levels: bool) -> SideProfile:
    distinct, counts = cells.number_counts
    shared = pc.is_in(cells.vocabulary, other.vocabulary).to_numpy(zero_copy_only=False)
    own = np.flatnonzero(~shared & (cells.label_counts >= MIN_COUNT))
    levels = list(zip(cells.vocabulary.take(own).to_pylist(), cells.label_counts[own].tolist(), strict=True))
    if numbers_are_levels:
        own = np.flatnonzero(~np.isin(distinct, other.number_counts[0]) & (counts >= MIN_COUNT))
        levels += zip(cells.spell(distinct[own]).to_pylist(), counts[own].tolist(), strict=True)
    levels.sort(key=lambda level: (-level[1], level[0]))
    by_value = np.concatenate([counts, cells.label_counts, [0]])
    return SideProfile(
        len(cells.numbers),
        int(cells.is_missing.sum()),
        int(by_value.sum() - by_value.max()),
        int(counts.sum()),
        int(counts[distinct != distinct.round()].sum()) if cells.meaning != "date" else 0,
        tuple((shortened(label), count) for label, count in levels[:MAX_LISTED]),
        sum(count for _, count in levels),
    )


@dataclass(frozen=True, repr=False)
class Repeats:
    """How many cells of a key or text column hold a value that (another) real row holds."""

    real_cells: int
    real_repeats: int
    synthetic_cells: int
    synthetic_repeats: int
    distinct_repeated: int  # real values that the release repeats


def count_repeats(name: str, real: Cells, synthetic: Cells) -> Repeats | None:
    """None for a row counter, whose values any two tables share."""
    real, synthetic = real.all_labels(), synthetic.all_labels()
    if is_unnamed(name) or not len(synthetic.vocabulary) or _counts_rows(real.vocabulary):
        return None
    known = pc.is_in(synthetic.vocabulary, real.vocabulary).to_numpy(zero_copy_only=False)
    counts = real.label_counts
    return Repeats(
        int(counts.sum()),
        int(counts[counts > 1].sum()),
        int(synthetic.label_counts.sum()),
        int(synthetic.label_counts[known].sum()),
        int(known.sum()),
    )


def _counts_rows(texts: pa.Array) -> bool:
    """Such as 17 or P0017: one prefix, then numbers that fill much of their range."""
    parts = pc.extract_regex(texts, r"^(?P<prefix>\D*)(?P<number>\d{1,15})$")
    if not len(texts):
        return True
    if parts.null_count or len(parts.field("prefix").unique()) > 1:
        return False
    numbers = np.unique(parts.field("number").cast(pa.float64()).to_numpy())
    return len(numbers) > (numbers[-1] - numbers[0]) / 100
