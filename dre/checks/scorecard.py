"""The global measures of one table against the real one, and the diagnosis of where it is wrong."""

from dre.checks.disclosure.copying import Copying
from dre.checks.fidelity.blame import ColumnResult, Giveaway, column_results, giveaway
from dre.checks.fidelity.distributions import Bar, Pair, pairs, ratio_bars
from dre.checks.fidelity.divergences import Divergences, Utility, divergences, score
from dre.checks.fidelity.findings import Finding, findings
from dre.checks.fidelity.propensity import Propensity, propensity
from dre.checks.fidelity.regions import Region, regions
from dre.checks.fidelity.repair import Repair, repair
from dre.checks.fidelity.two_sample import TwoSampleTest
from dre.checks.purposes.analysis import Analysis, analysis
from dre.checks.purposes.subgroups import Subgroups, subgroups
from dre.features.encoded import Encoded
from dre.models.arrays import Floats, generator
from dre.models.rows import Pooled, Sample
from dre.record import Record
from dre.settings import Settings

PAIR_COLUMNS = 30
REGION_COLUMNS = 8
BLAME_LEVEL = 0.01  # the test's p-value at which a divergence counts as found, whatever its interval


class Scorecard(Record):
    utility: Utility
    discrepancy: float
    """What `dre compare` ranks by: the Jensen-Shannon divergence, or test.moment_divergence if that is larger."""
    divergences: Divergences
    propensity: Propensity
    test: TwoSampleTest
    copying: Copying


class Diagnosis(Record):
    findings: list[Finding]
    columns: list[ColumnResult]
    giveaway: Giveaway | None
    pairs: list[Pair]
    regions: list[Region]
    subgroups: Subgroups | None
    ratios: list[Bar]
    """How the held-out ratios p_real / p_synthetic are spread."""
    repair: Repair
    analysis: Analysis | None


def scorecard(
    sample: Sample, everyone: Pooled, log_ratios: Floats, test: TwoSampleTest, copying: Copying, settings: Settings
) -> Scorecard:
    """`log_ratios` are those of everyone."""
    utility = score(everyone, log_ratios)
    return Scorecard(
        utility=utility,
        discrepancy=max(1 - utility.score, test.moment_divergence),
        divergences=divergences(everyone, log_ratios),
        propensity=propensity(sample, everyone, log_ratios, test.pmse_ratio, generator(settings.seed, "neighbours")),
        test=test,
        copying=copying,
    )


def diagnose(
    encoded: Encoded, sample: Sample, everyone: Pooled, log_ratios: Floats, card: Scorecard, settings: Settings
) -> tuple[Diagnosis, Floats]:
    """Also returns the repair weights."""
    is_found = card.utility.interval[1] < 1 or card.test.p_value <= BLAME_LEVEL
    divergence = card.discrepancy if is_found else 0.0
    found = findings(encoded, settings)
    columns = column_results(encoded, sample, divergence, settings)
    suspects = [c.name for c in sorted(columns, key=lambda c: -max(c.blame * divergence, c.divergence or 0)) if c.used]
    worst_pairs = pairs(sample, encoded.bins, suspects[:PAIR_COLUMNS])
    searched = dict.fromkeys(suspects[:REGION_COLUMNS] + [name for pair in worst_pairs[:2] for name in pair.columns])
    unrounded = {finding.column for finding in found if finding.fault == "unrounded"}
    repaired, weights = repair(sample, everyone, log_ratios, encoded.places)
    by, target = (name and encoded.compared(name, "") for name in (settings.by, settings.target))
    diagnosis = Diagnosis(
        findings=found,
        columns=columns,
        giveaway=giveaway(encoded, sample, columns, unrounded, divergence, settings),
        pairs=worst_pairs,
        regions=regions(sample, encoded.bins, list(searched), settings.seed),
        subgroups=subgroups(sample, log_ratios[encoded.places], by, encoded.bins[by]) if by else None,
        ratios=ratio_bars(everyone, log_ratios),
        repair=repaired,
        analysis=analysis(encoded, sample, weights, target, settings.seed) if target else None,
    )
    return diagnosis, weights
