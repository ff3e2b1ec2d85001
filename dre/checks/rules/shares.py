"""The share of a table that breaks a rule, and whether one such share is surely above another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from dre.models.arrays import Floats


@dataclass(frozen=True, repr=False)
class Share:
    """With survey weights, the share is of the weight, and is as certain as that of `size` plain rows would be."""

    n_units: int  # At least so many units break the rule.
    value: float
    size: float

    @classmethod
    def of(cls, breaches: Floats, table: Floats, n_units: float, clumping: float) -> Share:
        """Each holds the number of some rows, the sum of their weights, and that of the weights' squares.

        The rows of one unit may break a rule together, as one heavy row would. `clumping` is how many usually do.
        """
        # Rows that might have broken the rule weigh what a usual row does, and those that did may weigh more.
        row_weight = clumping * max(table[2] / table[1], breaches[2] / (breaches[1] or 1))
        return cls(round(n_units), min(float(breaches[1] / table[1]), 1), float(table[1] / row_weight))

    @property
    def count(self) -> float:
        return self.value * self.size

    def p_value_above(self, other: Share) -> float:
        """If both tables had one distribution, each breach would fall in this one with its share of all rows."""
        return betainc(self.count, other.count + 1, self.size / (self.size + other.size))

    def sure_excess_over(self, other: Share) -> float:
        """The lower 95% limit of the difference, from each share's exact limit (Newcombe, 1998)."""
        below = self.value - betaincinv(self.count, self.size - self.count + 1, 0.05)
        above = betaincinv(other.count + 1, other.size - other.count, 0.95) - other.value
        return self.value - other.value - np.hypot(below, above)
