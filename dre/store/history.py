"""A data set's reports over time, and candidates side by side."""

from collections.abc import Iterable, Mapping

import numpy as np

from dre.checks.fidelity.divergences import Utility
from dre.checks.verdict import Status
from dre.record import Record
from dre.reports.schema import HistoryEntry, Report

MIN_COLUMN_CHANGE = 0.005  # bits
MAX_COLUMN_CHANGES = 3


def are_tied(first: Utility, second: Utility) -> bool:
    """Whether two scores differ by less than the 95% margin of their difference."""
    better, worse = sorted((first, second), key=lambda utility: -utility.score)
    margin = np.hypot(better.score - better.interval[0], worse.interval[1] - worse.score)
    return bool(better.score - worse.score <= margin)


def history(reports: Iterable[Report]) -> list[HistoryEntry]:
    """One entry for each stored report, given oldest first."""
    entries, previous = [], None
    for report in reports:
        entries.append(
            HistoryEntry(
                release=report.release or "",
                version=report.version or 0,
                created=report.provenance.created,
                status=report.verdict.status,
                utility=report.utility,
                copying_share=report.copying.share,
                changes=_changes(previous, report) if previous else [],
            )
        )
        previous = report
    return entries


def _changes(before: Report, after: Report) -> list[str]:
    changes = []
    if not are_tied(before.utility, after.utility):
        direction = "Better" if after.utility.score > before.utility.score else "Worse"
        changes.append(f"{direction}: the score went from {before.utility.score:.3f} to {after.utility.score:.3f}.")
    if bool(before.copying.flagged) != bool(after.copying.flagged):
        changes.append(
            "Worse: copying is now flagged." if after.copying.flagged else "Better: copying is no longer flagged."
        )
    old, new = ({c.name: c.blame * r.divergences.jensen_shannon for c in r.columns if c.used} for r in (before, after))
    floor = max(MIN_COLUMN_CHANGE, *(r.utility.interval[1] - r.utility.interval[0] for r in (before, after)))
    moved = [
        name for name in new if name in old and abs(new[name] - old[name]) > max(floor, (new[name] + old[name]) / 4)
    ]
    for name in sorted(moved, key=lambda name: -abs(new[name] - old[name]))[:MAX_COLUMN_CHANGES]:
        direction = "Better" if new[name] < old[name] else "Worse"
        changes.append(f"{direction}: {name} cost {old[name]:.3f} of the score and now costs {new[name]:.3f}.")
    was, now = ({(f.column, f.fault): f for f in r.findings if f.severe} for r in (before, after))
    changes += [f"Worse: {finding.description}" for key, finding in now.items() if key not in was]
    changes += [f"Better: no longer so: {finding.description}" for key, finding in was.items() if key not in now]
    return changes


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
    """The score does not cover these."""


def ranking(reports: Mapping[str, Report]) -> list[Standing]:
    """Least discrepancy first."""
    ordered = sorted(reports.items(), key=lambda item: item[1].discrepancy)
    ranks: list[int] = []
    for place, (_, report) in enumerate(ordered, 1):
        ranks.append(ranks[-1] if ranks and are_tied(ordered[ranks[-1] - 1][1].utility, report.utility) else place)
    return [
        Standing(
            rank=rank,
            name=name,
            tied=ranks.count(rank) > 1,
            status=report.verdict.status,
            discrepancy=report.discrepancy,
            utility=report.utility,
            copying_share=report.copying.share,
            copying_flagged=report.copying.flagged,
            absent_columns=[column.name for column in report.columns if column.role == "absent"],
        )
        for rank, (name, report) in zip(ranks, ordered, strict=True)
    ]
