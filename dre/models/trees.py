"""Boosted trees under the logistic loss. Each number of rounds in STOPS counts as a model of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from dre.models.arrays import Flags, Floats, Ints
from dre.models.family import Candidates, Family, ModelInfo
from dre.models.losses import LOGISTIC
from dre.models.rows import Rows
from dre.models.samples import Pooled, Sample
from dre.models.screening import screened_features
from dre.models.threads import thread_map

# LightGBM brings scikit-learn along and takes a second to import, so only a process that trains imports it.
if TYPE_CHECKING:
    import lightgbm

STOPS = (0, 2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 200, 250, 300, 400)
BINNING_ROWS, BINNING_CELLS = 100_000, 3_000_000
MIN_BINS, ROWS_A_BIN = 255, 7
WIDE_COLUMNS = 100
MIN_ROUNDS = 32
# Boosting goes on only while the rounds between two stops lower the held-out risk by this many nats.
MIN_GAIN = 3e-4
# Each round must also gain this share of the gain so far, or of the remaining risk if that is less.
MIN_PACE = 1e-3
AMPLE_GAIN = 2e-4  # A gain of this many nats a round always meets that pace.
FULL_PACE_ROWS = 75_000  # On fewer rows a round is cheap, so the pace that it must keep falls in proportion.
SMALL_ROWS = 4_000  # A table with fewer rows counts as small.
LARGE_UNITS = 10_000  # One with so many units on each side counts as large.

_BOOSTER_LOCKS: WeakKeyDictionary[lightgbm.Booster, Lock] = WeakKeyDictionary()


@dataclass(frozen=True)
class Shape:
    """A kind of tree, given by LightGBM's parameters and by those that replace them on a small or a large table."""

    name: str
    max_rounds: int
    parameters: dict[str, float | int]
    on_small_tables: dict[str, float | int] = field(default_factory=dict)
    on_large_tables: dict[str, float | int] = field(default_factory=dict)
    sees_derived: bool = True
    stride: int = 1  # One round does the work of so many ordinary ones.

    def seen(self, rows: Rows) -> Rows:
        return rows if self.sees_derived else replace(rows, derived=rows.derived[:, :0], suspects=())

    def for_sample(self, sample: Pooled) -> Shape:
        """A round's cost grows more slowly than its leaves, so large trees are quicker where rows can fill them."""
        if self.on_large_tables and min(sample.effective_units()) >= LARGE_UNITS:
            return replace(self, parameters=self.parameters | self.on_large_tables, stride=2)
        return replace(self, parameters=self.parameters | self.on_small_tables) if len(sample) < SMALL_ROWS else self


SHAPES = (
    # Deep trees find relations among several columns.
    Shape(
        "deep",
        300,
        {"num_leaves": 31, "learning_rate": 0.25, "max_bin": 255},
        on_large_tables={"num_leaves": 63, "learning_rate": 0.3},
    ),
    # Fine trees find detail within one or two columns, such as spikes, rounding and gaps. Derived features would
    # draw their first splits away from the columns that hold it.
    Shape(
        "fine",
        400,
        {"num_leaves": 10, "learning_rate": 0.35, "max_bin": 2047},
        on_small_tables={"num_leaves": 4, "learning_rate": 0.5},  # More leaves would fit only noise there.
        on_large_tables={"num_leaves": 24, "learning_rate": 0.4},
        sees_derived=False,
    ),
)
QUICK = Shape("quick", 100, {"num_leaves": 12, "learning_rate": 0.2, "max_bin": 511})


@dataclass(frozen=True)
class TreeFit:
    shape: Shape
    stops: tuple[int, ...]
    boosters: list[lightgbm.Booster] = field(repr=False)
    held_out: Floats = field(repr=False)


