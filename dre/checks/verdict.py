"""One verdict, with its reasons in sentences."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from dre.checks.disclosure.copying import Copying
from dre.checks.fidelity.divergences import Utility
from dre.checks.fidelity.findings import Finding
from dre.columns.pairing import Column
from dre.record import Record
from dre.rule_of_five import percent
from dre.settings import Settings

Status = Literal["pass", "fail", "inconclusive"]


class Verdict(Record):
    status: Status
    reasons: list[str]


def verdict(
    utility: Utility,
    copying: Copying,
    findings: Sequence[Finding],
    columns: Sequence[Column],
    copies: Sequence[Utility],
    effective_rows: float,
    settings: Settings,
) -> Verdict:
    """The p-value plays no part: with millions of rows it is tiny for differences that do not matter."""
    needed, unscored = settings.min_score, _unscored(columns)
    scores = {"The score": utility} | {f"The score of copy {n}": copy for n, copy in enumerate(copies, 1)}
    failures = [
        f"{name} is {_spell(each)}, below the {needed:g} required."
        for name, each in scores.items()
        if each.interval[1] < needed
    ]
    failures += _copying_failures(copying, settings)
    failures += [finding.description for finding in findings if finding.severe]
    if failures:
        return Verdict(status="fail", reasons=failures + unscored)
    doubts = [
        f"{name} is {_spell(each)}, which may be above or below {needed:g}."
        for name, each in scores.items()
        if each.interval[0] <= needed
    ]
    if effective_rows < settings.min_rows:
        doubts.append(
            f"The smaller table has {effective_rows:,.0f} effective rows, and a fault can go unseen in fewer than "
            f"{settings.min_rows:,}."
        )
    if doubts:
        return Verdict(status="inconclusive", reasons=doubts + unscored)
    about_copying = f"Copying was not measured. {copying.reason}" if copying.reason else "Copying is not flagged."
    return Verdict(
        status="pass",
        reasons=[f"The score is {_spell(utility)}, above the {needed:g} required.", about_copying, *unscored],
    )


def _unscored(columns: Sequence[Column]) -> list[str]:
    """Whoever signs must know what the score does not cover. An absent column has a reason of its own."""
    by_reason = defaultdict(list)
    for column in columns:
        if column.role not in ("compared", "absent"):
            by_reason[f"{column.kind}: " * (column.role == "left out") + column.reason].append(column.name)
    groups = [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]
    return [f"Not in the score: {'; '.join(groups)}."] if groups else []


def _spell(utility: Utility) -> str:
    return "{:.3f} (95% interval {:.3f} to {:.3f})".format(utility.score, *utility.interval)


def _copying_failures(copying: Copying, settings: Settings) -> list[str]:
    failures = [
        f"The release copies real values of {found.column} verbatim, in {percent(found.share)} of its rows."
        for found in copying.repeated_values
        if found.flagged
    ]
    if copying.share and copying.interval and copying.interval[0] > settings.max_copy_share:
        failures.insert(
            0,
            f"Copying is flagged: about {percent(copying.share)} of the rows copy or nearly copy a real row.",
        )
    return failures
