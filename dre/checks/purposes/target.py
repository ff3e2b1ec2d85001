"""The target's figures beyond its coefficients: how far the intervals overlap, and how well it is predicted."""

import numpy as np

from dre.checks.evidence import Evidence
from dre.checks.purposes.analyses import holdout_for, models_of, with_weights
from dre.checks.purposes.design import MIN_KNOWN, outcomes
from dre.checks.purposes.formula import Formula
from dre.checks.purposes.model import varies
from dre.checks.purposes.plan import Plan
from dre.checks.purposes.regression import interval_overlap
from dre.models.arrays import Flags, Floats, generator
from dre.record import Record

PREDICTION_ROWS = 50_000


class Overlap(Record):
    term: str
    plain: float
    weighted: float


class Prediction(Record):
    """Measured on real rows that no model here trained on."""

    metric: str
    trained_on_real: float
    trained_on_synthetic: float
    trained_on_weighted: float
    on_holdout: bool = False
    """If not, the synthesizer may have seen those rows, and a release that leaks them looks better than it is."""


class Analysis(Record):
    target: str
    outcome: str | None = None
    """The level that the logistic model predicts; null for a linear model."""
    overlap: float | None = None
    """Mean overlap of the 95% intervals (Karr et al. 2006): 1 is the same interval, below 0 they are apart."""
    overlap_weighted: float | None = None
    terms: list[Overlap] = []
    prediction: Prediction | None = None
    reason: str | None = None
    """Why the figures are null."""


def analysis(evidence: Evidence) -> Analysis:
    plan: Plan = evidence.comparison.learned["purposes"]
    formula, sample = plan.formulas[-1], evidence.sample
    level, model = (None, None) if plan.absent(formula) else next(models_of(formula, evidence), (None, None))
    repair_weights = np.concatenate([np.ones(sample.n_real), evidence.repair[1]])
    if not (model and model.has_other and (prediction := _prediction(evidence, formula, repair_weights))):
        reason = (
            "It needs every column in both tables, another column, and a target that varies in enough rows of both."
        )
        return Analysis(target=formula.outcome.name, reason=reason)
    weighted = with_weights(model, evidence)
    start = model.real.fit()
    reference, *releases = (each.intervals(each.fit(start)) for each in (model.real, model.other, weighted))
    overlaps = np.array([interval_overlap(reference, release)[1:] for release in releases])
    overlaps[:, model.units_off_mode(model.other) == 0] = 0
    return Analysis(
        target=formula.outcome.name,
        outcome=level,
        overlap=overlaps[0].mean(),
        overlap_weighted=overlaps[1].mean(),
        terms=[
            Overlap(term=name, plain=a, weighted=b) for name, a, b in zip(model.names, *overlaps.round(3), strict=True)
        ],
        prediction=prediction,
    )


def _examples(evidence: Evidence, formula: Formula) -> tuple[Floats, Floats, Flags]:
    """The predictors and the outcome of the pooled rows, and which of them may be used."""
    variables, sample = evidence.comparison.learned["purposes"].variables, evidence.sample
    _, outcome = outcomes(variables[formula.outcome], sample.n_real)[0]
    taken = sample.subsample(PREDICTION_ROWS, generator(evidence.settings.seed, "analysis"))
    predictors = np.column_stack([variables[factor].predictor() for factor in formula.factors[1:]])
    return predictors, outcome, taken & ~np.isnan(outcome) & (sample.survey_weights > 0)


def _prediction(evidence: Evidence, formula: Formula, repair_weights: Floats) -> Prediction | None:
    # These are slow to import, and a process that only reads reports needs neither.
    import lightgbm
    from sklearn.metrics import r2_score, roc_auc_score

    sample, variables = evidence.sample, evidence.comparison.learned["purposes"].variables
    predictors, outcome, usable = _examples(evidence, formula)
    real, synthetic, plain = usable & sample.is_real, usable & ~sample.is_real, sample.survey_weights
    if holdout := holdout_for(formula, evidence):
        test_predictors, test_outcome, tests = _examples(holdout, formula)
        tests, test_weights = tests & ~holdout.sample.is_real, holdout.sample.survey_weights
    else:
        test_predictors, test_outcome, test_weights = predictors, outcome, plain
        real, tests = real & sample.first_part, real & ~sample.first_part
    if any(
        len(each) < MIN_KNOWN or not varies(each) for each in (outcome[real], outcome[synthetic], test_outcome[tests])
    ):
        return None
    is_binary = outcomes(variables[formula.outcome], sample.n_real)[0][0] is not None
    centre, scale = (0, 1) if is_binary else (outcome[real].mean(), outcome[real].std())
    categorical = [place for place, factor in enumerate(formula.factors[1:]) if variables[factor].numbers is None]
    parameters = {
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "enable_bundle": False,
        "verbose": -1,
    }

    def accuracy(trains: Flags, weights: Floats) -> float:
        labels = ((outcome[trains] - centre) / scale).clip(-1e6, 1e6)
        data = lightgbm.Dataset(predictors[trains], labels, weight=weights[trains], categorical_feature=categorical)
        booster = lightgbm.train(parameters | {"objective": "binary" if is_binary else "l2"}, data, 100)
        predicted = booster.predict(test_predictors[tests], num_threads=1)
        truth = (test_outcome[tests] - centre) / scale
        return (roc_auc_score if is_binary else r2_score)(truth, predicted, sample_weight=test_weights[tests])

    return Prediction(
        metric="AUC" if is_binary else "R²",
        trained_on_real=accuracy(real, plain),
        trained_on_synthetic=accuracy(synthetic, plain),
        trained_on_weighted=accuracy(synthetic, plain * repair_weights),
        on_holdout=holdout is not None,
    )
