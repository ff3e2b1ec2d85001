"""The rows that no selection may keep: those that break a rule, and those that expose someone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.rules.book import RuleBook
from dre.checks.rules.check import BREACHES
from dre.checks.rules.declared import Declared
from dre.checks.rules.shares import Share
from dre.features.comparison import Comparison
from dre.io.sources import Source
from dre.models.arrays import Flags
from dre.reports.report import Report
from dre.rule_of_five import MIN_COUNT
from dre.selection.runs import Run

CHANCE = 1e-3  # A rule counts as broken at this level. A wrong guess costs only the few rows that break it.
MAX_BREACH_SHARE = 0.9  # A rule that more of the release breaks is a fault of its cells, and dropping is no remedy.

Masks = dict[str, Flags]  # These have a flag for each row of each of the release's tables.


@dataclass(repr=False)
class Faults:
    breaking: Masks
    exposing: Masks
    n_exposed: int = 0  # At least so many different real rows are exposed.

    @classmethod
    def none_among(cls, n_rows: Mapping[str, int]) -> Faults:
        breaking, exposing = ({name: np.zeros(count, bool) for name, count in n_rows.items()} for _ in range(2))
        return cls(breaking, exposing)

    @property
    def either(self) -> Masks:
        return {name: each | self.exposing[name] for name, each in self.breaking.items()}

    def add(self, run: Run, sources: Mapping[str, Source], kept: Masks) -> None:
        """Note what a run has found in the `kept` rows of the `sources`. A broken rule is sought in all their rows."""
        for name, report in run.reports.items():
            self.exposing[name][np.flatnonzero(kept[name])[report.exposed_rows["synthetic_row"]]] = True
            self.n_exposed = max(self.n_exposed, report.exposed_rows["real_row"].nunique())
            comparison = run.comparisons[name]
            if (is_enforced := _enforced(comparison, report)).any():
                for batch in replace(sources[name], grouping=comparison.grouping).batches(comparison.settings):
                    cells = comparison.encoding.nesting.unpacked(batch)
                    self.breaking[name][batch.row_numbers] |= comparison.learned["rules"].breaks(
                        comparison, cells, is_enforced
                    )
        broken = {
            (each.fault, *each.columns)
            for each in run.report.structure
            if (each.synthetic_share or 0) <= MAX_BREACH_SHARE
        }
        rows, candidates = run.members[run.main]
        for habit in run.census.habits if run.census else ():
            if (habit.kind, *habit.columns) in broken:
                is_breaking = np.isin(candidates + run.sample.n_real, habit.breakers)
                self.breaking[run.main][np.flatnonzero(kept[run.main])[rows[is_breaking]]] = True


def _enforced(comparison: Comparison, report: Report) -> Flags:
    """Which of the book's rules to drop rows for.

    A rule that some real rows break too is left to the ratios, unless it fails the release. Dropping all its breaches
    would leave a kind of real row out.
    """
    book: RuleBook = comparison.learned["rules"]
    totals = [book.totals(comparison.counts[BREACHES, side]) for side in (0, 1)]
    is_severe = {rule.description: rule.severe for rule in report.rules}
    is_enforced = np.zeros(len(book), bool)
    for place, rule in enumerate(book):
        real, release = (Share.of(each[:, place], each[:, -1], each[3, place], 1) for each in totals)
        is_sure = rule.description in is_severe or (release.value > real.value and release.p_value_above(real) < CHANCE)
        is_wanted = isinstance(rule.rules, Declared) or is_severe.get(rule.description)
        if (is_wanted or (is_sure and real.n_units < MIN_COUNT)) and release.value <= MAX_BREACH_SHARE:
            is_enforced[rule.places] = True
    return is_enforced
