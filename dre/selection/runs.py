"""One evaluation with the parts that selection needs, whether it is of single rows, of people or of linked tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dre import stages
from dre.executor import Executor
from dre.features.comparison import Comparison
from dre.io.databases import Database, Input
from dre.io.sources import Source
from dre.linked.layout import Layout
from dre.linked_pipeline import run_linked
from dre.models.arrays import Floats, Ints
from dre.models.portfolio import Aggregate
from dre.models.samples import Sample
from dre.pipeline import TRAINING_THREADS, fit, run_pipeline
from dre.reports.report import Report
from dre.settings import Settings
from dre.units.census import Census
from dre.units.views import views_of

ALONE = ""  # This is the name of a table that has no links.


@dataclass(frozen=True, repr=False)
class Run:
    """A candidate is what selection keeps or drops whole: a unit if those are judged, and otherwise a row.

    Attributes
    ----------
    sources, comparisons, reports : The release's tables by name. The last two lack those that have no models.
    log_ratios : The held-out log(p_real / p_synthetic) of each row of `sample`.
    """

    executor: Executor
    report: Report
    sources: Mapping[str, Source]
    comparisons: Mapping[str, Comparison]
    reports: Mapping[str, Report]
    census: Census | None
    log_ratios: Floats
    layout: Layout | None

    @classmethod
    def of(cls, run: Executor, inputs: Mapping[str, Input], settings: Settings) -> Run:
        if databases := {role: each for role, each in inputs.items() if isinstance(each, Database)}:
            linked = run_linked(run, databases, settings)
            layout, report, outcomes, reports = (
                linked.layout,
                linked.report,
                linked.outcomes,
                linked.report.table_reports,
            )
            sources = {name: own["synthetic"] for name, own in linked.sources.items()}
            main, units = layout.main, linked.units.get(layout.main)
        else:
            tables = {role: each for role, each in inputs.items() if isinstance(each, Source)}
            outcome = run_pipeline(run, tables, settings)
            layout, report, outcomes, reports = None, outcome.report, {ALONE: outcome}, {ALONE: outcome.report}
            sources, main, units = {ALONE: tables["synthetic"]}, ALONE, outcome.units.get("synthetic")
        comparisons = {name: run.fetch(each.fitted["synthetic"][0]) for name, each in outcomes.items()}
        wholes = units and run.fetch(units[0])
        log_ratios = (
            wholes.log_ratios if wholes else run.fetch(outcomes[main].fitted["synthetic"][1]).held_out_log_ratios
        )
        return cls(run, report, sources, comparisons, reports, wholes.census if wholes else None, log_ratios, layout)

    @property
    def main(self) -> str:
        return self.layout.main if self.layout else ALONE

    @property
    def comparison(self) -> Comparison:
        return self.comparisons[self.main]

    @property
    def sample(self) -> Sample:
        """A row for each sampled candidate, after those of the real table."""
        return self.census.sample if self.census else self.comparison.sample

    @property
    def n_rows(self) -> dict[str, int]:
        """Those of each of the release's tables."""
        if self.layout:
            return {name: each.n_rows["synthetic"] for name, each in self.layout.tables.items()}
        return {ALONE: self.comparison.n_rows[1]}

    @cached_property
    def real_rows(self) -> Ints:
        """For each real row of `sample`, a row number in the main table that is the same in every run."""
        if not self.census:
            return self.comparison.row_numbers[0]
        member, first = self.census.members[0], np.full(self.sample.n_real, np.iinfo(int).max)
        np.minimum.at(first, member.units[: member.n_real], member.row_numbers[: member.n_real])
        return first

    @cached_property
    def members(self) -> dict[str, tuple[Ints, Ints]]:
        """By table, the rows that belong to the sampled candidates, and the candidate of each. Both count from 0."""
        if not self.census:
            return {self.main: (rows := self.comparison.row_numbers[1], np.arange(len(rows)))}
        return {
            each.table: (each.row_numbers[each.n_real :], each.units[each.n_real :] - self.sample.n_real)
            for each in self.census.members
        }

    def refit(self, sample: Sample) -> tuple[Floats, Aggregate | None]:
        """The held-out log-ratios of `sample` under other weights or folds, and for single rows the model.

        Kernels take a quarter of the time and add next to nothing here, so they are used only if nothing else is.
        """
        run, settings = self.executor, self.comparison.settings
        quicker = settings.model_copy(
            update={"models": tuple([each for each in settings.models if each != "kernels"]) or settings.models}
        )
        with run.side_by_side(TRAINING_THREADS):
            if self.census:
                census = replace(self.census, sample=sample)
                fitted = run(
                    stages.aggregate_units, census, [run(stages.train_view, census, v) for v in views_of(census)]
                )
            else:
                fitted = fit(run, replace(self.comparison, sample=sample), quicker)
        found = run.fetch(fitted)
        return (found.log_ratios, None) if self.census else (found.held_out_log_ratios, found)
