"""The measures of one table as a whole. The release and the holdout each get them, so that they can be compared."""

from dre.checks.disclosure.copying import Copying
from dre.checks.fidelity.divergences import Divergences, Utility
from dre.checks.fidelity.propensity import Propensity
from dre.checks.fidelity.two_sample import TwoSampleTest
from dre.record import Record


class Scorecard(Record):
    utility: Utility
    discrepancy: float
    """What `dre compare` ranks by: the Jensen-Shannon divergence, or test.moment_divergence if that is larger."""
    divergences: Divergences
    propensity: Propensity
    test: TwoSampleTest
    copying: Copying
