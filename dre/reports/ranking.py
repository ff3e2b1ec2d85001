"""Candidate releases side by side."""

from collections.abc import Mapping

import numpy as np

from dre.checks.fidelity.divergences import Utility
from dre.checks.verdict import Status
from dre.record import Record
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
    discrepancy: float
    utility: Utility
    copying_share: float | None
    copying_flagged: bool | None
    absent_columns: list[str]
    """This release lacks these. No candidate's score covers them, so that all scores rest on the same columns."""


def ranking(reports: Mapping[str, Report], on_shared_columns: Mapping[str, Report]) -> list[Standing]:
    """Least discrepancy first. The scores come from the second reports, and all else from the first."""
    ordered = sorted(on_shared_columns.items(), key=lambda item: item[1].discrepancy)
    ranks: list[int] = []
    for place, (_, report) in enumerate(ordered, 1):
        ranks.append(ranks[-1] if ranks and are_tied(ordered[ranks[-1] - 1][1].utility, report.utility) else place)
    return [
        Standing(
            rank=rank,
            name=name,
            tied=ranks.count(rank) > 1,
            status=reports[name].verdict.status,
            discrepancy=report.discrepancy,
            utility=report.utility,
            copying_share=reports[name].copying.share,
            copying_flagged=reports[name].copying.flagged,
            absent_columns=[column.name for column in reports[name].columns if column.role == "absent"],
        )
        for rank, (name, report) in zip(ranks, ordered, strict=True)
    ]
