"""All the rules of one comparison: learning them from real rows, and counting their breaches in any rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pandas import factorize

from dre.checks.rules import combinations, equations, orders, ranges, values
from dre.checks.rules.declared import Declared
from dre.checks.rules.rule import NO_BREACH, Learned, Read, RealRows, Rules
from dre.columns.matching import canonical_order
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.io.partitions import taken
from dre.models.arrays import Flags, Floats, Ints, block_slices, generator, one_a_unit
from dre.models.sums import Sums

LEARNERS: tuple[Callable[[RealRows], Learned], ...] = (
    values.learn,
    ranges.learn,
    orders.learn,
    equations.learn,
    combinations.learn,
    ranges.learn_in_groups,
)
LEARNING_ROWS = (4_000, 50_000)  # Between these limits, rules are learned from HELD_CELLS cells.
HELD_CELLS = 5_000_000


class Counted(NamedTuple):
    """One rule, as it is judged."""

    rules: Rules
    description: str
    n_tried: int
    places: slice  # Its breaches are the sum of these counts.


@dataclass(frozen=True, repr=False)
class RuleBook:
    """Each set of rules, with the number of rules that were tried for each of its kind's share of the false alarms."""

    sets: tuple[tuple[Rules, int], ...]
    learned_units: Ints  # One row of each of these real units was learned from.

    @classmethod
    def learn(cls, comparison: Comparison, real: RawTable) -> RuleBook:
        settings, readers = comparison.settings, comparison.encoding.readers
        declared = [
            Declared.of(text, comparison, _reader(comparison, real, 0)) for text in dict.fromkeys(settings.rules)
        ]
        size = int(np.clip(HELD_CELLS // len(readers), *LEARNING_ROWS))
        rng = generator(settings.seed, "rules")
        chosen = rng.permutation(one_a_unit(real.units, rng))[:size]  # A person's own rows would vouch for each other.
        names = sorted((name for name in readers if readers[name].column.kind != "text"), key=canonical_order)
        cells = {name: readers[name].read(real, 0).taken(chosen) for name in names}
        rows = RealRows(cells, real.units[chosen], {name: readers[name].column.secret for name in names})
        with np.errstate(all="ignore"):
            kinds = [learn(rows) for learn in LEARNERS]
        sets = [(rules, len(kinds) * int(kind.n_tried)) for kind in kinds for rules in kind.rules]
        return cls((*((rules, len(declared)) for rules in declared), *sets), real.units[chosen])

    def __len__(self) -> int:
        return sum(len(rules.descriptions) for rules, _ in self.sets)

    def __iter__(self) -> Iterator[Counted]:
        first = 0
        for rules, n_tried in self.sets:
            for place, description in enumerate(rules.descriptions, first):
                yield Counted(rules, description, n_tried, slice(place, place + 1))
            if rules.joint_description:
                yield Counted(rules, rules.joint_description, n_tried, slice(first, first + len(rules.descriptions)))
            first += len(rules.descriptions)

    def count(self, comparison: Comparison, side: int, cells: RawTable) -> Sums:
        """For each rule, the rows that break it, their weights and the squares of those. The last key is all rows.

        Two more quantities follow: the units with such rows, and the squares of how many each of them has.
        """
        totals, all_weights = np.zeros((5, len(self) + 1)), comparison.survey_weights[side].read(cells)
        totals[:3, -1], all_units = [np.sum(all_weights**power) for power in range(3)], factorize(cells.units)[0]
        for block in block_slices(len(cells), len(comparison.encoding.readers), HELD_CELLS):
            part = cells if block.stop - block.start == len(cells) else taken(cells, np.arange(block.start, block.stop))
            read, first = _reader(comparison, part, side), 0
            was_learned = np.isin(part.units, self.learned_units) & (side == 0)
            for rules, _ in self.sets:
                with np.errstate(all="ignore"):
                    broken, size = rules.broken(read, was_learned), len(rules.descriptions)
                rows = np.flatnonzero(broken != NO_BREACH)
                weights, units, broken = all_weights[block][rows], all_units[block][rows], broken[rows]
                totals[:3, first : first + size] += [np.bincount(broken, weights**power, size) for power in range(3)]
                cases, counts = np.unique(units * size + broken, return_counts=True)
                totals[3:, first : first + size] += [np.bincount(cases % size, counts**power, size) for power in (0, 2)]
                first += size
        return Sums(np.flatnonzero(totals[0]), totals[:, totals[0] > 0])

    def breaks(self, comparison: Comparison, cells: RawTable, is_enforced: Flags) -> Flags:
        """Which of these synthetic rows break any of the rules that are flagged."""
        found, first = np.zeros(len(cells), bool), 0
        read = _reader(comparison, cells, 1)
        for rules, _ in self.sets:
            own, first = is_enforced[first : first + len(rules.descriptions)], first + len(rules.descriptions)
            if own.any():
                with np.errstate(all="ignore"):
                    found |= np.append(own, False)[rules.broken(read, np.zeros(len(cells), bool))]
        return found

    def totals(self, counted: Sums) -> Floats:
        """The quantities of `count`, in the shape (quantities, rules + 1) and the order in which this book iterates."""
        totals = np.zeros((5, len(self) + 1))
        totals[:, counted.keys] = counted.totals
        return np.column_stack([*(totals[:, each.places].sum(axis=1) for each in self), totals[:, -1]])


def _reader(comparison: Comparison, cells: RawTable, side: int) -> Read:
    return Read(lambda name: comparison.encoding.readers[name].read(cells, side))
