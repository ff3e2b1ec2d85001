"""The disclosure check: the release fails if it copies real rows, or real keys or texts."""

from dre.checks.check import Check, Judgement
from dre.checks.disclosure.copying import count_matches
from dre.checks.evidence import Evidence
from dre.rule_of_five import percent


def judge(evidence: Evidence) -> Judgement:
    copying = evidence.scorecard.copying
    failures = [
        f"The release copies real values of {found.column} verbatim, in {percent(found.share)} of its rows."
        for found in copying.repeated_values
        if found.flagged
    ]
    if copying.share and copying.interval and copying.interval[0] > evidence.settings.max_copy_share:
        failures.insert(
            0, f"Copying is flagged: about {percent(copying.share)} of the rows copy or nearly copy a real row."
        )
    if failures:
        return Judgement("fail", failures)
    if copying.reason:
        return Judgement("not run", [f"Copying was not measured. {copying.reason}"], is_caveat=True)
    return Judgement("pass", ["Copying is not flagged."])


CHECK = Check("Does the release copy real rows, keys or texts?", judge, count=count_matches)
