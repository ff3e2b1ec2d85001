"""The rules check. dre neither learns rules nor takes any, and the verdict says so, lest a signer assume otherwise."""

from dre.checks.check import Check, Judgement
from dre.checks.evidence import Evidence


def judge(evidence: Evidence) -> Judgement:
    return Judgement("not run", ["dre tests no rules. An impossible record counts only as far as it lowers the score."])


CHECK = Check("Does the release hold records that the real table shows to be impossible?", judge)
