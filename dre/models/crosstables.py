"""Sums of smoothed tables of one or two features, boosted under the logistic loss.

A tree must find a pair one split at a time, and fails where no single split gains. A table sees all its cells at once.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, islice

import numpy as np
from scipy.special import expit, ndtri

from dre.models.arrays import Flags, Floats, Ints, generator
from dre.models.family import Candidates, Family, ModelInfo, held_out_scores
from dre.models.losses import LOGISTIC
from dre.models.rows import Rows
from dre.models.samples import Pooled, Sample
from dre.models.smoothing import Axis, smoothed_step

STRENGTHS = (0.5, 2.0, 8.0)  # A row adds a quarter to its cell's curvature, so these are worth 2, 8 and 32 rows.
USUAL_STRENGTH = STRENGTHS[1]
# These hold for tables of one feature and of two: an axis's most ranges and levels, and the widths of smoothing.
RESOLUTIONS = {1: (256, 2**20), 2: (32, 200)}
WIDTHS = {1: (0, 0.015, 0.08), 2: (0, 0.04, 0.12)}
MAX_PAIRS = 800
NOISE_TABLES = 0.1  # On average, so many tables pass the screen by chance.
MAX_TABLES = 40
MAX_TRIES = 100
MIN_EVIDENCE = 2.5  # A table that passed the screen takes steps until its z-score falls below this.
TRAINING_ROWS, TRAINING_CELLS = 50_000, 10_000_000  # Both are for one side.

Term = tuple[Axis, ...]


@dataclass(frozen=True, repr=False)
class Additive:
    """A log-ratio that is the sum of one cell from each table."""

    tables: dict[Term, Floats]

    def parts(self, rows: Rows) -> Iterator[tuple[Term, Floats]]:
        bins = {axis: axis.bins(rows) for axis in dict.fromkeys(chain(*self.tables))}
        return ((term, table[tuple(bins[axis] for axis in term)]) for term, table in self.tables.items())

    def log_ratios(self, rows: Rows) -> Floats:
        return sum((values for _, values in self.parts(rows)), np.zeros(len(rows)))


@dataclass(frozen=True, repr=False)
class Screened:
    """The tables that are worth fitting without each fold, with their gains, and the rows' bins on their axes."""

    pooled: Pooled
    folds: Ints
    terms: list[dict[Term, float]]
    bins: dict[Axis, Ints]

    @classmethod
    def of(cls, pooled: Pooled, folds: Ints, n_folds: int) -> Screened:
        """One count of each table serves every fold, and no fold's rows have a say in its own choice."""
        rows, found = pooled.rows, [dict[Term, float]() for _ in range(n_folds)]
        pairs = _pairs(rows)
        coarse = {feature: Axis.of(rows, feature, *RESOLUTIONS[2]) for feature in set(chain(*pairs))}
        terms: list[Term] = [(Axis.of(rows, feature, *RESOLUTIONS[1]),) for feature in range(rows.n_features)]
        terms += [(coarse[first], coarse[second]) for first, second in pairs]
        bins = {axis: axis.bins(rows) for axis in dict.fromkeys(chain(*terms))}
        needed, count = -ndtri(NOISE_TABLES / (3 * len(terms))), _counter(pooled, folds, n_folds)
        for term in terms:
            sums = count(_cells(term, bins), [axis.size for axis in term])
            steps = [smoothed_step(sums, term, width, USUAL_STRENGTH) for width in _widths(term)]
            gains = np.max([np.where(step.evidence > needed, step.gains, 0) for step in steps], axis=0)
            for fold in np.flatnonzero(gains):
                found[fold][term] = gains[fold]
        best = [{term: each[term] for term in heapq.nlargest(MAX_TABLES, each, each.__getitem__)} for each in found]
        used = {axis: bins[axis] for each in best for axis in chain(*each)}
        return cls(pooled.without_columns(), folds, best, used)

    @classmethod
    def whole(cls, pooled: Pooled) -> Screened:
        """For one model that learns from all these rows."""
        return cls.of(pooled, np.ones(len(pooled), int), 1)

    def fit(
        self,
        strength: float = USUAL_STRENGTH,
        fold: int = 0,
        start: Floats | None = None,
        is_allowed: Callable[[Term], bool] = bool,
    ) -> Additive:
        """Step on the table that gains most, again and again. `start` holds log-ratios that the model adds to."""
        trains, terms = self.folds != fold, list(filter(is_allowed, self.terms[fold]))
        bins = {axis: self.bins[axis][trains] for axis in dict.fromkeys(chain(*terms))}
        is_real, weights = self.pooled.is_real[trains], _row_weights(self.pooled, trains)[trains]
        scores, tables = np.zeros(len(weights)) if start is None else start[trains], dict[Term, Floats]()
        # Gains mostly fall as the model grows, so a table is counted again only when its last gain is the largest.
        queue, derivatives = sorted((-self.terms[fold][term], index) for index, term in enumerate(terms)), None
        for _ in range(MAX_TRIES):
            if not queue:
                break
            if derivatives is None:
                chances = expit(scores)
                derivatives = (slopes := weights * (is_real - chances)), slopes**2, weights * chances * (1 - chances)
            term = terms[index := heapq.heappop(queue)[1]]
            cells, shape = _cells(term, bins), [axis.size for axis in term]
            sums = np.array(
                [np.bincount(cells, each, np.prod(shape)).reshape(1, *shape) for each in derivatives], float
            )
            steps = [smoothed_step(sums, term, width, strength) for width in _widths(term)]
            if not (steps := [step for step in steps if step.evidence[0] > MIN_EVIDENCE]):
                continue
            step = max(steps, key=lambda step: step.gains[0])
            if not queue or step.gains[0] > -queue[0][0] / 2:
                # Where the model is sure and wrong the curvature vanishes, and a full step would overshoot.
                changes = step.changes[0].clip(-3, 3)
                tables[term], scores, derivatives = tables.get(term, 0) + changes, scores + changes.ravel()[cells], None
            heapq.heappush(queue, (-step.gains[0] / (4 if derivatives is None else 1), index))
        return Additive(tables)


