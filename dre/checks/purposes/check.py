"""The purposes check. It measures the subgroups and the analysis that the user named, and sets no mark for them."""

from dre.checks.check import Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.purposes.analysis import Analysis, analysis
from dre.checks.purposes.subgroups import Subgroups, subgroups
from dre.record import Record


class Purposes(Record):
    subgroups: Subgroups | None
    analysis: Analysis | None


def judge(evidence: Evidence) -> Judgement:
    settings, descriptions = evidence.settings, evidence.descriptions
    by, target = (name and descriptions.compared(name, "") for name in (settings.by, settings.target))
    section = Purposes(
        subgroups=subgroups(evidence.sample, evidence.log_ratios, by, descriptions.bins[by]) if by else None,
        analysis=analysis(evidence, target) if target else None,
    )
    if by or target:
        return Judgement(
            "not run", ["The figures for --by and --target are reported, but dre does not judge them."], section
        )
    return Judgement("not run", ["No analysis or subgroup is named."], section)


CHECK = Check("Do the named analyses and subgroups come out the same?", judge, Purposes)
