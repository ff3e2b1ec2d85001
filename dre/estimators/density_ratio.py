"""The density ratio as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dre.io.opening import Table, open_table
from dre.local import LocalExecutor
from dre.models.arrays import Floats
from dre.pipeline import run_pipeline
from dre.settings import Settings


class DensityRatio(BaseEstimator):
    """Estimates p_real / p_synthetic by aggregating one model for each hyperparameter setting.

    Parameters
    ----------
    models : "default" (kernels and trees), "kernel" (the paper's one bandwidth), or a list of families.
    loss : The loss of the kernel models: "kulsif", "exp", "lr" or "sq".
    combine : How the models combine: "aggregate", "select" or "average".
    nonnegative : Whether the aggregation weights stay at or above zero.
    centres : The number of kernel centres. By default it is chosen from the family and the table.
    folds : The number of folds that give every row a held-out score.
    seed : The seed of every random choice.
    options : Any other fields of `Settings`, such as ``{"types": {"zip": "categorical"}}``.

    Attributes
    ----------
    models_ : Each model's settings, convergence, held-out risk and weight.
    held_out_log_ratios_ : Those of the real rows, and then of the synthetic ones. Use these, and not `log_ratio`,
        for the rows that the model was fitted on.
    clipped_share_ : The share of the training rows' scores that lie outside the range of the link.
    columns_ : What was decided about each column.

    Examples
    --------
    The true ratio of these two normal distributions is exp(x - 1/2).

    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> model = dre.DensityRatio().fit(rng.normal(1, 1, (2_000, 1)), rng.normal(0, 1, (2_000, 1)))
    >>> bool(np.allclose(model.log_ratio([[-0.5], [0.5], [1.5]]), [-1, 0, 1], atol=0.2))
    True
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

    def fit(self, real: Table, synthetic: Table) -> Self:
        """Learn the ratio from rows of both distributions.

        Parameters
        ----------
        real, synthetic : Each is a path or URL, a pandas, Polars or Arrow table, or an array of rows by columns.

        Returns
        -------
        DensityRatio : This estimator, fitted.
        """
        parameters = self.get_params(deep=False)
        options = parameters.pop("options") or {}
        settings, run = Settings.checked({**parameters, **options}), LocalExecutor()
        sources = {"real": open_table(real, "real"), "synthetic": open_table(synthetic, "synthetic")}
        outcome = run_pipeline(run, sources, settings, judge=False)
        comparison, self.aggregate_ = map(run.fetch, outcome.fitted["synthetic"])
        self.settings_, self.encoder_, self.columns_ = settings, comparison.encoding, comparison.columns
        self.models_, self.clipped_share_ = self.aggregate_.members, self.aggregate_.clipped_share
        self.held_out_log_ratios_ = outcome.rows.whole()
        self.n_features_in_ = len(comparison.encoding.nesting.names)
        return self

    def log_ratio(self, rows: Table) -> Floats:
        """Estimate log(p_real / p_synthetic) at new rows.

        Parameters
        ----------
        rows : A table with the columns that the model was fitted on, in any form that `fit` takes.

        Returns
        -------
        array : One finite value for each row.
        """
        check_is_fitted(self)
        batches = open_table(rows, "scored").batches(self.settings_)
        encoded = (self.encoder_.transform(batch, self.settings_) for batch in batches)
        return np.concatenate([self.aggregate_.log_ratio(each) for each in encoded])

    def ratio(self, rows: Table) -> Floats:
        """Estimate p_real / p_synthetic at new rows.

        Parameters
        ----------
        rows : A table with the columns that the model was fitted on, in any form that `fit` takes.

        Returns
        -------
        array : One finite and positive value for each row.
        """
        return np.exp(self.log_ratio(rows))
