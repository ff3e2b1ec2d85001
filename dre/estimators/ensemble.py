"""Combining classifiers for a target domain that has no labels, by importance weighting of labelled source rows.

The target plays the real table and the source the synthetic one: a source row weighs p_target / p_source.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from dre.errors import InputError
from dre.estimators.density_ratio import DensityRatio
from dre.models.arrays import Floats

Classifiers = Sequence[Any] | Literal["precomputed"]


class _ImportanceWeighted(ClassifierMixin, BaseEstimator, ABC):
    def __init__(self, estimators: Classifiers = "precomputed", density_ratio: DensityRatio | None = None) -> None:
        self.estimators = estimators
        self.density_ratio = density_ratio

    @abstractmethod
    def _weigh(self, source: Floats, one_hot: Floats, ratios: Floats, target: Floats) -> Floats:
        """A weight for each model, from probabilities (rows, models, classes) and the source's labels and ratios."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        target: Any,
        features: tuple[Any, Any] | None = None,
        ratios: ArrayLike | None = None,
    ) -> Self:
        """Find the weights from labelled source rows that no classifier trained on, and unlabelled `target` rows.

        `features`, the same source and target rows in another form, is what the density ratio sees in place of
        `X` and `target`. `ratios`, one for each source row, replaces the density ratio.
        """
        classes = self._known_classes()
        source, unlabelled = self._probabilities(X, classes), self._probabilities(target, classes)
        if source.shape[1:] != unlabelled.shape[1:]:
            raise InputError(f"X has (models, classes) {source.shape[1:]}, but target has {unlabelled.shape[1:]}.")
        labels = _one_for_each_row(np.asarray(y), len(source), "y")
        if classes is None:
            classes = np.unique(labels)
            classes = classes if len(classes) == source.shape[2] else np.arange(source.shape[2])
        if not np.isin(labels, classes).all():
            raise InputError(
                "y has a label that the classifiers do not know. With precomputed probabilities, y must hold "
                "every class once or more, or else the classes' positions from 0."
            )
        if ratios is None:
            if features is None and self._is_precomputed:
                raise InputError("Precomputed probabilities need features=(source rows, target rows), or ratios.")
            ratios = self._estimate_ratios(*(features or (X, target)))
        ratios = _one_for_each_row(np.asarray(ratios, np.float64), len(source), "ratios or features")
        if not (np.isfinite(ratios).all() and ratios.min() >= 0 and ratios.max() > 0):
            raise InputError("The ratios must be finite, none negative and not all zero.")
        self.classes_, self.ratios_ = classes, ratios / ratios.mean()
        self.effective_rows_ = float(len(source) / np.mean(self.ratios_**2))
        self.weights_ = self._weigh(source, (labels[:, None] == classes).astype(np.float64), self.ratios_, unlabelled)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """The weighted sum of probabilities, with negative entries cut off, scaled to sum to 1."""
        scores = self._scores(X)
        kept = np.where(scores.max(axis=1, keepdims=True) > 0, scores.clip(0), scores == scores.max(1, keepdims=True))
        return kept / kept.sum(axis=1, keepdims=True)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.estimators, str) and self.estimators == "precomputed"

    def _known_classes(self) -> NDArray[Any] | None:
        if self._is_precomputed:
            return None
        if not isinstance(self.estimators, list | tuple) or not self.estimators:
            raise InputError('estimators must be a list of fitted classifiers, or "precomputed".')
        for index, model in enumerate(self.estimators):
            if not (hasattr(model, "classes_") and hasattr(model, "predict")):
                raise InputError(
                    f"estimators[{index}] is not a fitted classifier. Cloning forgets a fit, so wrap each in "
                    "sklearn.frozen.FrozenEstimator for cross-validation or a search."
                )
        return np.unique(np.concatenate([model.classes_ for model in self.estimators]))

    def _probabilities(self, rows: Any, classes: Any) -> Floats:
        """(rows, models, classes). A classifier without probabilities gives all to the class that it predicts."""
        if self._is_precomputed:
            stacked = np.asarray(rows, np.float64)
        else:
            models: Sequence[Any] = self.estimators
            stacked = np.stack(
                [
                    model.predict_proba(rows) @ (np.asarray(model.classes_)[:, None] == classes)
                    if hasattr(model, "predict_proba")
                    else np.asarray(model.predict(rows))[:, None] == classes
                    for model in models
                ],
                axis=1,
            ).astype(np.float64)
        if stacked.ndim != 3 or not stacked.size:
            raise InputError(f"Probabilities must have the shape (rows, models, classes), not {stacked.shape}.")
        if not (stacked.min() >= 0 and np.allclose(stacked.sum(axis=2), 1, atol=0.01)):
            raise InputError(
                "Each model's probabilities must be finite, not negative, and sum to 1 over the classes. "
                "Check that the axes are (rows, models, classes)."
            )
        return stacked

    def _estimate_ratios(self, source: Any, target: Any) -> Floats:
        model = DensityRatio() if self.density_ratio is None else self.density_ratio
        if hasattr(model, "held_out_log_ratios_") or not isinstance(model, DensityRatio):  # fitted, or frozen
            self.density_ratio_ = model
            return model.ratio(source)
        self.density_ratio_ = clone(model).fit(target, source)
        return np.exp(self.density_ratio_.held_out_log_ratios_[-len(source) :])

    def _scores(self, rows: Any) -> Floats:
        check_is_fitted(self, "weights_")
        probabilities, expected = self._probabilities(rows, self.classes_), (len(self.weights_), len(self.classes_))
        if probabilities.shape[1:] != expected:
            raise InputError(f"X has (models, classes) {probabilities.shape[1:]}, but the fit had {expected}.")
        return np.einsum("nkc,k->nc", probabilities, self.weights_)


