"""What remains of the ledger's entries once they are joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dre.checks.disclosure.ledger import Entries, Grouped
from dre.models.arrays import Flags, Ints
from dre.models.sums import Sums, merged_by_key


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
        return cls(
            merged_by_key((part.sums for part in parts), Sums.merged),
            merged_by_key((part.pairs for part in parts), np.hstack),
        )


def pairs_of(joined: Entries, grouped: Grouped, chosen: Flags) -> Ints:
    """The rows of the chosen entries, each above the first real row with its key."""
    return np.stack([joined["row"][chosen], grouped.first_real_rows[grouped.groups[chosen]]])
