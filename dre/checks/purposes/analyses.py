"""The user's regressions on the real table, the release and the holdout, and the terms that come out differently."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr, ndtri

from dre.checks.evidence import Evidence
from dre.checks.purposes.design import outcomes
from dre.checks.purposes.formula import MAX_TERMS, Formula
from dre.checks.purposes.model import Model
from dre.checks.purposes.plan import Plan
from dre.checks.purposes.regression import Regression, difference_scores
from dre.models.arrays import Flags, Floats
from dre.record import Z_95, Interval, Record
from dre.rule_of_five import MIN_COUNT, rounded

CHANCE = 0.004  # Fresh real data has any term differ beyond chance this often at most.
LOGISTIC_DEVIATION = np.pi / np.sqrt(3)  # This is the deviation of the latent outcome behind log-odds.
# A large effect may be off by the first share of itself. A small but sure one may be off by no more than the second.
LARGE_EFFECT_SHARE, SMALL_EFFECT_SHARE = 0.2, 0.5
SMALLEST_GAP_SHARE = 0.25  # However small the effect, this share of `max_effect_gap` never matters.


class Estimate(Record):
    coefficient: float
    interval: Interval
    """95%."""

    def __str__(self) -> str:
        return "{:.3g} ({:.3g} to {:.3g})".format(self.coefficient, *self.interval)


class Coefficient(Record):
    term: str
    real: Estimate
    synthetic: Estimate | None
    """Null if the release cannot estimate it."""
    holdout: Estimate | None
    differs: bool
    """Beyond chance, and by a margin that matters. This fails the release."""


class Errors(Record):
    """The mean gap between the release's coefficients and the real ones, in real standard errors."""

    plain: float
    weighted: float
    """With the report's weights."""
    by_chance: float


class Fit(Record):
    formula: str
    outcome: str | None = None
    """The level whose log-odds a logistic model gives; null for a linear model."""
    rows: tuple[int, int] = (0, 0)
    """Real and synthetic rows in the regression, to two digits."""
    coefficients: list[Coefficient] = []
    left_out: list[str] = []
    """Terms that other terms determine, or that rest on fewer than five real rows."""
    reason: str | None = None
    """Why some or all of the formula was not judged."""
    errors: Errors | None = None


@dataclass(frozen=True, repr=False)
class Result:
    fit: Fit
    failures: list[str]


def models_of(formula: Formula, evidence: Evidence) -> Iterator[tuple[str | None, Model | None]]:
    """One for each outcome of the formula."""
    variables, sample = evidence.comparison.learned["purposes"].variables, evidence.sample
    for level, outcome in outcomes(variables[formula.outcome], sample.n_real):
        yield level, Model.of(formula, variables, outcome, level is not None, sample)


def holdout_for(formula: Formula, evidence: Evidence) -> Evidence | None:
    """The holdout, if there is one and it has the formula's columns."""
    holdout = evidence.holdout
    return holdout if holdout and not holdout.comparison.learned["purposes"].absent(formula) else None


def results(evidence: Evidence) -> Iterator[Result]:
    plan: Plan = evidence.comparison.learned["purposes"]
    for formula in plan.formulas:
        if absent := plan.absent(formula):
            reason = f"The release lacks {absent[0]}, which “{formula.text}” needs."
            yield Result(Fit(formula=formula.text, reason=reason), [reason])
            continue
        holdout = holdout_for(formula, evidence)
        in_holdout = models_of(formula, holdout) if holdout else iter(())
        n_outcomes = len(outcomes(plan.variables[formula.outcome], evidence.sample.n_real))
        for level, model in models_of(formula, evidence) if n_outcomes else [(None, None)]:
            fit, beside = Fit(formula=formula.text, outcome=level), next(in_holdout, (None, None))[1]
            if model is None:
                reason = f"“{formula.text}” needs a term and an outcome that vary in enough real rows."
                yield Result(fit.model_copy(update={"reason": reason}), [])
            else:
                chance = CHANCE / (len(plan.formulas) * n_outcomes * len(model.names))
                yield _compared(fit, model, beside, chance, evidence)


