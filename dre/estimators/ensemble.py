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

        Parameters
        ----------
        X : table or array
            The source rows, as the classifiers take them. With "precomputed", their probabilities in the shape
            (n_source_rows, n_models, n_classes).
        y : array-like of shape (n_source_rows,)
            The labels of the source rows.
        target : table or array
            The target rows, in the same form as `X`.
        features : tuple of (source rows, target rows), default=None
            The same rows in another form, which the density ratio sees in place of `X` and `target`.
            Precomputed probabilities need either this or `ratios`.
        ratios : array-like of shape (n_source_rows,), default=None
            The target's density over the source's at each source row. If given, no ratio is estimated.

        Returns
        -------
        self
            The fitted estimator.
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
        """Give each row the class with the largest weighted sum of the classifiers' probabilities.

        Parameters
        ----------
        X : table or array
            The rows to classify, in the same form as the rows given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
            One label from `classes_` for each row.
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """Give the weighted sum of the classifiers' probabilities, with negative entries set to 0.

        Parameters
        ----------
        X : table or array
            The rows to classify, in the same form as the rows given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities in the order of `classes_`, scaled so that each row sums to 1.
        """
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
        """The probabilities as (rows, models, classes). A classifier that has none gives 1 to its predicted class."""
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
        # A model that is already fitted, or is wrapped in a FrozenEstimator, is used as it is.
        if hasattr(model, "held_out_log_ratios_") or not isinstance(model, DensityRatio):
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
    estimators : list of fitted classifiers or "precomputed", default="precomputed"
        The classifiers, which are never trained here. With "precomputed", rows are given as the classifiers'
        probabilities, in the shape (n_rows, n_models, n_classes).
    density_ratio : DensityRatio, default=None
        The model of the target's density over the source's. A fitted one is used as it is, and an unfitted one
        is cloned and fitted. None stands for `DensityRatio()`.
    rcond : float, default=0.1
        Singular values of G below this share of the largest are treated as zero. It must lie between 0 and 1.

    Attributes
    ----------
    weights_ : ndarray of shape (n_models,)
        The weight of each classifier. Weights may be negative and need not sum to 1.
    rank_ : int
        The number of singular values that were kept. At 1 the weights are close to equal, whatever the ratios.
    ratios_ : ndarray of shape (n_source_rows,)
        The density ratio of each source row, scaled to mean 1.
    effective_rows_ : float
        Kish's effective number of source rows under `ratios_`.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    density_ratio_ : DensityRatio
        The fitted model of the ratio. It is set only when `fit` is given no `ratios`.

    Examples
    --------
    The label is 1 where the feature is far from 0. One classifier is right for negative values, which are the
    commoner in the source, and the other for positive ones, which fill the target.

    >>> import dre
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> training, source, target = (rng.normal(mean, 1, (400, 1)) for mean in (0, -0.5, 1.5))
    >>> def label(rows):
    ...     return (abs(rows[:, 0]) > 1).astype(int)
    >>> halves = training[training < 0, None], training[training > 0, None]
    >>> classifiers = [LogisticRegression().fit(rows, label(rows)) for rows in halves]
    >>> model = dre.ImportanceWeightedEnsemble(classifiers, dre.DensityRatio(models="trees"))
    >>> model = model.fit(source, label(source), target=target)
    >>> int(model.weights_.argmax())
    1
    >>> model.predict([[0.2], [2.0]])
    array([0, 1])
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

    Parameters
    ----------
    estimators : list of fitted classifiers or "precomputed", default="precomputed"
        The classifiers, which are never trained here. With "precomputed", rows are given as the classifiers'
        probabilities, in the shape (n_rows, n_models, n_classes).
    density_ratio : DensityRatio, default=None
        The model of the target's density over the source's. A fitted one is used as it is, and an unfitted one
        is cloned and fitted. None stands for `DensityRatio()`.

    Attributes
    ----------
    risks_ : ndarray of shape (n_models,)
        Each classifier's source mean of ratio * |f_k - onehot(y)|^2.
    best_index_ : int
        The position of the classifier with the least risk.
    weights_ : ndarray of shape (n_models,)
        The chosen classifier has the weight 1, and the others have 0.
    ratios_ : ndarray of shape (n_source_rows,)
        The density ratio of each source row, scaled to mean 1.
    effective_rows_ : float
        Kish's effective number of source rows under `ratios_`.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    density_ratio_ : DensityRatio
        The fitted model of the ratio. It is set only when `fit` is given no `ratios`.

    Examples
    --------
    The label is 1 where the feature is far from 0. One classifier is right for negative values, which are the
    commoner in the source, and the other for positive ones, which fill the target.

    >>> import dre
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> training, source, target = (rng.normal(mean, 1, (400, 1)) for mean in (0, -0.5, 1.5))
    >>> def label(rows):
    ...     return (abs(rows[:, 0]) > 1).astype(int)
    >>> halves = training[training < 0, None], training[training > 0, None]
    >>> classifiers = [LogisticRegression().fit(rows, label(rows)) for rows in halves]
    >>> model = dre.ImportanceWeightedValidation(classifiers, dre.DensityRatio(models="trees"))
    >>> model = model.fit(source, label(source), target=target)
    >>> model.best_index_
    1
    >>> model.predict([[0.2], [2.0]])
    array([0, 1])
    """

    def _weigh(self, source: Floats, one_hot: Floats, ratios: Floats, target: Floats) -> Floats:
        self.risks_ = ratios @ np.sum((source - one_hot[:, None]) ** 2, axis=2) / len(source)
        self.best_index_ = int(np.argmin(self.risks_))
        return np.eye(len(self.risks_))[self.best_index_]


def _one_for_each_row(values: NDArray[Any], n_rows: int, name: str) -> NDArray[Any]:
    if values.shape != (n_rows,):
        raise InputError(f"{name} must give one value for each of the {n_rows} source rows, not {values.shape}.")
    return values
