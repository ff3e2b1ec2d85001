"""A data set's reports over time."""

from collections.abc import Iterable

from dre.reports.ranking import are_tied
from dre.reports.schema import HistoryEntry, ReportData

MIN_COLUMN_CHANGE = 0.005  # This is in bits.
MAX_COLUMN_CHANGES = MAX_RULE_CHANGES = 3


def history(reports: Iterable[ReportData]) -> list[HistoryEntry]:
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


def _changes(before: ReportData, after: ReportData) -> list[str]:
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
    if before.units and after.units:
        had, has = ({(f.fault, f.table, f.link, *f.columns[:1]): f for f in r.structure} for r in (before, after))
        changes += [f"Worse: {each.description}" for key, each in has.items() if key not in had][:MAX_RULE_CHANGES]
        changes += [f"Better: no longer so: {each.description}" for key, each in had.items() if key not in has][
            :MAX_RULE_CHANGES
        ]
    # A report from before rules were checked says nothing about them.
    if all(
        any(each.name == "rules" and each.status != "not run" for each in r.verdict.checks) for r in (before, after)
    ):
        broke, breaks = ({rule.description: rule for rule in r.rules if rule.severe} for r in (before, after))
        listed = [{rule.description for rule in r.rules} for r in (before, after)]
        changes += [f"Worse: {rule}" for text, rule in breaks.items() if text not in listed[0]][:MAX_RULE_CHANGES]
        mended = [text for text in broke if text not in listed[1]][:MAX_RULE_CHANGES]
        changes += [f"Better: the rule “{text}” is no longer among those broken." for text in mended]
    return changes
