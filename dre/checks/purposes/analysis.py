"""Utility for one analysis: regression on a target column, and prediction of it."""

import numpy as np

from dre.checks.evidence import Evidence
from dre.checks.purposes.regression import confidence_intervals, interval_overlap
from dre.features.bins import MISSING_NAME
from dre.models.arrays import Flags, Floats, generator
from dre.models.trees import tree_matrix
from dre.record import Record
from dre.rule_of_five import MIN_COUNT

ANALYSIS_ROWS = 50_000
MAX_TERMS = 100
MIN_LEVEL_SHARE = 0.02
MIN_KNOWN = 30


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


def analysis(evidence: Evidence, target: str) -> Analysis:
    sample, (_, repair_weights), seed = evidence.sample, evidence.repair, evidence.settings.seed
    outcome, level = _outcome(evidence, target)
    usable = (
        ~np.isnan(outcome) & sample.subsample(ANALYSIS_ROWS, generator(seed, "analysis")) & (sample.survey_weights > 0)
    )
    real, synthetic = usable & sample.is_real, usable & ~sample.is_real
    names, design = _design(evidence, target, real, usable)
    parts = real & sample.first_part, real & ~sample.first_part, synthetic
    if not names or any(rows.sum() < MIN_KNOWN or not _varies(outcome[rows]) for rows in parts):
        return Analysis(
            target=target,
            reason="It needs another column, and a target that varies in enough rows of both tables.",
        )
    plain = sample.survey_weights
    weighted = plain * np.concatenate([np.ones(sample.n_real), repair_weights])
    reference, *releases = (
        confidence_intervals(design[rows[usable]], outcome[rows], weights[rows], level is not None)
        for rows, weights in ((real, plain), (synthetic, plain), (synthetic, weighted))
    )
    overlaps = np.array([interval_overlap(reference, release)[1:] for release in releases])
    matrix = tree_matrix(rest := evidence.comparison.encoding.without(sample.rows, {target}))

    def accuracy(trains: Flags, weights: Floats) -> float:
        # These are slow to import, and a process that only reads reports needs neither.
        import lightgbm
        from sklearn.metrics import r2_score, roc_auc_score

        parameters = {
            "objective": "binary" if level else "l2",
            "num_threads": 1,
            "deterministic": True,
            "force_row_wise": True,
            "verbose": -1,
        }
        categorical = list(range(rest.ranks.shape[1], matrix.shape[1]))
        data = lightgbm.Dataset(
            matrix[trains], outcome[trains], weight=weights[trains], categorical_feature=categorical
        )
        predicted = lightgbm.train(parameters, data, 100).predict(matrix[parts[1]], num_threads=1)
        return (roc_auc_score if level else r2_score)(outcome[parts[1]], predicted, sample_weight=plain[parts[1]])

    return Analysis(
        target=target,
        outcome=level,
        overlap=overlaps[0].mean(),
        overlap_weighted=overlaps[1].mean(),
        terms=[Overlap(term=name, plain=a, weighted=b) for name, a, b in zip(names, *overlaps.round(3), strict=True)],
        prediction=Prediction(
            metric="AUC" if level else "R²",
            trained_on_real=accuracy(parts[0], plain),
            trained_on_synthetic=accuracy(synthetic, plain),
            trained_on_weighted=accuracy(synthetic, weighted),
        ),
    )


def _varies(values: Floats) -> bool:
    return len(values) - np.unique(values, return_counts=True)[1].max() >= MIN_COUNT


def _outcome(evidence: Evidence, target: str) -> tuple[Floats, str | None]:
    """A number as it is; labels and two-valued numbers as one level against the rest."""
    binned, numeric = evidence.descriptions.bins[target], evidence.comparison.encoding.number_positions
    counts = np.bincount(binned.ids[: evidence.sample.n_real], minlength=len(binned))
    if target in numeric:
        values = evidence.sample.rows.standard[:, numeric[target]].astype(float)
        real = values[: evidence.sample.n_real]
        if len(np.unique(real[~np.isnan(real)])) != 2:
            return values, None
    is_missing = np.array(binned.names) == MISSING_NAME
    ranked = np.argsort(-np.where(is_missing, 0, counts), kind="stable")
    level = ranked[1] if np.count_nonzero(counts[~is_missing]) == 2 else ranked[0]
    return np.where(is_missing[binned.ids], np.nan, binned.ids == level), binned.names[level]


def _design(evidence: Evidence, target: str, real: Flags, usable: Flags) -> tuple[list[str], Floats]:
    """An intercept, each number, and each sizeable level but the commonest."""
    names: list[str] = []
    columns = [np.ones(usable.sum())]
    numeric = evidence.comparison.encoding.number_positions
    for name, binned in evidence.descriptions.bins.items():
        if name == target or len(names) >= MAX_TERMS:
            continue
        if name in numeric:
            names.append(name)
            columns.append(np.nan_to_num(evidence.sample.rows.standard[usable, numeric[name]]))
        counts = np.bincount(binned.ids[real], minlength=len(binned))
        for level in range(len(binned.bounds), len(binned)):
            is_baseline = not binned.bounds and level == counts.argmax()
            if counts[level] >= max(MIN_KNOWN, MIN_LEVEL_SHARE * real.sum()) and not is_baseline:
                names.append(f"{name} is {binned.names[level]}")
                columns.append(binned.ids[usable] == level)
    design = np.column_stack(columns).astype(float)
    # A term that earlier ones determine in the real table has no interval.
    triangle = np.linalg.qr(design[real[usable]], mode="r")
    kept = np.flatnonzero(np.abs(np.diag(triangle)) > 1e-3)
    return [names[index - 1] for index in kept[1:]], design[:, kept]