class Trees(Family[Sample, Shape, TreeFit]):
    def variants(self) -> dict[str, Shape]:
        return {shape.name: shape for shape in SHAPES}

    def prepare(self, sample: Sample) -> Sample:
        return sample

    def train(self, shared: Sample, variant: Shape) -> TreeFit:
        """The folds advance together and stop together, so no fold's rows choose their own stopping point."""
        sample, folds = replace(shared, rows=variant.seen(shared.rows)), range(shared.n_folds)
        variant = variant.for_sample(sample)
        kept = screened_features(sample, sample.folds, sample.n_folds)
        data = binned_rows(sample, kept.any(axis=0), variant, self.settings.seed)
        boosters = [
            new_booster(data, weights, own) for weights, own in zip(sample.training_weights().T, kept, strict=True)
        ]
        members = [np.flatnonzero(sample.folds == fold) for fold in folds]
        matrices = [tree_matrix(sample.rows[rows]) for rows in members]
        scores, path, risks = np.zeros(len(sample)), [], [np.log(2)]
        weights, labels = sample.balanced_weights(), sample.labels

        def advance(first: int, last: int, fold: int) -> None:
            grow(boosters[fold], last - first)
            scores[members[fold]] += _stretch(boosters[fold], matrices[fold], first, last)

        for first, last in pairwise(STOPS):
            thread_map(partial(advance, first, last), folds)
            path.append(scores.astype(np.float32))
            risks.append(weights @ LOGISTIC.value(labels, scores))
            done, gained_in = variant.stride * last, variant.stride * (last - first)
            if done >= variant.max_rounds or (
                done >= MIN_ROUNDS and _has_stalled(risks[-2], risks[-1], gained_in, len(sample))
            ):
                break
        boosters = [_without_data(booster) for booster in boosters]
        return TreeFit(variant, STOPS[: len(path) + 1], boosters, np.column_stack(path))

    def score(self, sample: Sample, fits: Sequence[TreeFit]) -> Candidates:
        infos = tuple(
            ModelInfo(
                self.name,
                f"{fit.shape.name} trees, {rounds} rounds",
                {**fit.shape.parameters, "rounds": rounds},
                iterations=rounds,
            )
            for fit in fits
            for rounds in fit.stops[1:]
        )
        ensembles = [(fit.shape, fit.stops, fit.boosters) for fit in fits]
        return Candidates(infos, LOGISTIC, np.hstack([fit.held_out for fit in fits]), partial(_predict, ensembles))


def _has_stalled(before: float, after: float, rounds: int, n_rows: int) -> bool:
    pace = min(MIN_PACE * min(np.log(2) - after, after), AMPLE_GAIN) * min(1, n_rows / FULL_PACE_ROWS)
    return before - after < max(MIN_GAIN, rounds * pace)


def tree_matrix(rows: Rows) -> Floats:
    """The trees' input: the ranks of the numbers, the derived numbers, and the codes with their rare levels pooled."""
    matrix = np.empty((len(rows), rows.n_features), np.float32)
    np.concatenate([rows.ranks, rows.derived], axis=1, out=matrix[:, : rows.n_ordered])
    np.minimum(rows.codes, np.array(rows.common_levels, np.int32), out=matrix[:, rows.n_ordered :], casting="unsafe")
    return matrix


