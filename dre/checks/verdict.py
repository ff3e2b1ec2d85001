"""One verdict: the worst of the required checks, with its reasons in sentences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from dre.checks.check import CheckStatus, Judgement, Shortfall
from dre.columns.pairing import Column
from dre.record import Record

Status = Literal["pass", "fail", "inconclusive"]

WORST_FIRST: tuple[Status, ...] = ("fail", "inconclusive", "pass")
UNSCORED = "Not in the score"


class CheckResult(Record):
    name: str
    status: CheckStatus
    reasons: list[str]
    required: bool
    """Whether it counts towards the verdict."""


class Verdict(Record):
    status: Status
    reasons: list[str]
    checks: list[CheckResult] = []
    """Empty in a report of format 1."""
    shortfall: Shortfall | None = None
    """Null unless more rows would settle an inconclusive verdict."""


def verdict(judgements: Mapping[str, Judgement], require: Sequence[str], columns: Sequence[Column]) -> Verdict:
    """With `require` empty, every check counts. A check that the user required by name cannot pass by not running."""
    required = {name: each for name, each in judgements.items() if name in require or not require}
    statuses = {
        name: "inconclusive" if each.status == "not run" and name in require else each.status
        for name, each in required.items()
    }
    status = next((each for each in WORST_FIRST if each in statuses.values()), WORST_FIRST[1])
    reasons = []
    for name, each in required.items():
        if statuses[name] == status != each.status:
            reasons.append(f"The {name} check is required, but was not run.")
        if statuses[name] == status:
            reasons += each.reasons
    # Whoever signs must know of every doubt that the verdict leaves out.
    reasons += [
        f"The {name} check {'fails' if each.status == 'fail' else 'is inconclusive'}, but is not required."
        for name, each in judgements.items()
        if name not in required and each.status in ("fail", "inconclusive")
    ]
    checks = [
        CheckResult(name=name, status=each.status, reasons=list(each.reasons), required=name in required)
        for name, each in judgements.items()
    ]
    return Verdict(
        status=status,
        reasons=[*dict.fromkeys(reasons), *_unscored(columns)],
        checks=checks,
        shortfall=next((each.shortfall for each in judgements.values() if each.shortfall), None)
        if status == "inconclusive"
        else None,
    )


def _unscored(columns: Sequence[Column]) -> list[str]:
    """Whoever signs must know what the score does not cover. An absent column has a reason of its own."""
    by_reason = defaultdict(list)
    for column in columns:
        if column.role not in ("compared", "absent"):
            by_reason[f"{column.kind}: " * (column.role == "left out") + column.reason].append(column.name)
    groups = [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]
    return [f"{UNSCORED}: {'; '.join(groups)}."] if groups else []