def _compared(fit: Fit, model: Model, holdout: Model | None, chance: float, evidence: Evidence) -> Result:
    real, real_estimates = _estimates(model, model.real, None)
    in_holdout = {}
    if holdout and holdout.has_other and holdout.names == model.names:
        in_holdout = dict(zip(holdout.names, _estimates(holdout, holdout.other, real)[1], strict=True))
    # A term that the release cannot estimate differs if fresh rows would hardly have left it so bare.
    n_real, n_other = map(len, evidence.sample.unit_sizes)
    in_real, in_other = model.units_off_mode(model.real), model.units_off_mode(model.other) * model.has_other
    differs = (in_other < MIN_COUNT) & (bdtr(in_other, in_other + in_real, n_other / (n_real + n_other)) < chance)
    estimates: list[Estimate | None] = [None] * len(model.names)
    errors = None
    if model.has_other:
        other, estimates = _estimates(model, model.other, real)
        scores = difference_scores(model.real, model.other, model.pooled().fit(real))[1:]
        is_sure = np.array([each is not None and each.interval[0] * each.interval[1] > 0 for each in real_estimates])
        largest = evidence.settings.max_effect_gap * (LOGISTIC_DEVIATION if model.real.is_binary else 1)
        matters = np.abs(other - real)[1:] > _margins(np.abs(real[1:]), is_sure, largest)
        differs |= (in_other >= MIN_COUNT) & matters & (np.abs(scores) > -ndtri(chance / 2))
        errors = _errors(model, real, other, (in_other >= MIN_COUNT) & (in_real >= MIN_COUNT), evidence)
    coefficients = [
        Coefficient(term=name, real=own, synthetic=found, holdout=in_holdout.get(name), differs=is_different)
        for name, own, found, is_different in zip(model.names, real_estimates, estimates, differs.tolist(), strict=True)
        if own
    ]
    where = f"In “{fit.formula}”" + (f", for “{fit.outcome}”" if fit.outcome else "")
    failures = [
        f"{where}, the coefficient of {each.term} is {each.real} in the real table and "
        + (f"{each.synthetic} in the release." if each.synthetic else "cannot be estimated from the release.")
        for each in coefficients
        if each.differs
    ]
    reason = None
    if model.is_cut_short:
        reason = (
            f"“{fit.formula}” has more than {MAX_TERMS} coefficients, and only those were fitted. Name fewer columns."
        )
    elif not model.has_other:
        reason = f"“{fit.formula}” cannot be fitted to the release, whose outcome varies in too few complete rows."
    rows = tuple(int(rounded(len(side.outcome), 2)) for side in (model.real, model.other))
    update = {
        "rows": rows,
        "coefficients": coefficients,
        "left_out": model.left_out,
        "reason": reason,
        "errors": errors,
    }
    return Result(fit.model_copy(update=update), failures)


def with_weights(model: Model, evidence: Evidence) -> Regression:
    """The release's regression under the report's weights."""
    return replace(model.other, weights=model.other.weights * evidence.repair[1][model.rows[evidence.sample.n_real :]])


def _errors(model: Model, real: Floats, other: Floats, is_known: Flags, evidence: Evidence) -> Errors | None:
    if not is_known.any():
        return None
    deviations = (np.ptp(model.real.intervals(real), axis=0) / (2 * Z_95)).clip(1e-9)
    gaps = (np.abs(each - real) / deviations for each in (other, with_weights(model, evidence).fit(other)))
    plain, weighted = (rounded(float(each[1:][is_known].mean())) for each in gaps)
    by_chance = np.sqrt(2 / np.pi * (1 + len(model.real.outcome) / len(model.other.outcome)))
    return Errors(plain=plain, weighted=weighted, by_chance=rounded(by_chance, 2))


def _margins(effects: Floats, is_sure: np.ndarray, largest: float) -> Floats:
    """How far each coefficient may be off. An effect is that of a level, or of one deviation of a number."""
    for_small = np.clip(SMALL_EFFECT_SHARE * effects, SMALLEST_GAP_SHARE * largest, largest)
    return np.maximum(np.where(is_sure, for_small, largest), LARGE_EFFECT_SHARE * effects)


def _estimates(model: Model, side: Regression, start: Floats | None) -> tuple[Floats, list[Estimate | None]]:
    """The coefficients as they were fitted, and each term's estimate in the columns' own units."""
    coefficients = side.fit(start)
    natural = np.vstack([coefficients, side.intervals(coefficients)])[:, 1:] * model.to_natural
    estimates = [
        Estimate(coefficient=rounded(middle, 5), interval=(rounded(low, 5), rounded(high, 5)))
        if n_rows >= MIN_COUNT
        else None
        for (middle, low, high), n_rows in zip(natural.T, model.units_off_mode(side), strict=True)
    ]
    return coefficients, estimates
