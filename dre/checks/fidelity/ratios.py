"""The held-out log-ratios f = log(p_real / p_synthetic) of all rows, in a form whose size does not grow with the rows.

Rows whose f rounds to one half-precision float form a group, of which a few sums are kept. Each group is then
treated as one heavy row at its mean f. A group spans a thousandth of its f, so hardly anything is lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dre.models.arrays import Flags, Floats
from dre.models.losses import LOGISTIC
from dre.models.samples import Pooled
from dre.models.sums import Sums


def ratio_sums(log_ratios: Floats, survey_weights: Floats) -> Sums:
    """For each group of some rows: their number, and the sums of w, w^2 and w f."""
    keys = log_ratios.astype(np.float16).astype(np.float32)
    return Sums.of(keys, np.ones(len(keys)), survey_weights, survey_weights**2, survey_weights * log_ratios)


@dataclass(frozen=True, repr=False)
class Ratios:
    """The groups of both tables, the real ones first.

    Attributes
    ----------
    keys : Each group's rounded f, which groups of the two tables share if they are tied.
    weights, squared_weights : Sums over a group's rows, for weights that give each table one half in all.
    effective_units : Kish's effective number of units in the smaller table.
    design_effect : How many times the variance of a mean is greater because a unit's rows are alike.
    """

    is_real: Flags
    keys: Floats
    log_ratios: Floats
    rows: Floats
    weights: Floats
    squared_weights: Floats
    effective_units: float
    design_effect: float

    @classmethod
    def of(cls, sample: Pooled, log_ratios: Floats, unsampled: Sequence[Sequence[Sums]] = ((), ())) -> Ratios:
        """From the sampled rows, and for each side the `ratio_sums` of its other rows."""
        parts, sizes = [], []
        for side, rest, n_units in zip(sample.sides, unsampled, sample.effective_units(), strict=True):
            sampled = sample.survey_weights[side]
            sums = Sums.merged([ratio_sums(log_ratios[side], sampled), *rest])
            rows, weights, squares, moments = sums.totals
            means = np.divide(moments, weights, out=sums.keys.astype(float), where=weights > 0)
            total = 2 * weights.sum()
            parts.append([sums.keys, means, rows, weights / total, squares / total**2])
            # The sample holds whole units, so all rows have as many units for each effective row as it has.
            sizes.append(n_units * (weights.sum() ** 2 / squares.sum()) / (sampled.sum() ** 2 / (sampled @ sampled)))
        keys, means, rows, weights, squares = np.hstack(parts)
        is_real = np.arange(len(keys)) < len(parts[0][0])
        return cls(is_real, keys, means, rows, weights, squares, min(sizes), _design_effect(sample, log_ratios))

    @property
    def labels(self) -> Floats:
        return np.where(self.is_real, 1.0, -1.0)

    @property
    def sides(self) -> tuple[Flags, Flags]:
        return self.is_real, ~self.is_real


def _design_effect(sample: Pooled, log_ratios: Floats) -> float:
    """The variance of the mean loss with each unit's rows added up first, over that with every row taken apart."""
    losses, weights = LOGISTIC.value(sample.labels, log_ratios), sample.balanced_weights()
    terms = np.concatenate([weights[side] * (losses[side] - 2 * weights[side] @ losses[side]) for side in sample.sides])
    by_row = terms @ terms
    return float(np.sum(np.bincount(sample.units, terms) ** 2) / by_row) if by_row > 1e-30 else 1.0
