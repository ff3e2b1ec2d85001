"""A column's numbers as a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from dre.columns.cells import Cells
from dre.features.block import Block, EarlierColumns, PooledColumn
from dre.features.scales import Scale
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False)
class Numeric(Block):
    """Numbers, dates and truth values, as standard scores and as ranks."""

    scale: Scale

    @classmethod
    def fit(cls, new: PooledColumn, earlier: EarlierColumns) -> Iterator[Self]:
        if new.scale is not None:
            yield cls((new.column.name,), new.scale)

    def encode(self, cells: Sequence[Cells]) -> Rows:
        numbers = cells[0].numbers
        return Rows.of_numbers(self.scale.standard(numbers)[:, None], self.scale.ranks(numbers)[:, None])