def _pairs(rows: Rows) -> list[tuple[int, int]]:
    """All pairs if they are few. Otherwise the suspects, and then those that the screen of all pairs is worst at."""
    by_levels = sorted(range(rows.n_ordered, rows.n_features), key=lambda code: -rows.levels[code - rows.n_ordered])
    order = list(dict.fromkeys([*islice(chain(*rows.suspects), 10), *by_levels, *range(rows.n_features)[::-1]]))
    others = combinations(sorted(order[: int(np.sqrt(2 * MAX_PAIRS))]), 2)
    return list(dict.fromkeys(chain(rows.suspects, others)))


def _widths(term: Term) -> Sequence[float]:
    return WIDTHS[len(term)] if any(axis.edges is not None and axis.size > 8 for axis in term) else (0,)


def _cells(term: Term, bins: dict[Axis, Ints]) -> Ints:
    first = bins[term[0]].astype(np.intp)
    return first if len(term) == 1 else first * term[1].size + bins[term[1]]


def _row_weights(pooled: Pooled, among: Flags) -> Floats:
    """Balanced weights whose sum is their effective number, so that a cell's curvature is its slope's variance."""
    weights = pooled.balanced_weights(among)
    return weights / (weights @ weights or 1)


def _counter(pooled: Pooled, folds: Ints, n_folds: int) -> Callable[[Ints, Sequence[int]], Floats]:
    """A function from the rows' cells to the sums that `smoothed_step` needs, at log-ratio 0 and without each fold."""
    groups, survey = 2 * folds + ~pooled.is_real, pooled.survey_weights
    # For each fold and side, these turn a sum of survey weights into sums of g, g^2 and h.
    factors = np.empty((3, n_folds, 2))
    for fold in range(n_folds):
        weights = _row_weights(pooled, folds != fold)
        for side, rows in enumerate(pooled.sides):
            total, own = survey[rows] @ (folds[rows] != fold) or 1, weights[rows]
            factors[:, fold, side] = np.array([(0.5 - side) * own.sum(), own @ own / 4, own.sum() / 4]) / total
    row_weights = None if (survey == 1).all() else survey

    def count(cells: Ints, shape: Sequence[int]) -> Floats:
        size = int(np.prod(shape))
        counts = np.bincount(groups * size + cells, row_weights, 2 * (n_folds + 1) * size).reshape(-1, 2, size)
        trained = (counts.sum(axis=0) - counts[:n_folds]).clip(0)
        sums = np.einsum("qfs,fsc->qfc", factors, trained).reshape(3, n_folds, *shape)
        # A pair must show more than its two margins do, or one bad column would fill every place.
        for axis in (1, 2, 1, 2) if len(shape) == 2 else ():
            sums[0] -= sums[2] * sums[0].sum(axis, keepdims=True) / (sums[2].sum(axis, keepdims=True) + 1e-9)
        return sums

    return count


def training_rows(pooled: Pooled) -> int:
    """The most rows a side that cross-tables learn from."""
    return min(TRAINING_ROWS, TRAINING_CELLS // pooled.rows.n_features)


class CrossTables(Family[Screened, float, list[Additive]]):
    def variants(self) -> dict[str, float]:
        return {f"λ={strength:g}": strength for strength in STRENGTHS}

    def prepare(self, sample: Sample) -> Screened:
        taken = sample.subsample(training_rows(sample), generator(self.settings.seed, "cross-tables"))
        return Screened.of(sample.among(taken), sample.folds[taken], sample.n_folds)

    def train(self, shared: Screened, variant: float) -> list[Additive]:
        return [shared.fit(variant, fold) for fold in range(len(shared.terms))]

    def score(self, sample: Sample, fits: Sequence[list[Additive]]) -> Candidates:
        infos = tuple(
            ModelInfo(self.name, f"cross-tables {name}", {"lambda": strength, "tables": len(fit[0].tables)})
            for (name, strength), fit in zip(self.variants().items(), fits, strict=True)
        )
        predict = partial(_predict, list(fits))
        return Candidates(infos, LOGISTIC, held_out_scores(predict, sample, len(infos)), predict)


def _predict(fits: list[list[Additive]], rows: Rows, used: Ints | None = None, fold: int | None = None) -> Floats:
    chosen = (fit if fold is None else [fit[fold]] for index, fit in enumerate(fits) if used is None or index in used)
    return np.column_stack([np.mean([model.log_ratios(rows) for model in models], axis=0) for models in chosen])
