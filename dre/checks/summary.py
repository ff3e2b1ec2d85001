"""What is kept of the rows of a partition. The summaries of any partitions merge into one of the same kind."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dre.checks.disclosure.neighbours import nearest_of_all
from dre.models.arrays import Floats
from dre.models.sums import Sums


@dataclass(frozen=True, repr=False)
class Summary:
    """Some rows of the two tables of a comparison.

    Attributes
    ----------
    counts : Sums by their name and their side, which is 0 for the real table and 1 for the other.
    nearest : The copying check's distances to the two nearest real rows among these, if any are real.
    """

    counts: Mapping[tuple[str, int], Sums]
    nearest: Floats | None = None

    @classmethod
    def merged(cls, parts: Sequence[Summary]) -> Summary:
        by_key = defaultdict(list)
        for part in parts:
            for key, sums in part.counts.items():
                by_key[key].append(sums)
        distances = [part.nearest for part in parts if part.nearest is not None]
        counts = {key: Sums.merged(sums) for key, sums in by_key.items()}
        return cls(counts, nearest_of_all(distances) if distances else None)
