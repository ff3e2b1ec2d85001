"""A column's labels as a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from dre.columns.cells import Cells
from dre.features.block import ColumnBlock, PooledColumn
from dre.features.levels import Levels
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False)
class Categorical(ColumnBlock):
    """Labels as codes. A column of numbers gets one too if some of its cells are missing or hold a label."""

    levels: Levels

    @classmethod
    def fit(cls, pooled: PooledColumn) -> Iterator[Self]:
        if pooled.scale is None or pooled.levels.count > 1:
            yield cls((pooled.column.name,), pooled.levels)

    def encode(self, cells: Sequence[Cells]) -> Rows:
        return Rows.of_codes(self.levels.encode(cells[0])[:, None], (self.levels.count,), (self.levels.common,))
