"""What a check provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from dre.checks.disclosure.exposure import Exposed
from dre.checks.evidence import Evidence
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.models.rows import Rows
from dre.models.sums import Sums
from dre.record import Record

CheckStatus = Literal["pass", "fail", "inconclusive", "not run"]
UNSEEN = "can go unseen"  # Every doubt that is only about the tables' sizes has these words.


class Shortfall(Record):
    """About how many more rows, or units, each table needs for the score to decide."""

    real: int
    synthetic: int
    noun: str

    def __str__(self) -> str:
        needs = [
            f"{table} needs about {count:,} more {self.noun}"
            for table, count in (("the release", self.synthetic), ("the real table", self.real))
            if count
        ]
        return f"T{', and '.join(needs)[1:]}."


@dataclass(frozen=True)
class Judgement:
    """What a check concludes.

    Attributes
    ----------
    reasons : Whole sentences, which obey the rule of five.
    section : The check's figures, if it has a section.
    exposed : Synthetic rows that expose someone. They go to the store's private folder, and never into the report.
    rests_on_independence : Whether a good release could fail so, if rows that belong together were taken for people.
    shortfall : The rows that would settle an inconclusive check, where that can be told.
    """

    status: CheckStatus
    reasons: Sequence[str]
    section: Record | None = None
    exposed: Sequence[Exposed] = ()
    rests_on_independence: bool = False
    shortfall: Shortfall | None = None


def _count_nothing(comparison: Comparison, side: int, cells: RawTable, rows: Rows) -> dict[str, Sums]:
    return {}


@dataclass(frozen=True)
class Check:
    """One of the questions that make up the verdict.

    Attributes
    ----------
    question : What the check asks, as the page shows it.
    section : Its fields become keys of the report. Give new fields a default, so that older reports still open.
    count : Sums over some rows of one side, given as cells and as features. Each row of both tables passes through it
        once, and `judge` finds the totals in `evidence.summary.counts[name, side]`.
    learn : Works on the cells of both samples before any row is counted, given the role of the table beside the real
        one. What it returns is kept in `comparison.learned`, under the check's name.
    """

    question: str
    judge: Callable[[Evidence], Judgement]
    section: type[Record] | None = None
    count: Callable[[Comparison, int, RawTable, Rows], dict[str, Sums]] = _count_nothing
    learn: Callable[[Comparison, tuple[RawTable, RawTable], str], object] | None = None
