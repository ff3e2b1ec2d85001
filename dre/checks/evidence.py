"""All that is known about a table once its rows are scored. Every check works from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dre.checks.disclosure.copying import Copied, copied
from dre.checks.disclosure.histories import HISTORIES
from dre.checks.disclosure.joining import Tallies
from dre.checks.disclosure.plan import Searched
from dre.checks.disclosure.verbatim import RowCounts
from dre.checks.fidelity.attribution import Part, attribute
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.ratios import Ratios
from dre.checks.fidelity.two_sample import TwoSampleTest, either
from dre.checks.fidelity.weighting import Repair, repair
from dre.checks.scorecard import Scorecard, measures
from dre.checks.summary import Summary
from dre.columns.kinds import is_unnamed
from dre.columns.pairing import Column
from dre.features.comparison import Comparison
from dre.features.descriptions import Descriptions
from dre.features.echoes import Suspect
from dre.models.arrays import Floats, generator, one_a_unit
from dre.models.clusters import lumpy_features
from dre.models.samples import Sample
from dre.settings import ROWS, Settings
from dre.units.wholes import Wholes

RATIOS = "ratios"  # A summary keeps the `ratio_sums` of the rows outside the sample under this name.
ECHOES = "echoes"  # It keeps the real rows that hold a text of the release under this one.


def claim_name(column: str) -> str:
    """The name under which a summary counts the values that a column's profile makes claims about."""
    return f"claim {column}"


@dataclass(frozen=True, repr=False)
class Evidence:
    """One table against the real one.

    Attributes
    ----------
    log_ratios : The held-out log(p_real / p_synthetic) of each sampled row.
    summary : What was counted over all rows of both tables.
    searched, tallies : The disclosure check's search of the samples, and its join of all rows.
    replicate_scores : Each copy's own score, for a release that comes in several copies.
    holdout : The holdout against the real table, if there is one.
    wholes, unit_test : The models and the test of whole units, where those are judged.
    attributed : The columns' parts in the divergence, if those were worked out while the models trained.
    """

    comparison: Comparison
    log_ratios: Floats
    summary: Summary
    test: TwoSampleTest
    searched: Searched
    tallies: Tallies
    replicate_scores: Sequence[Utility] = ()
    holdout: Evidence | None = None
    wholes: Wholes | None = None
    unit_test: TwoSampleTest | None = None
    attributed: Mapping[str, Part] | None = None

    @property
    def sample(self) -> Sample:
        return self.comparison.sample

    @property
    def settings(self) -> Settings:
        return self.comparison.settings

    @cached_property
    def n_units(self) -> tuple[int, int]:
        """The units of each whole table. Clusters are known only in the samples, and are scaled up from there."""
        counted = RowCounts.of(self.tallies[HISTORIES]).sizes if HISTORIES in self.tallies else (0, 0)
        real, other = (
            round(count if count and not self.comparison.clusters else n_rows * len(sizes) / sizes.sum())
            for count, n_rows, sizes in zip(counted, self.comparison.n_rows, self.sample.unit_sizes, strict=True)
        )
        return real, other

    @property
    def n_real_units(self) -> int:
        return self.n_units[0]

    @cached_property
    def clustering_columns(self) -> list[str]:
        """The columns in which rows still cluster as people's do, once any key or recovered cluster is allowed for."""
        comparison, rng = self.comparison, generator(self.settings.seed, "clusters")
        if self.settings.unit == ROWS or comparison.has_wholes or comparison.n_tables > 1:
            return []
        sides = [side[one_a_unit(self.sample.units[side], rng)] for side in self.sample.sides]
        features = lumpy_features(self.sample.rows, sides, rng)
        return list(dict.fromkeys(comparison.encoding.sources[each][0] for each in features))

    @cached_property
    def descriptions(self) -> Descriptions:
        """The columns' bins and counts, with only the claims that hold for all rows."""
        sampled = self.comparison.descriptions or Descriptions()
        return sampled.confirmed(lambda name, side: self.summary.counts[claim_name(name), side], self._cleared)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The comparison's columns. One that only the release has goes by its position if its name is not safe."""
        return tuple(
            column
            if column.role != "extra" or is_unnamed(column.name) or Suspect(None, column.name) in self._cleared
            else replace(column, name=f"(column {self.comparison.other_names.index(column.name) + 1} of the release)")
            for column in self.comparison.columns
        )

    @cached_property
    def _cleared(self) -> set[Suspect]:
        """The labels and names that only the release has, and that give no real value away."""
        echoes = self.comparison.descriptions and self.comparison.descriptions.echoes
        return echoes.cleared(self.summary.counts[ECHOES, 0]) if echoes else set()

    def parts(self) -> dict[str, Part]:
        if self.attributed is None:
            return attribute(self.sample, self.comparison.encoding.sources, self.settings.seed)
        return dict(self.attributed)

    @cached_property
    def ratios(self) -> Ratios:
        unsampled = [[sums for key, sums in self.summary.counts.items() if key == (RATIOS, side)] for side in (0, 1)]
        return Ratios.of(self.sample, self.log_ratios, unsampled)

    @cached_property
    def repair(self) -> tuple[Repair, Floats]:
        """The weighting that mends the release best, and the weights that it gives the sampled synthetic rows."""
        return repair(self.sample, self.log_ratios, self.ratios)

    @cached_property
    def copied(self) -> Copied:
        shown_names = {own.name: shown.name for own, shown in zip(self.comparison.columns, self.columns, strict=True)}
        return copied(self.searched, self.summary.matches, self.tallies, self.comparison, shown_names)

    @cached_property
    def row_utility(self) -> Utility:
        return score(self.ratios)

    @cached_property
    def scorecard(self) -> Scorecard:
        """It is of whole units, where those are judged."""
        sample, ratios = self.sample, self.ratios
        if self.wholes:
            sample, ratios = self.wholes.census.sample, Ratios.of(self.wholes.census.sample, self.wholes.log_ratios)
        test = either([each for each in (self.test, self.unit_test) if each])
        return Scorecard(**measures(sample, ratios, test, self.settings.seed), copying=self.copied.copying)
