"""How much it says about two rows that they share a value."""

from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.records import Records
from dre.checks.disclosure.search import Queries
from dre.models.arrays import Flags, Floats, Ints, block_slices
from dre.models.sums import Sums

STEPS_A_NAT = 128  # Rarities are counted in such steps, so that float32 adds them up exactly.
RAREST_SHARE = 1 / 5_000  # Rarer values all count as this rare, so a column's counts stay small enough to send around.

# One row hardly matters to a count this large. Leaving it out would part the tables' scores where those should tie.
COMMON_COUNT = 30


@dataclass(frozen=True, repr=False)
class Rarity:
    """How often the values of some rows occur.

    Attributes
    ----------
    counts : Those of the values that occur more than `floor` times.
    rare_counts : For each column, the count that stands for all its other values. It is far below 1 where values
        hardly ever recur, as amounts in cents.
    """

    counts: Sums
    floor: int
    rare_counts: Floats
    n_rows: int

    @classmethod
    def of(cls, records: Records, rarest_share: float = RAREST_SHARE) -> Rarity:
        floor = max(1, int(rarest_share * len(records)))
        values, counts = np.unique(records.values, return_counts=True)
        common = Sums(values[counts > floor], counts[None, counts > floor].astype(float))
        rare_counts = [_rare_count(np.unique(column, return_counts=True)[1], floor) for column in records.values.T]
        return cls(common, floor, np.array(rare_counts), len(records))

    def of_cells(self, values: Ints, is_counted: Flags | bool) -> Floats:
        """-log(frequency) of each cell. A row that was counted is left out, or its values would look less rare."""
        counts = self.counts.look_up(values)
        others = counts - np.reshape(is_counted, (-1, 1)) * (counts < COMMON_COUNT)
        nats = np.log((self.n_rows + 1) / np.where(others > self.floor, others + 1, self.rare_counts), dtype=np.float32)
        return (nats.clip(0) * STEPS_A_NAT).round() / STEPS_A_NAT

    def of_rows(self, values: Ints, columns: Flags) -> Floats:
        """The sum over these cells of each row. It ignores the row's table, so identical rows get the same."""
        blocks = block_slices(len(values), 8 * values.shape[1], 16 * 2**20)
        return np.concatenate([self.of_cells(values[block], True)[:, columns].sum(axis=1) for block in blocks])

    def rarest_columns(self, values: Ints) -> Ints:
        """The columns' places, from that in which these counted rows have the rarest values."""
        return np.argsort(-self.of_cells(values, True).mean(axis=0), kind="stable")

    def queries(self, records: Records, is_own: Flags) -> Queries:
        return Queries(records, self.of_cells(records.values, is_own), is_own)


def _rare_count(counts: Ints, floor: int) -> float:
    """How often a value that was seen up to `floor` times would recur, after Good and Turing, and erring high."""
    recurrences = np.sum(counts * (counts - 1), where=counts <= floor + 1)
    return min(floor + 1, 2 * (recurrences + 2) / (np.sum(counts, where=counts <= floor) + 2))
