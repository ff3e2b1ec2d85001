"""The fidelity check: the release fails if its score is surely too low, or a column has a severe fault."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dre.checks.check import UNSEEN, Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.fidelity.attribution import BLAME_LEVEL
from dre.checks.fidelity.blame import BlameMethod, ColumnResult, Giveaway, column_results, giveaway
from dre.checks.fidelity.distributions import Bar, ratio_bars
from dre.checks.fidelity.divergences import Utility
from dre.checks.fidelity.findings import Finding, findings
from dre.checks.fidelity.pairs import Pair, pairs
from dre.checks.fidelity.regions import Region, regions
from dre.checks.fidelity.shortfall import shortfall
from dre.checks.fidelity.weighting import Repair
from dre.record import Record
from dre.settings import Settings

PAIR_COLUMNS = 30
REGION_COLUMNS = 8


class Copies(Record):
    """Several copies of one release. The rest of the report is about all of them pooled."""

    scores: list[Utility]
    mean: float
    standard_deviation: float


class Diagnosis(Record):
    findings: list[Finding]
    columns: list[ColumnResult]
    blame_method: BlameMethod | None = None
    """Trees and cross-tables share out the blame or, if they find nothing, histograms. Null if none is blamed."""
    giveaway: Giveaway | None
    pairs: list[Pair]
    regions: list[Region]
    ratios: list[Bar]
    """How the held-out ratios p_real / p_synthetic are spread."""
    repair: Repair
    copies: Copies | None


def judge(evidence: Evidence) -> Judgement:
    """The p-value plays no part: with millions of rows it is tiny for differences that do not matter."""
    diagnosis = diagnose(evidence)
    scores = {"The score of whole units" if evidence.wholes else "The score": evidence.scorecard.utility}
    scores |= {f"The score of copy {number}": each for number, each in enumerate(evidence.replicate_scores, 1)}
    # Whole units hold their rows, so only their own score can leave a doubt.
    of_rows = {"The score of single rows": evidence.row_utility} if evidence.wholes else {}
    failures = too_low(scores | of_rows, evidence.settings)
    severe, sample = [finding for finding in diagnosis.findings if finding.severe], evidence.sample
    failures += [finding.description for finding in severe]
    sizes, sampled = sample.counted_by_side(), [len(side) for side in sample.sides]
    if not evidence.wholes and min(sizes) >= evidence.settings.min_rows:  # The score of rows rests on all of them.
        sizes = (np.array(sizes) * evidence.comparison.n_rows / sampled).tolist()
    judged = by_scores(scores, failures, sizes, sample.noun, evidence.settings, diagnosis)
    return replace(judged, rests_on_independence=all(finding.fault == "lost levels" for finding in severe))


def too_low(scores: Mapping[str, Utility], settings: Settings) -> list[str]:
    return [
        f"{name} is {_spell(each)}, below the {settings.min_score:g} required."
        for name, each in scores.items()
        if each.interval[1] < settings.min_score
    ]


def by_scores(
    scores: Mapping[str, Utility],
    failures: Sequence[str],
    sizes: Sequence[float],
    noun: str,
    settings: Settings,
    section: Record | None = None,
) -> Judgement:
    """Without `failures`, the release passes if every score surely does. The first score is the main one.

    `sizes` are the effective units of the real and of the synthetic table.
    """
    if failures:
        return Judgement("fail", failures, section)
    doubts = [
        f"{name} is {_spell(each)}, which may be above or below {settings.min_score:g}."
        for name, each in scores.items()
        if each.interval[0] <= settings.min_score
    ]
    if (n_units := min(sizes)) < settings.min_rows:
        doubts.append(
            f"The smaller table has {n_units:,.0f} effective {noun}, and a fault {UNSEEN} in fewer than "
            f"{settings.min_rows:,}." + " If the tables hold more, raise training_rows." * (noun != "rows")
        )
    if doubts:
        needed = shortfall(list(scores.values()), sizes, noun, settings)
        return Judgement("inconclusive", doubts + [str(needed)] * bool(needed), section, shortfall=needed)
    name, utility = next(iter(scores.items()))
    return Judgement("pass", [f"{name} is {_spell(utility)}, above the {settings.min_score:g} required."], section)


def diagnose(evidence: Evidence) -> Diagnosis:
    """Find where the release's single rows are wrong."""
    utility, test, sample, bins = evidence.row_utility, evidence.test, evidence.sample, evidence.descriptions.bins
    is_found = utility.interval[1] < 1 or test.p_value <= BLAME_LEVEL
    divergence = max(1 - utility.score, test.moment_divergence) if is_found else 0.0
    found = findings(evidence)
    columns, blame_method = column_results(evidence, divergence)
    worst_first = sorted(columns, key=lambda column: -max(column.blame * divergence, column.divergence or 0))
    suspects = [column.name for column in worst_first if column.name in bins]
    worst_pairs = pairs(sample, bins, suspects[:PAIR_COLUMNS])
    searched = dict.fromkeys(suspects[:REGION_COLUMNS] + [name for pair in worst_pairs[:2] for name in pair.columns])
    unrounded = {finding.column for finding in found if finding.fault == "unrounded"}
    return Diagnosis(
        findings=found,
        columns=columns,
        blame_method=blame_method,
        giveaway=giveaway(evidence, columns, unrounded, divergence),
        pairs=worst_pairs,
        regions=regions(sample, bins, list(searched), evidence.settings.seed),
        ratios=ratio_bars(evidence.ratios, sample, evidence.log_ratios),
        repair=evidence.repair[0],
        copies=_copies(list(evidence.replicate_scores)),
    )


def _copies(utilities: list[Utility]) -> Copies | None:
    if not (scores := [each.score for each in utilities]):
        return None
    return Copies(scores=utilities, mean=np.mean(scores), standard_deviation=np.std(scores, ddof=1))


def _spell(utility: Utility) -> str:
    return "{:.3f} (95% interval {:.3f} to {:.3f})".format(utility.score, *utility.interval)


CHECK = Check("Can any model tell the tables apart? Is a column absent, empty or constant?", judge, Diagnosis)
