"""Candidate releases side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dre.checks.fidelity.divergences import Utility
from dre.checks.verdict import Status
from dre.record import Record
from dre.reports import summary
from dre.reports.frames import SCORE, frame, with_score
from dre.reports.html import comparison_page
from dre.reports.report import Report


def are_tied(first: Utility, second: Utility) -> bool:
    """Whether two scores differ by less than the 95% margin of their difference."""
    better, worse = sorted((first, second), key=lambda utility: -utility.score)
    margin = np.hypot(better.score - better.interval[0], worse.interval[1] - worse.score)
    return bool(better.score - worse.score <= margin)


class Standing(Record):
    rank: int
    """Candidates whose scores are tied with the best of their group share its rank."""
    name: str
    tied: bool
    status: Status
    reason: str
    """Why the verdict is what it is."""
    discrepancy: float
    utility: Utility
    holdout_score: float | None
    """What real rows that the synthesizers never saw score."""
    copying_share: float | None
    copying_flagged: bool | None
    absent_columns: list[str]
    """This release lacks these. No candidate's score covers them, so that all scores rest on the same columns."""


@dataclass(frozen=True, repr=False)
class Ranking:
    """The standings, the best first, and each release's own report by its name."""

    standings: list[Standing]
    reports: Mapping[str, Report]

    def to_frame(self) -> pd.DataFrame:
        names = [each for name in Standing.model_fields for each in (SCORE.split() if name == "utility" else [name])]
        return frame(names, map(with_score, self.standings))

    def to_html(self) -> str:
        return comparison_page(self.standings, self.reports)


def ranking(reports: Mapping[str, Report], on_shared_columns: Mapping[str, Report]) -> Ranking:
    """Least discrepancy first. The scores come from the second reports, and all else from the first."""
    ordered = sorted(on_shared_columns.items(), key=lambda item: item[1].discrepancy)
    ranks: list[int] = []
    for place, (_, report) in enumerate(ordered, 1):
        ranks.append(ranks[-1] if ranks and are_tied(ordered[ranks[-1] - 1][1].utility, report.utility) else place)
    standings = [
        Standing(
            rank=rank,
            name=name,
            tied=ranks.count(rank) > 1,
            status=reports[name].verdict.status,
            reason=summary.reason(reports[name]),
            holdout_score=report.holdout and report.holdout.utility.score,
            discrepancy=report.discrepancy,
            utility=report.utility,
            copying_share=reports[name].copying.share,
            copying_flagged=reports[name].copying.flagged,
            absent_columns=[column.name for column in reports[name].columns if column.role == "absent"],
        )
        for rank, (name, report) in zip(ranks, ordered, strict=True)
    ]
    return Ranking(standings, reports)
