"""What to do about each kind of fault."""

from dre.checks.fidelity.findings import Finding
from dre.checks.fidelity.pictures import Aspect
from dre.checks.rules.check import BrokenRule
from dre.checks.structure.findings import StructureFinding
from dre.words import listed

MOST_ROWS = 0.5  # Past this share of faulty rows, dropping them is no remedy worth offering.
SHIFTED_SHARE = 0.15  # With this share out of range, the whole column has most likely moved.

OF_RELATIONS = "Have the synthesizer draw these columns together, each given the others."
OF_DISTRIBUTION = "Fit this column more closely, as with finer bins or longer training."
OF_LOST_ROWS = "Look for a cap, a filter or a range limit that cuts these values off."
OF_SWAPPED = "Check whether these two codes were swapped when the release was written."
OF_TEXT = "Write this column with a model of the real wording, given the other columns, or exclude it."
OF_ASPECTS: dict[Aspect, str] = {
    "repeats": "Treat the values that many real rows share as labels, so that the synthesizer keeps them exactly.",
    "spikes": "Draw this column from a smooth distribution, so that no few values are repeated too often.",
    "roundness": "Round the column as the real table does.",
    "calendar": "Synthesize the day and the time of day as columns of their own.",
    "steps": "Use a sequential synthesizer, which draws each step given those before it.",
}
OF_NEW_LABELS = (
    "Restrict the column to the real labels, spelled the same way. If it is a key, declare that with --types."
)

_OF_EXPORT = "Check that the synthesizer models this column, and that no wrong type or lost digits merge its values."
_OF_FINDINGS = {
    "absent": "Add the column, or exclude it if it is meant to be left out.",
    "empty": "Fill this column, with made-up values if it is a key, or exclude it if it is meant to be empty.",
    "constant": _OF_EXPORT,
    "lost levels": "Make the synthesizer keep these levels, for example by conditioning on the column.",
    "invented levels": "Restrict the column to the real levels, spelled the same way.",
    "unrounded": OF_ASPECTS["roundness"],
}
_OF_TOO_MANY_GAPS = "Find where the values get lost, in the synthesizer or in the export."
_OF_TOO_FEW_GAPS = "Synthesize missing values as a state of their own instead of filling them in."
_OF_RULES = {
    "filled": _OF_TOO_MANY_GAPS,
    "known values": _OF_FINDINGS["invented levels"],
    "steps": "Round {first} to these steps after synthesis.",
    "calendar": OF_ASPECTS["calendar"],
    "range": "Keep the synthesizer within the real range of {first}.",
    "order": "Synthesize {first} and the gap to {last}, and add the two.",
    "equation": "Leave {first} out of the synthesis, and compute it from the other columns.",
    "combination": "Have the synthesizer draw {all} together, so that only real combinations occur.",
}
_OF_KEYS = "Give each synthetic row a key of its own, and draw every child from a parent that exists."
_OF_STRUCTURE = {
    **dict.fromkeys(("orphans", "no parent", "repeated key"), _OF_KEYS),
    **dict.fromkeys(("monotone", "even steps", "running total", "steps"), OF_ASPECTS["steps"]),
    "count": "Model the number of rows that each parent has.",
    "constant": "Draw this column once for each person, and repeat it in their rows.",
    "lookup": "Pass the lookup table on as it is.",
}


def for_finding(finding: Finding, has_more_gaps: bool) -> str:
    if finding.fault == "missing values":
        return _OF_TOO_MANY_GAPS if has_more_gaps else _OF_TOO_FEW_GAPS
    if finding.description.endswith("in the real table only."):
        return "Check that the real table is the one that the synthesizer learned from, and was exported whole."
    return _OF_FINDINGS[finding.fault]


def shows_shift(rule: BrokenRule) -> bool:
    return rule.kind == "range" and rule.synthetic_share >= SHIFTED_SHARE


def for_rule(rule: BrokenRule) -> str:
    names = {"first": rule.columns[0], "last": rule.columns[-1], "all": listed(rule.columns)} if rule.columns else {}
    if shows_shift(rule):
        return f"Check whether {names['first']} was shifted, or written in another unit than the real column."
    remedy = _OF_RULES.get(rule.kind or "", "Make the synthesizer keep this rule.").format_map(names)
    return remedy + " Or drop these rows with dre repair." * (rule.synthetic_share < MOST_ROWS)


def for_structure(finding: StructureFinding) -> str:
    return _OF_STRUCTURE.get(
        finding.fault,
        "Synthesize each person as a whole, with every row given that person's parent rows and other rows.",
    )
