"""The order of a repair: judge the release, drop its faulty rows, select among the rest, and judge again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.verdict import WORST_FIRST
from dre.errors import InputError
from dre.executor import Executor
from dre.io.databases import Database, Input
from dre.io.sources import Source
from dre.io.subsets import Subset
from dre.limits import MIN_ROWS
from dre.reports.points import main_findings, status_of
from dre.reports.ranking import are_tied
from dre.reports.report import Report
from dre.reports.schema import Selection, Trial
from dre.rule_of_five import is_safe, percent, rounded
from dre.selection import judging
from dre.selection.choosing import Chooser
from dre.selection.faults import Faults, Masks
from dre.selection.runs import Run
from dre.settings import Settings

MAX_ATTEMPTS = 5  # A selection that still shows faulty rows is drawn again without them, up to so many times.
HALVINGS, BISECTIONS = 4, 2
MAX_UNMENDED = 5


@dataclass(frozen=True, repr=False)
class Tried:
    kept: Masks
    report: Report
    is_selected: bool  # If not, rows were only dropped for their faults, or at random.

    @property
    def n_rows(self) -> int:
        return self.report.provenance.synthetic.rows

    @property
    def passes(self) -> bool:
        return self.report.verdict.status == "pass"


class Search:
    def __init__(self, executor: Executor, inputs: Mapping[str, Input], settings: Settings) -> None:
        self.executor, self.inputs, self.settings = executor, inputs, settings
        self.original = Run.of(executor, inputs, settings)
        if self.original.comparison.n_replicates > 1:
            raise InputError("The release comes in several copies. Repair one at a time, or join them into one table.")
        self.faults = Faults.none_among(self.original.n_rows)
        self.faults.add(self.original, self.original.sources, self._everything())
        self.chooser = Chooser(self.original, self.faults, "holdout" in inputs)

    def result(self, n_rows: int | None) -> tuple[Masks, Report]:
        """The rows to keep and their report: so many, or else as many as pass."""
        if n_rows is None:
            trials = self._descent()
        else:
            self._check_enough(n_rows)
            self.chooser.usual_share = min(n_rows / self.chooser.n_eligible(), 0.9)
            trials = [self._tried(n_rows)]
            if self._starts_to_leak(trials[0]):
                trials = [self._tried(n_rows, by_ratios=False)]
        if not (safe := [each for each in trials if not self._starts_to_leak(each)]):
            raise InputError(
                "Each selection that was tried exposes people, although the whole release does not. Keep it whole."
            )
        best = _best(safe)
        origin = best.report.provenance.synthetic.model_copy(update={"sha256": None})
        report = best.report.model_copy(update={"selection": self._summary(best, trials)})
        return best.kept, report.with_provenance(synthetic=origin, timings=self.executor.timings())

    def _descent(self) -> list[Tried]:
        """Halve the rows until they pass, and then look between that size and the one before."""
        if self.original.report.verdict.status == "pass" and not any(map(np.any, self.faults.either.values())):
            trials = [self._judged(self.original, self._everything(), is_selected=False)]
        else:
            trials = [self._tried(None)]
        least = max(self.settings.min_rows, MIN_ROWS) * float(self.chooser.sizes.mean())
        while len(trials) <= HALVINGS and _may_improve(trials[-1]) and trials[-1].n_rows > 1.2 * least:
            trials.append(self._tried(int(np.ceil(max(trials[-1].n_rows / 2, 1.05 * least)))))
        if trials[1:] and trials[-1].passes:
            passing, failing = trials[-1].n_rows, trials[-2].n_rows
            for _ in range(BISECTIONS):
                trials.append(self._tried(middle := min((passing + failing) // 2, self.chooser.n_eligible())))
                passing, failing = (middle, failing) if trials[-1].passes else (passing, middle)
        return trials

    def _tried(self, n_rows: int | None, by_ratios: bool = True) -> Tried:
        """Without a number, every row that has no fault is kept."""
        for _ in range(MAX_ATTEMPTS):
            n_eligible = self._check_enough(n_rows)
            kept = self.chooser.choose(n_rows or n_eligible, by_ratios)
            run = self.original if all(map(np.all, kept.values())) else self._run(self.inputs, kept)
            if any(status_of(run.report, check) == "fail" for check in ("disclosure", "rules", "structure")) or len(
                run.report.exposed_rows
            ):
                self.faults.add(run, self.original.sources, kept)
            if not any((each & kept[name]).any() for name, each in self.faults.either.items()):
                break
        return self._judged(run, kept, is_selected=by_ratios and (n_rows or n_eligible) < n_eligible)

    def _everything(self) -> Masks:
        return {name: np.ones(count, bool) for name, count in self.original.n_rows.items()}

    def _judged(self, run: Run, kept: Masks, is_selected: bool) -> Tried:
        report = run.report
        if holdout := self.inputs.get("holdout"):
            report = judging.on_holdout(report, self._run({"real": holdout}, kept).report)
        elif is_selected:
            report = judging.on_reserved_rows(run, self.original.real_rows[self.chooser.is_used])
        return Tried(kept, judging.with_hidden_copies(report, self._copies_left()), is_selected)

    def _copies_left(self) -> float:
        """Of the rows that are left, the copies that the search could not single out, or did not reach."""
        left, of_units = [0.0], self.chooser.lost_to(self.faults.exposing)[0]
        for name, report in self.original.reports.items():
            if (
                report.copying.flagged
                and report.copying.interval
                and (dropped := max(float(self.faults.exposing[name].mean()), of_units)) < 1
            ):
                left.append(
                    max(report.copying.unlisted_share or 0, report.copying.interval[0] - dropped) / (1 - dropped)
                )
        return max(left)

    def _run(self, others: Mapping[str, Input], kept: Masks) -> Run:
        whole, tables = self.inputs["synthetic"], dict[str, Source]()
        tables |= {name: Subset.of(source, kept[name]) for name, source in self.original.sources.items()}
        release = replace(whole, tables=tables) if isinstance(whole, Database) else tables[self.original.main]
        return Run.of(self.executor, {**others, "synthetic": release}, self.settings)

    def _starts_to_leak(self, tried: Tried) -> bool:
        return status_of(tried.report, "disclosure") == "fail" != status_of(self.original.report, "disclosure")

    def _check_enough(self, n_rows: int | None) -> int:
        """The number of eligible rows, if that is enough."""
        original, n_eligible = self.original, self.chooser.n_eligible()
        n_given, smallest = original.n_rows[original.main], int(np.ceil(MIN_ROWS * self.chooser.sizes.mean()))
        if n_rows is not None and n_rows < smallest:
            raise InputError(f"{n_rows:,} rows are too few to judge. Keep at least {smallest:,}.")
        if n_eligible >= (n_rows or smallest):
            return n_eligible
        if n_rows and n_rows > n_given:
            raise InputError(
                f"The release has {n_given:,} rows, and repair repeats none. Ask for fewer than {n_rows:,}."
            )
        if original.census and self.chooser.sizes.sum() < min(n_given, n_rows or 0):
            raise InputError(
                f"Whole units are selected among the {self.chooser.sizes.sum():,.0f} rows that the models learn from. "
                "Raise --training-rows, or ask for fewer rows."
            )
        shares = zip(self._shares(), ("breaking a rule", "exposing someone"), strict=True)
        causes = [f"{percent(share)} of its rows for {what}" for share, what in shares if share]
        left = f"about {rounded(n_eligible, 2):,.0f}" if n_eligible >= smallest else "hardly any"
        remedy = (
            "Ask for fewer rows, or draw a larger release." if n_eligible >= smallest else "Selection cannot mend that."
        )
        first = "".join(
            f" {each.finding} {each.advice}" for each in main_findings(original.report, n_eligible < smallest)
        )
        cause = " and ".join(causes) or "some rows for exposing someone"
        raise InputError(f"The release loses {cause}, which leaves {left}. {remedy}{first}")

    def _shares(self) -> tuple[float, float | None]:
        """Of the rows that go for a rule, and for exposing someone. The latter is None for one to four real people."""
        (breaking, _), (exposing, count) = map(self.chooser.lost_to, (self.faults.breaking, self.faults.exposing))
        return rounded(breaking, 2), rounded(exposing, 2) if is_safe(
            min(count, self.faults.n_exposed), np.inf
        ) else None

    def _summary(self, best: Tried, trials: Sequence[Tried]) -> Selection:
        findings = main_findings(best.report, MAX_UNMENDED) if best.report.verdict.status == "fail" else []
        breaking_share, exposing_share = self._shares()
        n_sampled, n_given = int(self.chooser.sizes.sum()), self.original.n_rows[self.original.main]
        is_cut_short = self.original.census is not None and best.n_rows <= n_sampled < n_given
        return Selection(
            original=_trial(self.original.report),
            trials=[_trial(each.report) for each in sorted(trials, key=lambda each: -each.n_rows)],
            breaking_share=breaking_share,
            exposing_share=exposing_share,
            judged_on="holdout"
            if "holdout" in self.inputs
            else "reserved rows"
            if best.is_selected
            else "all real rows",
            considered_rows=n_sampled if is_cut_short else None,
            unmended=[each.finding for each in findings],
        )


def _trial(report: Report) -> Trial:
    return Trial(rows=report.provenance.synthetic.rows, status=report.verdict.status, utility=report.utility)


def _may_improve(tried: Tried) -> bool:
    """Whether keeping fewer rows might help. It does not if only a leak or another doubt stands in the way."""
    has_low_score = tried.report.utility.interval[0] <= tried.report.provenance.settings["min_score"]
    return not tried.passes and (
        has_low_score or any(status_of(tried.report, each) == "fail" for each in ("structure", "purposes"))
    )


def _best(trials: Sequence[Tried]) -> Tried:
    """Among those with the best verdict, the largest that passes or that scores as well as any."""
    status = max((each.report.verdict.status for each in trials), key=WORST_FIRST.index)
    alike = [each for each in trials if each.report.verdict.status == status]
    top = max((each.report.utility for each in alike), key=lambda each: each.score)
    return max(
        (each for each in alike if each.passes or are_tied(each.report.utility, top)), key=lambda each: each.n_rows
    )
