"""The five checks of a database, from those of its tables and from its whole units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from dre.checks.check import CheckStatus, Judgement
from dre.checks.disclosure import wording
from dre.checks.disclosure.check import UNMEASURABLE
from dre.checks.disclosure.histories import Histories
from dre.checks.fidelity.check import by_scores, too_low
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.ratios import Ratios
from dre.checks.fidelity.two_sample import TwoSampleTest
from dre.checks.registry import CHECKS
from dre.checks.structure import check as structure
from dre.checks.structure.blame import blame
from dre.checks.structure.steps import step_pictures
from dre.checks.verdict import CheckResult
from dre.linked.copies import has_real_rows, histories_across_tables
from dre.linked.faults import link_faults
from dre.linked.layout import Layout
from dre.reports.report import Report
from dre.units.wholes import Wholes

_WORST_FIRST: tuple[CheckStatus, ...] = ("fail", "inconclusive", "pass", "not run")
Trees = Mapping[str, tuple[Wholes, TwoSampleTest]]  # These are by the table that holds the units, the main one first.


def check_of(report: Report, name: str) -> CheckResult:
    return next(each for each in report.verdict.checks if each.name == name)


def _in_table(table: str, reasons: list[str]) -> list[str]:
    return [f"In {table}: {reason}" for reason in reasons]


@dataclass(frozen=True, repr=False)
class Judge:
    """`reports` has those of the tables that have models, the main one first."""

    layout: Layout
    reports: Mapping[str, Report]
    trees: Trees

    def judgements(self) -> dict[str, Judgement]:
        own = {"fidelity": self._fidelity, "structure": self._structure, "disclosure": self._disclosure}
        return {name: own[name]() if name in own else self._worst(name) for name in CHECKS}

    @cached_property
    def scores(self) -> dict[str, Utility]:
        """Of whole units, by their table. A table that has none is scored by its rows."""
        alone = {name: each.utility for name, each in self.reports.items() if self.layout.tables[name].root == name}
        return alone | {
            name: score(Ratios.of(each.census.sample, each.log_ratios)) for name, (each, _) in self.trees.items()
        }

    @property
    def worst_root(self) -> str:
        return min(self.scores, key=lambda name: self.scores[name].score)

    @cached_property
    def histories(self) -> dict[str, Histories]:
        censuses = {name: each.census for name, (each, _) in self.trees.items() if len(each.census.members) > 1}
        return {name: histories_across_tables(each, len(self.reports)) for name, each in censuses.items()}

    @property
    def _noun(self) -> str:
        return structure.unit_noun(self.layout.main)

    @property
    def _sizes(self) -> list[float]:
        """The real and the synthetic units of the main table that were judged whole."""
        if tree := self.trees.get(self.layout.main):
            return tree[0].census.sample.counted_by_side()
        return [self.layout.tables[self.layout.main].n_units[role] for role in ("real", "synthetic")]

    def _reasons(self, check: str, status: CheckStatus) -> list[str]:
        results = {name: check_of(report, check) for name, report in self.reports.items()}
        return [
            text for name, each in results.items() if each.status == status for text in _in_table(name, each.reasons)
        ]

    def _worst(self, check: str) -> Judgement:
        status = next(each for each in _WORST_FIRST if self._reasons(check, each))
        shared = {tuple(check_of(report, check).reasons) for report in self.reports.values()}
        is_same = len(shared) == 1 and status in ("pass", "not run")
        return Judgement(status, shared.pop() if is_same else self._reasons(check, status))

    def _fidelity(self) -> Judgement:
        """A small table's own score is seldom sure, so only that of the units that hold its rows can leave a doubt."""
        scores = {
            f"The score of whole units of {name}" if name in self.trees else f"The score of {name}": each
            for name, each in self.scores.items()
        }
        of_wholes = dict(item for item, name in zip(scores.items(), self.scores, strict=True) if name in self.trees)
        failures = too_low(of_wholes, self.layout.settings) + self._reasons("fidelity", "fail")
        return by_scores(scores, failures, self._sizes, self._noun, self.layout.settings)

    def _structure(self) -> Judgement:
        layout, found = self.layout, list(link_faults(self.layout))
        for name, (wholes, _) in self.trees.items():
            found += structure.faults(wholes, self.scores[name], structure.unit_noun(name))
        found += [each for report in self.reports.values() for each in report.structure]
        main, counted = layout.tables[layout.main], self.reports[layout.main].units
        rows = min((row_utility(each) for each in self.reports.values()), key=lambda each: each.interval[1])
        units = structure.Units(
            column=main.grouping and f"{main.name}.{main.grouping.column}",
            reason=main.grouping.reason if main.grouping else f"each row of {main.name} is a unit",
            real=counted.real if counted else main.n_rows["real"],
            synthetic=counted.synthetic if counted else main.n_rows["synthetic"],
            row_score=rows.score,
            row_utility=rows,
            are_whole=True,
            order=[f"{name}.{each.order}" for name, each in layout.tables.items() if each.order],
            blame=blame(self.trees[self.worst_root][0]) if self.worst_root in self.trees else [],
            pictures=step_pictures(each.census for each, _ in self.trees.values()) if found else [],
        )
        judged = structure.judgement(found, units, min(self._sizes), self._noun, layout.settings)
        doubts = self._reasons("structure", "inconclusive")
        return Judgement("inconclusive", doubts, judged.section) if doubts and judged.status == "pass" else judged

    def _disclosure(self) -> Judgement:
        copied = [wording.copied_histories(each.copied) for each in self.histories.values() if each.copied.flagged]
        if failures := copied + self._reasons("disclosure", "fail"):
            return Judgement("fail", failures)
        # A table of a few common labels has nothing of its own to copy, if a copy of whole units would show.
        is_telling = any(each.are_telling for each in self.histories.values())
        doubts = [
            each for each in self._reasons("disclosure", "inconclusive") if not (is_telling and UNMEASURABLE in each)
        ]
        if doubts := doubts + list(self._unsearched()):
            return Judgement("inconclusive", doubts)
        main = check_of(self.reports[self.layout.main], "disclosure")
        lookups = [
            f"{name} is taken for a lookup table that holds no people, so it may be a copy."
            for name, each in self.layout.tables.items()
            if each.lookup
        ]
        notes = _in_table(self.layout.main, main.reasons[1:]) if main.status == "pass" else []
        return Judgement("pass", ["Copying is not flagged in any table, or across them.", *lookups, *notes])

    def _unsearched(self) -> Iterator[str]:
        if count := len(self.layout.unmatched):
            yield (
                f"The release holds {count} more {'table' if count == 1 else 'tables'} than the real database, and "
                "nothing can be said about what is in them. Remove them."
            )
        members = {member.table: member for wholes, _ in self.trees.values() for member in wholes.census.members}
        for name, table in self.layout.tables.items():
            if name not in self.reports and not table.lookup and (name not in members or has_real_rows(members[name])):
                yield f"{name} is too small to search for copies, and may hold real rows. Look at it, or leave it out."


def row_utility(report: Report) -> Utility:
    return report.units.row_utility if report.units else report.utility
