"""The verdict on a selection. The real rows that it learned from would flatter it, and so would its dropped copies."""

from dataclasses import replace

import numpy as np

from dre.checks.check import Judgement
from dre.checks.fidelity.check import by_scores, too_low
from dre.checks.fidelity.divergences import Utility
from dre.checks.fidelity.ratios import Ratios
from dre.checks.scorecard import measures
from dre.checks.verdict import UNSCORED, WORST_FIRST, verdict
from dre.linked.judging import check_of
from dre.models.arrays import Ints
from dre.models.portfolio import combined_scores
from dre.reports.report import Report
from dre.rule_of_five import percent
from dre.selection.runs import Run

_MEASURES = ("utility", "discrepancy", "divergences", "propensity")


def on_reserved_rows(run: Run, used_rows: Ints) -> Report:
    """Two sets of models are aggregated and scored on the reserved rows.

    Those of all real rows know more. Those of the reserved rows alone can see the noise that selection has fitted.
    """
    sample, settings = run.sample, run.comparison.settings
    is_fresh = np.append(~np.isin(run.real_rows, used_rows), np.ones(len(sample) - sample.n_real, bool))
    weighted, fresh = replace(sample, survey_weights=sample.survey_weights * is_fresh), sample.among(is_fresh)
    log_ratios = combined_scores(weighted, np.column_stack([run.log_ratios, run.refit(weighted)[0]]), settings.seed)
    card = measures(fresh, Ratios.of(fresh, log_ratios[is_fresh]), run.report.test, settings.seed)
    # The reserved rows are few, and the synthesizer saw them. Near the mark, a holdout can find twice what they do.
    found, (low, high) = card["utility"].score, card["utility"].interval
    card["utility"] = Utility(score=found, interval=(max(0, low - min(1 - found, 1 - settings.min_score)), high))
    scores = {"The score on real rows that the selection did not learn from": card["utility"]}
    noun = "units" if run.census else sample.noun
    judgement = by_scores(scores, too_low(scores, settings), sample.counted_by_side(), noun, settings)
    return _with_worse(run.report.model_copy(update={key: card[key] for key in _MEASURES}), "fidelity", judgement)


def on_holdout(report: Report, against_holdout: Report) -> Report:
    check = check_of(against_holdout, "fidelity")
    reasons = [f"Against the holdout: {each}" for each in check.reasons]
    judgement = Judgement(check.status, reasons, shortfall=against_holdout.verdict.shortfall)
    return _with_worse(
        report.model_copy(update={key: getattr(against_holdout, key) for key in _MEASURES}), "fidelity", judgement
    )


def with_hidden_copies(report: Report, share_left: float) -> Report:
    """Dropping the near copies that stand out leaves those that do not, and hides them from a new search."""
    if share_left <= (allowed := report.provenance.settings["max_copy_share"]):
        return report
    reason = (
        f"About {percent(min(share_left, 1))} of the rows are still near copies, which cannot be singled out. "
        "Stop the synthesizer memorising."
    )
    return _with_worse(
        report, "disclosure", Judgement("fail" if share_left > 2 * allowed else "inconclusive", [reason])
    )


def _with_worse(report: Report, check: str, new: Judgement) -> Report:
    """The worse of two judgements stands, so whatever all real rows show to be wrong still counts."""
    judgements = {each.name: Judgement(each.status, each.reasons) for each in report.verdict.checks}
    old = replace(judgements[check], shortfall=report.verdict.shortfall)
    if old.status == new.status == "fail":
        new = replace(new, reasons=[*new.reasons, *(each for each in old.reasons if "The score" not in each)])
    judgements[check] = min(new, old, key=lambda each: WORST_FIRST.index(each.status))
    found = verdict(judgements, report.provenance.settings["require"], [])
    reasons = found.reasons + [each for each in report.verdict.reasons if each.startswith(UNSCORED)]
    return report.model_copy(update={"verdict": found.model_copy(update={"reasons": reasons})})
