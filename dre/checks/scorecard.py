"""The measures of one table as a whole. The release and the holdout each get them, so that they can be compared."""

from typing import Any

from dre.checks.disclosure.copying import Copying
from dre.checks.fidelity.divergences import Divergences, Utility, divergences, score
from dre.checks.fidelity.propensity import Propensity, propensity
from dre.checks.fidelity.ratios import Ratios
from dre.checks.fidelity.two_sample import TwoSampleTest
from dre.models.arrays import generator
from dre.models.samples import Pooled
from dre.record import Record


class Scorecard(Record):
    utility: Utility
    discrepancy: float
    """What `dre compare` ranks by: the Jensen-Shannon divergence, or test.moment_divergence if that is larger."""
    divergences: Divergences
    propensity: Propensity
    test: TwoSampleTest
    copying: Copying


def measures(sample: Pooled, ratios: Ratios, test: TwoSampleTest, seed: int) -> dict[str, Any]:
    """All keys of a scorecard but `copying`, for single rows or for whole units."""
    utility = score(ratios)
    return {
        "utility": utility,
        "discrepancy": max(1 - utility.score, test.moment_divergence),
        "divergences": divergences(ratios),
        "propensity": propensity(sample, ratios, test.pmse_ratio, generator(seed, "neighbours")),
        "test": test,
    }
