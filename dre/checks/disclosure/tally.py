"""What remains of the ledger's entries once they are joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dre.checks.disclosure.ledger import Entries, Grouped
from dre.models.arrays import Flags, Ints
from dre.models.sums import Sums, gathered


@dataclass(frozen=True, repr=False)
class Tally:
    """Both of these are by a name that the topic chooses.

    Attributes
    ----------
    pairs : Row numbers in the shape (2, pairs): some synthetic rows, and the real row that each one meets.
    """

    sums: Mapping[str, Sums] = field(default_factory=dict)
    pairs: Mapping[str, Ints] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Sequence[Tally]) -> Tally:
        sums, pairs = gathered(part.sums for part in parts), gathered(part.pairs for part in parts)
        return cls(
            {name: Sums.merged(each) for name, each in sums.items()},
            {name: np.hstack(each) for name, each in pairs.items()},
        )


def pairs_of(joined: Entries, grouped: Grouped, chosen: Flags) -> Ints:
    """The rows of the chosen entries, each above the first real row with its key."""
    return np.stack([joined["row"][chosen], grouped.first_real_rows[grouped.groups[chosen]]])
