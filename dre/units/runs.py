"""Rows that stand in runs, as those of one parent do once they are sorted."""

import numpy as np

from dre.models.arrays import Array, Flags, Floats, Ints, first_of_each, hash_together


class Runs:
    """From a number for each row, which the rows of one run share.

    Attributes
    ----------
    starts, sizes : Each run's first row and length.
    ids, positions : Each row's run, and its place in it. Both count from 0.
    """

    def __init__(self, numbers: Ints) -> None:
        is_first = np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)]
        self.starts, self.ids = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self.sizes = np.diff(self.starts, append=len(numbers))
        self.positions = np.arange(len(numbers)) - self.starts[self.ids]

    def __len__(self) -> int:
        return len(self.starts)

    def totals(self, values: Array) -> Floats:
        return np.bincount(self.ids, values, len(self)).astype(float, copy=False)

    def means(self, numbers: Floats) -> Floats:
        """NaN for a run that has no number."""
        is_known = ~np.isnan(numbers)
        return divided(self.totals(np.where(is_known, numbers, 0)), self.totals(is_known))

    def means_of_others(self, numbers: Floats) -> Floats:
        """For each row, the mean of the other rows of its run."""
        is_known, filled = ~np.isnan(numbers), np.nan_to_num(numbers)
        return divided(self.totals(filled)[self.ids] - filled, self.totals(is_known)[self.ids] - is_known)

    def means_so_far(self, numbers: Floats) -> Floats:
        """For each row, the mean of the earlier rows of its run."""
        before = [np.cumsum(each) - each for each in (np.nan_to_num(numbers), ~np.isnan(numbers) * 1.0)]
        return divided(*(each - each[self.starts][self.ids] for each in before))

    def earlier(self, values: Array, otherwise: float, steps: int = 1) -> Array:
        """For each row, the value so many rows before it in its run."""
        return np.where(self.positions >= steps, np.roll(values, steps), otherwise)

    def are_new(self, values: Ints) -> Flags:
        """Which rows are the first of their run with their value."""
        return first_of_each(hash_together([self.ids, values], len(values)))


def divided(totals: Floats, counts: Floats) -> Floats:
    return np.divide(totals, counts, out=np.full(len(totals), np.nan), where=counts > 0)
