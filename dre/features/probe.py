"""Some rows of every compared column, on which derived features are proposed and tried."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dre.columns.cells import Cells
from dre.features.block import PooledColumn
from dre.features.scales import Scale
from dre.models.arrays import Ints


@dataclass(frozen=True, repr=False)
class Probe:
    """The same rows of each column, real ones and then the other table's, in random order within each side.

    Attributes
    ----------
    rows : Where each side's rows stand in its sample.
    read : Reads a column's whole samples again. All columns at once would fill the memory.
    scales : Those of the columns that hold more than one number.
    """

    rows: tuple[Ints, Ints]
    read: Callable[[str], PooledColumn]
    cells: dict[str, tuple[Cells, Cells]] = field(default_factory=dict)
    scales: dict[str, Scale] = field(default_factory=dict)

    def add(self, pooled: PooledColumn) -> None:
        name, (real, other) = pooled.column.name, pooled.sides
        self.cells[name] = real.taken(self.rows[0]), other.taken(self.rows[1])
        if pooled.scale is not None and len(pooled.scale.knots) > 1:
            self.scales[name] = pooled.scale
