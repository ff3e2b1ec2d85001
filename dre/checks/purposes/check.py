"""The purposes check: the release fails if a named regression or subgroup does not come out the same."""

from dre.checks.check import UNSEEN, Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.purposes.analyses import Fit, results
from dre.checks.purposes.plan import Plan
from dre.checks.purposes.subgroups import Subgroups, subgroups
from dre.checks.purposes.target import Analysis, analysis
from dre.record import Record

MAX_REASONS = 6


class Purposes(Record):
    subgroups: Subgroups | None
    analysis: Analysis | None
    """The target's intervals and prediction. Its coefficients are the last of `analyses`."""
    analyses: list[Fit] = []
    """One for each formula, or for each of the commonest levels of an outcome that has several."""


def judge(evidence: Evidence) -> Judgement:
    settings, found = evidence.settings, list(results(evidence))
    groups = subgroups(evidence, evidence.descriptions.compared(settings.by, "by")) if settings.by is not None else None
    fits = [result.fit for result in found]
    section = Purposes(
        subgroups=groups, analysis=analysis(evidence) if settings.target is not None else None, analyses=fits
    )
    if not (fits or groups):
        return Judgement("not run", ["No analysis or subgroup is named."], section)

    failures = [failure for result in found for failure in result.failures]
    doubts = list(dict.fromkeys(fit.reason for fit in fits if fit.reason))
    uses = [f"the analysis “{text}”" for text in dict.fromkeys(fit.formula for fit in fits)]
    if groups:
        failures += [
            f"Where {groups.column} is “{group.label}”, "
            + (
                f"the score is {group.utility}, below the {settings.min_score:g} required."
                if group.utility
                else "the release has hardly any rows."
            )
            for group in groups.groups
            if group.fails
        ]
        unscored = sum(group.utility is None for group in groups.groups)
        if unscored == len(groups.groups):
            doubts.append(f"No subgroup of {groups.column} has enough rows for a score.")
        uses.append(f"the subgroups of {groups.column}" + f", except {unscored} too small to judge" * bool(unscored))
    if failures:
        more = [f"{len(failures) - MAX_REASONS} more terms or subgroups differ."] * (len(failures) > MAX_REASONS + 1)
        return Judgement(
            "fail", failures[:MAX_REASONS] + more if more else failures, section, rests_on_independence=True
        )
    if evidence.sample.counted_units() < settings.min_rows:
        doubts.append(f"A wrong finding {UNSEEN} in fewer than {settings.min_rows:,} effective {evidence.sample.noun}.")
    if doubts:
        return Judgement("inconclusive", doubts, section)
    return Judgement("pass", [f"The release is fit for {use}." for use in uses], section)


CHECK = Check("Do the named analyses and subgroups come out the same?", judge, Purposes, learn=Plan.of)