def binned_rows(pooled: Pooled, kept: Flags, shape: Shape, seed: int) -> lightgbm.Dataset:
    """The rows as a LightGBM data set. Binning does not look at the labels, so all folds can share the bins."""
    import lightgbm

    matrix, leaf_rows = tree_matrix(pooled.rows), int(np.clip(len(pooled) // 50, 3, 20))
    matrix[:, ~kept] = 0  # LightGBM spends no time on a constant feature.
    is_wide = bool(kept.sum() > WIDE_COLUMNS)
    parameters: dict[str, Any] = {
        "objective": "binary",
        "min_data_in_leaf": leaf_rows,
        "min_data_per_group": leaf_rows,
        "lambda_l2": 1.0,
        "boost_from_average": False,
        "feature_pre_filter": False,
        # LightGBM bundles sparse features that it takes to be exclusive, and can so overwrite one with another.
        "enable_bundle": False,
        "bin_construct_sample_cnt": max(5_000, min(BINNING_ROWS, BINNING_CELLS // int(kept.sum()))),
        # One thread a booster gives the same trees on any machine; the folds run side by side instead.
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": not is_wide,
        "force_col_wise": is_wide,  # This layout needs no second copy of the data.
        "seed": seed,
        "verbose": -1,
        **shape.parameters,
    }
    # Each bin slows every split, and a leaf holds several bins' rows anyway.
    parameters["max_bin"] = min(parameters["max_bin"], max(MIN_BINS, len(pooled) // ROWS_A_BIN))
    categorical = list(range(pooled.rows.n_ordered, matrix.shape[1]))
    return lightgbm.Dataset(matrix, pooled.is_real, categorical_feature=categorical, params=parameters).construct()


def new_booster(data: lightgbm.Dataset, weights: Floats, kept: Flags, start: Floats | None = None) -> lightgbm.Booster:
    """A booster with no trees yet, for the rows that have weight and the features that are `kept`.

    It learns what to add to the log-ratios in `start`.
    """
    import lightgbm

    used = np.flatnonzero(weights)
    part = data.subset(used.tolist(), data.params).construct()
    part.set_init_score(None if start is None else start[used])
    gains = {} if kept.all() else {"feature_contri": kept.astype(float).tolist()}
    return lightgbm.Booster((data.params or {}) | gains, part.set_weight(weights[used] * len(used)))


def quick_booster(
    pooled: Pooled, trains: Flags, rounds: int, seed: int, start: Floats | None = None
) -> lightgbm.Booster:
    """One small model with a fixed number of rounds, which looks at no row outside `trains`."""
    part = pooled.among(trains)
    (kept,) = screened_features(part, np.ones(len(part), int), 1)
    data = binned_rows(part, kept, QUICK, seed)
    booster = new_booster(data, part.balanced_weights(), kept, None if start is None else start[trains])
    grow(booster, rounds)
    return _without_data(booster)


def _without_data(booster: lightgbm.Booster) -> lightgbm.Booster:
    """Keep only the trees, and free the histograms and gradients that a trained booster holds."""
    return booster.model_from_string(booster.model_to_string()).free_dataset()


def grow(booster: lightgbm.Booster, rounds: int) -> None:
    """Add trees, unless no column varies: LightGBM then has no bins, and fails when a parameter is set."""
    data = booster.train_set
    if not any(map(data.feature_num_bin, range(data.num_feature()))):
        return
    # LightGBM keeps a log level for each thread, and would print its warnings to standard output.
    booster.reset_parameter({"verbose": -1})
    for _ in range(rounds):
        if booster.update():  # It returns True when nothing is left to split.
            break


def _stretch(booster: lightgbm.Booster, matrix: Floats, first: int, last: int) -> Floats:
    """What the rounds from `first` to `last` add to the log-ratio. Boosting ends early once nothing splits."""
    if first >= booster.current_iteration() or not len(matrix):
        return np.zeros(len(matrix))
    # LightGBM keeps the range of rounds in the booster, where another thread's call would change it midway.
    with _BOOSTER_LOCKS.setdefault(booster, Lock()):
        return np.asarray(booster.predict(matrix, first, last - first, raw_score=True, num_threads=1))


def staged_scores(booster: lightgbm.Booster, matrix: Floats, stops: Sequence[int]) -> Floats:
    """The log-ratio after each number of rounds in `stops`. The first stop must be 0, and gets no column."""
    return np.column_stack([_stretch(booster, matrix, *stretch) for stretch in pairwise(stops)]).cumsum(axis=1)


def _predict(
    ensembles: list[tuple[Shape, tuple[int, ...], list[lightgbm.Booster]]],
    rows: Rows,
    used: Ints | None = None,
    fold: int | None = None,
) -> Floats:
    columns, first = [], 0
    for shape, stops, boosters in ensembles:
        wanted = [stop for index, stop in enumerate(stops[1:], first) if used is None or index in used]
        first += len(stops) - 1
        if wanted:
            paths = thread_map(
                partial(staged_scores, matrix=tree_matrix(shape.seen(rows)), stops=[0, *wanted]),
                boosters if fold is None else [boosters[fold]],
            )
            columns.append(np.mean(paths, axis=0))
    return np.hstack(columns)
