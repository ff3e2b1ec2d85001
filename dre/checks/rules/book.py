"""All the rules of one comparison: learning them from real rows, and counting their breaches in any rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from dre.checks.rules import arithmetic, combinations, ranges, values
from dre.checks.rules.declared import Declared
from dre.checks.rules.rule import NO_BREACH, Learned, Read, RealRows, Rules
from dre.columns.matching import canonical_order
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.io.partitions import taken
from dre.models.arrays import Ints, block_slices, generator
from dre.models.sums import Sums

LEARNERS: tuple[Callable[[RealRows], Learned], ...] = (
    values.learn,
    ranges.learn,
    arithmetic.learn_orders,
    arithmetic.learn_equations,
    combinations.learn,
    ranges.learn_in_groups,
)
LEARNING_ROWS = (4_000, 50_000)  # Between these limits, rules are learned from HELD_CELLS cells.
HELD_CELLS = 5_000_000


@dataclass(frozen=True, repr=False)
class RuleBook:
    """Each set of rules, with the number of rules that were tried for each of its kind's share of the false alarms."""

    sets: tuple[tuple[Rules, int], ...]
    learned_rows: Ints  # These are row numbers in the real table, in rising order.

    @classmethod
    def learn(cls, comparison: Comparison, real: RawTable) -> "RuleBook":
        settings, readers = comparison.settings, comparison.encoding.readers
        declared = [
            Declared.of(text, comparison, _reader(comparison, real, 0)) for text in dict.fromkeys(settings.rules)
        ]
        size = int(np.clip(HELD_CELLS // len(readers), *LEARNING_ROWS))
        chosen = generator(settings.seed, "rules").permutation(len(real))[:size]
        names = sorted((name for name in readers if readers[name].column.kind != "text"), key=canonical_order)
        rows = RealRows({name: readers[name].read(real, 0).taken(chosen) for name in names}, real.units[chosen])
        with np.errstate(all="ignore"):
            kinds = [learn(rows) for learn in LEARNERS]
        sets = [(rules, len(kinds) * int(kind.n_tried)) for kind in kinds for rules in kind.rules]
        return cls((*((rules, len(declared)) for rules in declared), *sets), np.sort(real.row_numbers[chosen]))

    def __len__(self) -> int:
        return sum(len(rules.descriptions) for rules, _ in self.sets)

    def __iter__(self) -> Iterator[tuple[Rules, str, int]]:
        """Each single rule, in the order of its count: its set, its description and the number that were tried."""
        return ((rules, description, n_tried) for rules, n_tried in self.sets for description in rules.descriptions)

    def count(self, comparison: Comparison, side: int, cells: RawTable) -> Sums:
        counts = np.zeros(len(self))
        for block in block_slices(len(cells), len(comparison.encoding.readers), HELD_CELLS):
            part = cells if block.stop - block.start == len(cells) else taken(cells, np.arange(block.start, block.stop))
            read, first = _reader(comparison, part, side), 0
            was_learned = np.isin(part.row_numbers, self.learned_rows) & (side == 0)
            for rules, _ in self.sets:
                with np.errstate(all="ignore"):
                    broken, size = rules.broken(read, was_learned), len(rules.descriptions)
                counts[first : first + size] += np.bincount(broken[broken != NO_BREACH], minlength=size)
                first += size
        return Sums.of(np.flatnonzero(counts), counts[counts > 0])


def _reader(comparison: Comparison, cells: RawTable, side: int) -> Read:
    return cache(lambda name: comparison.encoding.readers[name].read(cells, side))
