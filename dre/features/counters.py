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
from dre.features.scales import Scale
from dre.models.arrays import Ints
from dre.models.sums import Sums


@dataclass(frozen=True, repr=False)
class ValueCounter:
    """Counts the cells of one column that hold each of some values, and after them those that hold any other."""

    values: pa.Array
    recipes: Sequence[Recipe]  # The real table's comes first, and the other table's second.
    scale: Scale | None = None  # Numbers are rounded as this scale rounds them.

    def __len__(self) -> int:
        return len(self.values) + 1

    def count(self, table: RawTable, side: int) -> Sums:
        return self.count_cells(self.recipes[side].read(table))

    def count_cells(self, cells: Cells) -> Sums:
        if self.scale is not None:
            cells = replace(cells, numbers=self.scale.rounded(cells.numbers))
        cells = cells.all_labels()
        positions = pc.index_in(cells.vocabulary, self.values).fill_null(len(self.values)).to_numpy()
        return Sums.of(positions, cells.label_counts)


@dataclass(frozen=True, repr=False)
class SampledKeys:
    """The values that a key or text column has in the two samples, to be sought in all real rows."""

    counter: ValueCounter
    in_samples: tuple[Ints, Ints]

    @classmethod
    def of(
        cls, name: str, real: Cells, synthetic: Cells, recipes: Sequence[Recipe], sampled_share: float
    ) -> SampledKeys | None:
        """This is None for a row counter, whose values any two tables share. `sampled_share` is of the real rows."""
        real, synthetic = real.all_labels(), synthetic.all_labels()
        if is_unnamed(name) or not len(synthetic.vocabulary) or _counts_rows(real.vocabulary, sampled_share):
            return None
        counter = ValueCounter(pa.concat_arrays([real.vocabulary, synthetic.vocabulary]).unique(), recipes)
        in_real, in_synthetic = (counter.count_cells(side).counts(len(counter)) for side in (real, synthetic))
        return cls(counter, (in_real, in_synthetic))


def _counts_rows(texts: pa.Array, sampled_share: float) -> bool:
    """Whether the texts are like 17 or P0017: one prefix, and then numbers that fill much of their range."""
    parts = pc.extract_regex(texts, r"^(?P<prefix>\D*\d*?)(?P<number>\d{1,15})$")
    if not len(texts):
        return True
    if parts.null_count or len(parts.field("prefix").unique()) > 1:
        return False
    numbers = np.unique(parts.field("number").cast(pa.float64()).to_numpy())
    return len(numbers) / sampled_share > (numbers[-1] - numbers[0]) / 100
