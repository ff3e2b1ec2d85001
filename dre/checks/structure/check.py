"""The structure check, which has nothing to look at while every row is its own unit."""

from dre.checks.check import Check, Judgement
from dre.checks.evidence import Evidence
from dre.record import Record


class Structure(Record):
    units: None = None
    """Null, since every row is its own unit."""


def judge(evidence: Evidence) -> Judgement:
    return Judgement("not run", ["Every row is taken for a person of its own."], Structure())


CHECK = Check("Do people's rows hang together as the real ones do?", judge, Structure)
