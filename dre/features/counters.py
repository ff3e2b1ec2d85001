"""Counts of chosen values over all rows. A sample cannot show that a value is absent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import Cells
from dre.columns.raw import RawTable
from dre.columns.steps import Recipe
from dre.features.scales import Scale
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
