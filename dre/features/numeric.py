"""A column's numbers as a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from pandas import factorize

from dre.columns.cells import Cells
from dre.features.block import ColumnBlock, PooledColumn
from dre.features.scales import Scale
from dre.models.rows import Rows


@dataclass(frozen=True, repr=False)
class Numeric(ColumnBlock):
    """Numbers, dates and truth values, as standard scores and as ranks."""

    scale: Scale

    @classmethod
    def fit(cls, pooled: PooledColumn) -> Iterator[Self]:
        if pooled.scale is not None:
            yield cls((pooled.column.name,), pooled.scale)

    def encode(self, cells: Sequence[Cells]) -> Rows:
        positions, numbers = factorize(cells[0].numbers, use_na_sentinel=False)  # Most columns repeat a few values.
        return Rows.of_numbers(self.scale.standard(numbers)[:, None], self.scale.ranks(numbers)[:, None])[positions]
