"""One regression on the real table and on another, with the terms that the real table can estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from dre.checks.purposes.design import MIN_KNOWN, Variable, complete_rows, regressors
from dre.checks.purposes.formula import MAX_TERMS, Factor, Formula
from dre.checks.purposes.regression import Regression
from dre.models.arrays import Flags, Floats, Ints
from dre.models.samples import Pooled
from dre.rule_of_five import MIN_COUNT

MAX_INFLUENCE = 0.8  # A coefficient that owes this share of its variance to four real rows rests on them.


@dataclass(frozen=True, repr=False)
class Model:
    """The design is centred and scaled on the real rows, and so is a numeric outcome.

    Attributes
    ----------
    rows : Which of the pooled rows are in the two regressions.
    to_natural : These factors turn the coefficients, but for the intercept, into the columns' own units.
    left_out : The terms that the real table cannot estimate.
    """

    names: list[str]
    real: Regression
    other: Regression
    rows: Flags
    to_natural: Floats
    left_out: list[str]
    is_cut_short: bool

    @classmethod
    def of(
        cls, formula: Formula, variables: Mapping[Factor, Variable], outcome: Floats, is_binary: bool, pooled: Pooled
    ) -> Model | None:
        """This is None if the real table cannot carry the regression."""
        rows = complete_rows(formula, variables) & (pooled.survey_weights > 0)
        n_real, outcome = int(rows[: pooled.n_real].sum()), outcome[rows]
        if n_real < MIN_KNOWN or not varies(outcome[:n_real]):
            return None
        columns = list(islice(regressors(formula, variables, rows, n_real), MAX_TERMS + 1))
        is_cut_short, columns = len(columns) > MAX_TERMS, columns[:MAX_TERMS]
        centres = np.array([each.values[:n_real].mean() for each in columns])
        sizes = np.array([1 if each.is_indicator else each.values[:n_real].std() or 1 for each in columns])
        design = np.ones((len(outcome), 1 + len(columns)))
        for place, each in enumerate(columns):
            design[:, 1 + place] = ((each.values - centres[place]) / sizes[place]).clip(-1e6, 1e6)
        kept = _estimable(design[:n_real])
        if not kept[1:].any():
            return None
        scale = 1 if is_binary else outcome[:n_real].std()
        if not is_binary:
            outcome = ((outcome - outcome[:n_real].mean()) / scale).clip(-1e6, 1e6)
        design, weights, units = design[:, kept], pooled.survey_weights[rows], pooled.units[rows]
        real, other = (
            Regression(
                design[side],
                outcome[side],
                weights[side] / (weights[side].mean() if len(units[side]) else 1),
                units[side],
                is_binary,
            )
            for side in (slice(n_real), slice(n_real, None))
        )
        names = np.array([each.name for each in columns], object)
        used, left_out = names[kept[1:]].tolist(), names[~kept[1:]].tolist()
        return cls(used, real, other, rows, scale / sizes[kept[1:]], left_out, is_cut_short)

    @property
    def has_other(self) -> bool:
        """Whether the other table can carry the regression at all."""
        return len(self.other.outcome) >= MIN_KNOWN and varies(self.other.outcome)

    def units_off_mode(self, side: Regression) -> np.ndarray:
        """For each term, the units with a row that lacks its commonest value. With none, it cannot be estimated."""
        return np.array([_off_mode(column, side.units) for column in side.design.T[1:]])

    def pooled(self) -> Regression:
        design, outcome, weights, units = (
            np.concatenate([getattr(side, name) for side in (self.real, self.other)])
            for name in ("design", "outcome", "weights", "units")
        )
        return Regression(design, outcome, weights, units, self.real.is_binary)


def varies(values: Floats) -> bool:
    return _off_mode(values) >= MIN_COUNT


def _off_mode(values: Floats, units: Ints | None = None) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    if units is None or not len(values):
        return len(values) - int(counts.max(initial=0))
    return len(np.unique(units[values != distinct[counts.argmax()]]))


def _estimable(design: Floats) -> Flags:
    """Drop each term that earlier ones determine, and then each whose coefficient rests on a few rows."""
    kept, gram = np.zeros(design.shape[1], bool), design.T @ design
    left = gram.copy()
    for place in range(len(kept)):
        if left[place, place] > max(1e-8 * gram[place, place], 1e-6):
            kept[place] = True
            left -= np.outer(left[place], left[place]) / left[place, place]
    while kept[1:].any():
        influences = (np.linalg.inv(gram[np.ix_(kept, kept)])[1:] @ design[:, kept].T) ** 2
        largest = np.partition(influences, 1 - MIN_COUNT, axis=1)[:, 1 - MIN_COUNT :]
        shares = largest.sum(axis=1) / influences.sum(axis=1)
        if not len(resting := np.flatnonzero(shares > MAX_INFLUENCE)):
            break
        # A few rows may sway several terms. The last of those is the most particular, so it goes first.
        kept[np.flatnonzero(kept)[1 + resting[-1]]] = False
    return kept
