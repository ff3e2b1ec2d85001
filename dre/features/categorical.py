"""A column's labels as a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from dre.columns.cells import Cells
from dre.features.block import Block, EarlierColumns, PooledColumn
from dre.features.levels import Levels
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False)
class Categorical(Block):
    """Labels as codes. A column of numbers gets one too if some of its cells are missing or hold a label."""

    levels: Levels

    @classmethod
    def fit(cls, new: PooledColumn, earlier: EarlierColumns) -> Iterator[Self]:
        if new.scale is None or new.levels.count > 1:
            yield cls((new.column.name,), new.levels)

    def encode(self, cells: Sequence[Cells]) -> Rows:
        return Rows.of_codes(self.levels.encode(cells[0])[:, None], (self.levels.count,), (self.levels.common,))
