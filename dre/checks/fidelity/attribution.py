"""What each column adds to the divergence, by itself and in its relations.

Three models learn in turn on one part of the rows, each adding to those before it: cross-tables of single columns,
cross-tables of pairs, and trees. So a relation gets only what no column shows alone. On the other rows, each row's
gain in log-likelihood is shared out by the parts of its log-ratio, which for trees are their Shapley values.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from dre.models.arrays import Floats, generator
from dre.models.crosstables import Screened, Term, training_rows
from dre.models.losses import LOGISTIC
from dre.models.samples import Pooled, Sample
from dre.models.trees import quick_booster, tree_matrix

TRAINING_ROWS = 30_000
EXPLAINED_ROWS = 3_000  # Shapley values are slow, so the trees' parts are measured on so many rows a side.
BLAME_LEVEL = 0.01  # At this p-value of the test, a divergence counts as found whatever its interval.
CHANCE = 0.002  # Each of the three models has this chance of naming any column on noise.


class Part(NamedTuple):
    """Both are in bits."""

    own: float
    relations: float


def split_for_blame(sample: Sample, seed: int) -> tuple[Pooled, Pooled]:
    """Rows to learn from, and rows to measure on."""
    rng, limit = generator(seed, "blame"), min(TRAINING_ROWS, training_rows(sample))
    learns, unseen = (sample.subsample(limit, rng, part) for part in (sample.first_part, ~sample.first_part))
    return sample.among(learns), sample.among(unseen)


def quick_rounds(pooled: Pooled) -> int:
    return int(np.clip(1.3 * np.sqrt(min(pooled.effective_units())), 8, 100))


def attribute(sample: Sample, sources: Sequence[tuple[str, ...]], seed: int) -> dict[str, Part]:
    """The columns that are surely at fault. `sources` names the columns behind each feature."""

    def columns_of(term: Term) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for axis in term for name in sources[axis.feature]))

    learns, unseen = split_for_blame(sample, seed)
    screened, learned, measured = Screened.whole(learns), np.zeros(len(learns)), np.zeros(len(unseen))
    gains = []
    for is_own in (True, False):
        terms = {term for term in screened.terms[0] if (len(columns_of(term)) == 1) == is_own}
        model = screened.fit(start=learned, is_allowed=terms.__contains__)
        parts = [(columns_of(term), values) for term, values in model.parts(unseen.rows)]
        gains.append(_sure_gains(unseen, measured, parts))
        learned, measured = learned + model.log_ratios(learns.rows), measured + model.log_ratios(unseen.rows)
    booster = quick_booster(learns, np.ones(len(learns), bool), quick_rounds(learns), seed, learned)
    taken = unseen.subsample(EXPLAINED_ROWS, generator(seed, "explained"))
    explained = unseen.among(taken)
    values = np.asarray(booster.predict(tree_matrix(explained.rows), pred_contrib=True, num_threads=1))
    # Noise that the trees fitted gains nothing here, and costs what it adds to the variance. Half the log-ratio
    # keeps that cost from hiding a small true gain.
    by_trees = _sure_gains(explained, measured[taken], zip(sources, values[:, :-1].T / 2, strict=True))
    own, related = gains
    related = {name: related.get(name, 0) + by_trees.get(name, 0) for name in related | by_trees}
    if len(related) == 1:  # A relation takes two columns, so this is detail that the column's own tables missed.
        return {name: Part(own.get(name, 0) + related.get(name, 0), 0) for name in own | related}
    return {name: Part(own.get(name, 0), related.get(name, 0)) for name in own | related}


def _sure_gains(unseen: Pooled, start: Floats, parts: Iterable[tuple[tuple[str, ...], Floats]]) -> dict[str, float]:
    """The bits that each column's parts of a log-ratio add to `start`, if that is beyond chance."""
    by_column = defaultdict[str, Floats](lambda: np.zeros(len(unseen)))
    for columns, values in parts:
        for name in columns:
            by_column[name] += values / len(columns)
    if not by_column:
        return {}
    change, labels, weights = sum(by_column.values()), unseen.labels, unseen.balanced_weights()
    change = np.where(np.abs(change) < 1e-6, 1e-6, change)
    rates = weights * (LOGISTIC.value(labels, start) - LOGISTIC.value(labels, start + change)) / change / np.log(2)
    # A part that merely undoes the noise of an earlier model also gains, so it must tell the tables apart as well.
    slopes, needed = weights * (unseen.is_real - expit(start)), -ndtri(CHANCE / len(by_column))

    def evidence(terms: Floats) -> float:
        return float(terms.sum() / (np.linalg.norm(np.bincount(unseen.units, terms)) or 1))

    return {
        name: float(rates @ values)
        for name, values in by_column.items()
        if evidence(slopes * values) > needed and min(evidence(rates * values), evidence(weights * labels * values)) > 1
    }
