"""How much it says about two rows that they share a value."""

from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.records import Records
from dre.checks.disclosure.search import Queries
from dre.models.arrays import Flags, Floats, Ints, block_slices
from dre.models.sums import Sums

RAREST_SHARE = 1 / 5_000  # Rarer values all count as this rare, so a column's counts stay small enough to send around.

# One row hardly matters to a count this large. Leaving it out would part the tables' scores where those should tie.
COMMON_COUNT = 30


@dataclass(frozen=True, repr=False)
class Rarity:
    """The counts of the values that some rows hold more than `floor` times."""

    counts: Sums
    floor: int
    n_rows: int

    @classmethod
    def of(cls, records: Records, rarest_share: float = RAREST_SHARE) -> Rarity:
        floor = max(1, int(rarest_share * len(records)))
        values, counts = np.unique(records.values, return_counts=True)
        return cls(Sums(values[counts > floor], counts[None, counts > floor].astype(float)), floor, len(records))

    def of_cells(self, values: Ints, is_counted: Flags | bool) -> Floats:
        """-log(frequency) of each cell. A row that was counted is left out, or its values would look less rare."""
        counts = self.counts.look_up(values)
        others = counts - np.reshape(is_counted, (-1, 1)) * (counts < COMMON_COUNT)
        return np.log((self.n_rows + 1) / (np.maximum(others, self.floor) + 1), dtype=np.float32)

    def of_rows(self, values: Ints) -> Floats:
        """The sum over each row's cells. It does not depend on the row's table, so identical rows get the same."""
        blocks = block_slices(len(values), 8 * values.shape[1], 16 * 2**20)
        return np.concatenate([self.of_cells(values[block], True).sum(axis=1) for block in blocks])

    def queries(self, records: Records, is_own: Flags) -> Queries:
        return Queries(records, self.of_cells(records.values, is_own), is_own)
