"""What is kept of the rows of a partition. The summaries of any partitions merge into one of the same kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dre.checks.disclosure.search import Matches
from dre.models.sums import Sums, merged_by_key


@dataclass(frozen=True, repr=False)
class Summary:
    """Some rows of the two tables of a comparison.

    Attributes
    ----------
    counts : Sums by their name and their side, which is 0 for the real table and 1 for the other.
    matches : The best matches among these rows of those that the disclosure check seeks, by their name.
    """

    counts: Mapping[tuple[str, int], Sums]
    matches: Mapping[tuple[str, str], Matches] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Sequence[Summary]) -> Summary:
        return cls(
            merged_by_key((part.counts for part in parts), Sums.merged),
            merged_by_key((part.matches for part in parts), Matches.merged),
        )
