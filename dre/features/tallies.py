"""Counts of chosen values over all rows. A sample cannot show that a value is absent, or how often a name recurs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import Cells
from dre.columns.kinds import is_unnamed
from dre.columns.raw import RawTable
from dre.columns.steps import Recipe
from dre.features.codecs import Scale
from dre.models.arrays import Ints


@dataclass(frozen=True, repr=False)
class Watch:
    """The values of one column that are counted in every partition."""

    values: pa.Array
    recipes: Sequence[Recipe]  # of the real table, and of the synthetic one if it is counted too
    scale: Scale | None = None
    in_samples: Ints | None = None  # (2, values + 1), for a key or text column

    def count(self, partition: RawTable, side: int) -> Ints:
        if side >= len(self.recipes):
            return np.zeros(len(self.values) + 1, np.int32)
        return tally(as_labels(self.recipes[side].read(partition), self.scale), self.values)


def as_labels(cells: Cells, scale: Scale | None) -> Cells:
    return (cells if scale is None else replace(cells, numbers=scale.rounded(cells.numbers))).all_labels()


def tally(labelled: Cells, values: pa.Array) -> Ints:
    """The cells that hold each value, then those that hold any other."""
    places = pc.index_in(labelled.vocabulary, values).fill_null(len(values)).to_numpy()
    return np.bincount(places, labelled.label_counts, len(values) + 1).astype(np.int32)


@dataclass(frozen=True, repr=False)
class Repeats:
    """How many cells of a key or text column hold a value that (another) real row holds."""

    real_cells: int
    real_repeats: int
    synthetic_cells: int
    synthetic_repeats: int
    distinct_repeated: int  # real values that the release repeats

    @classmethod
    def among(cls, in_samples: Ints, in_real: Ints) -> "Repeats":
        """From each value's count in the two samples, and in the whole real table."""
        real, synthetic = in_samples
        return cls(
            int(real.sum()),
            int(real[in_real > 1].sum()),
            int(synthetic.sum()),
            int(synthetic[in_real > 0].sum()),
            int(np.count_nonzero(synthetic[in_real > 0])),
        )


def watch_keys(name: str, real: Cells, synthetic: Cells, recipe: Recipe, real_share: float) -> Watch | None:
    """None for a row counter, whose values any two tables share. `real_share` is that of the sampled rows."""
    sides = real.all_labels(), synthetic.all_labels()
    if is_unnamed(name) or not len(sides[1].vocabulary) or _counts_rows(sides[0].vocabulary, real_share):
        return None
    values = pa.concat_arrays([side.vocabulary for side in sides]).unique()
    return Watch(values, [recipe], in_samples=np.array([tally(side, values) for side in sides]))


def _counts_rows(texts: pa.Array, sampled_share: float) -> bool:
    """Such as 17 or P0017: one prefix, then numbers that fill much of their range."""
    parts = pc.extract_regex(texts, r"^(?P<prefix>\D*\d*?)(?P<number>\d{1,15})$")
    if not len(texts):
        return True
    if parts.null_count or len(parts.field("prefix").unique()) > 1:
        return False
    numbers = np.unique(parts.field("number").cast(pa.float64()).to_numpy())
    return len(numbers) / sampled_share > (numbers[-1] - numbers[0]) / 100