class ImportanceWeightedEnsemble(_ImportanceWeighted):
    """The linear combination of classifiers with the least estimated squared error on the target (Dinu et al. 2023).

    The weights are pinv(G) g, with G_kl the target mean of <f_k, f_l> and g_k the source mean of
    ratio * <f_k, onehot(y)>.

    Parameters
    ----------
    estimators : fitted classifiers; or "precomputed", and rows are then probabilities (rows, models, classes).
    density_ratio : of target over source. An unfitted one, or by default `DensityRatio()`, is fitted on a copy.
    rcond : singular values of G below this share of the largest are cut.

    Attributes
    ----------
    weights_ : one for each classifier; they may be negative.
    rank_ : the singular values kept. At 1 the weights are close to equal, whatever the ratios.
    ratios_ : of the source rows, scaled to mean 1.
    effective_rows_ : Kish's effective number of source rows under those.
    classes_, density_ratio_
    """

    def __init__(
        self, estimators: Classifiers = "precomputed", density_ratio: DensityRatio | None = None, *, rcond: float = 0.1
    ) -> None:
        super().__init__(estimators, density_ratio)
        self.rcond = rcond

    def _weigh(self, source: Floats, one_hot: Floats, ratios: Floats, target: Floats) -> Floats:
        if not 0 < self.rcond < 1:
            raise InputError(f"rcond must lie between 0 and 1, not {self.rcond}.")
        gram = np.einsum("nkc,nlc->kl", target, target, optimize=True) / len(target)
        products = np.einsum("nkc,nc->k", source, one_hot * ratios[:, None]) / len(source)
        weights, _, rank, _ = np.linalg.lstsq(gram, products, rcond=self.rcond)
        self.rank_ = int(rank)
        return weights


class ImportanceWeightedValidation(_ImportanceWeighted):
    """The one classifier with the least importance-weighted squared error on the source (Sugiyama et al. 2007).

    It has the parameters and attributes of `ImportanceWeightedEnsemble`, less `rcond` and `rank_`, and also:

    risks_ : each classifier's source mean of ratio * |f_k - onehot(y)|^2.
    best_index_ : the classifier chosen.
    """

    def _weigh(self, source: Floats, one_hot: Floats, ratios: Floats, target: Floats) -> Floats:
        self.risks_ = ratios @ np.sum((source - one_hot[:, None]) ** 2, axis=2) / len(source)
        self.best_index_ = int(np.argmin(self.risks_))
        return np.eye(len(self.risks_))[self.best_index_]


def _one_for_each_row(values: NDArray[Any], n_rows: int, name: str) -> NDArray[Any]:
    if values.shape != (n_rows,):
        raise InputError(f"{name} must give one value for each of the {n_rows} source rows, not {values.shape}.")
    return values
