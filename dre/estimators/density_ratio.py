"""The density ratio as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dre.io.sources import Source, open_table, read_table
from dre.models.arrays import Floats
from dre.models.portfolio import fit_portfolio
from dre.settings import Settings
from dre.streaming import Comparison, score_all_rows


class DensityRatio(BaseEstimator):
    """Estimates p_real / p_synthetic by aggregating one model for each hyperparameter setting.

    Parameters
    ----------
    models : "default" (kernels and trees), "kernel" (the paper's one bandwidth), or a list of families.
    loss : of the kernel models: "kulsif", "exp", "lr" or "sq".
    combine : "aggregate", "select" or "average".
    nonnegative, centres, folds, seed : as in `Settings`.
    options : any other `Settings`, such as ``{"types": {"zip": "categorical"}}``.

    Attributes
    ----------
    models_ : each model's settings, convergence, held-out risk and weight.
    held_out_log_ratios_ : of the real rows, then of the synthetic ones. Use these, not `log_ratio`, for the
        rows that the model was fitted on.
    clipped_share_ : of the training rows' scores, outside the range of the link.
    columns_ : what was decided about each column.
    """

    def __init__(
        self,
        models: str | Sequence[str] = "default",
        loss: str = "sq",
        combine: str = "aggregate",
        *,
        nonnegative: bool = True,
        centres: int | None = None,
        folds: int = 5,
        seed: int = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.models = models
        self.loss = loss
        self.combine = combine
        self.nonnegative = nonnegative
        self.centres = centres
        self.folds = folds
        self.seed = seed
        self.options = options

    def fit(self, real: Source, synthetic: Source) -> Self:
        parameters = self.get_params(deep=False)
        options = parameters.pop("options") or {}
        settings = Settings.checked({**parameters, **options})
        tables = read_table(real, "real", settings), read_table(synthetic, "synthetic", settings)
        comparison = Comparison.of(*tables, settings, describe=False)
        encoded, self.aggregate_ = comparison.encoded, fit_portfolio(comparison.sample, settings)
        self.settings_, self.encoder_, self.columns_ = settings, encoded.encoder, encoded.columns
        self.models_ = self.aggregate_.members
        self.held_out_log_ratios_ = self.aggregate_.held_out_log_ratios
        if encoded.is_sampled:
            readers = [table.partitions for table in tables]
            self.held_out_log_ratios_ = score_all_rows(comparison, self.aggregate_, readers).log_ratios
        self.clipped_share_ = self.aggregate_.clipped_share
        self.n_features_in_ = len(encoded.encoder.nesting.names)
        return self

    def log_ratio(self, rows: Source) -> Floats:
        """log(p_real / p_synthetic), one finite value for each row."""
        check_is_fitted(self)
        partitions = open_table(rows, "scored", self.settings_)()
        encoded = (self.encoder_.transform(partition, self.settings_) for partition in partitions)
        return np.concatenate([self.aggregate_.log_ratio(each) for each in encoded])

    def ratio(self, rows: Source) -> Floats:
        """p_real / p_synthetic, one finite and positive value for each row."""
        return np.exp(self.log_ratio(rows))
