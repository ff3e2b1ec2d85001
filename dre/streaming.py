"""Scoring the rows that the sample left out, a partition at a time. Of a partition, a few numbers a row remain."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from dre.checks.disclosure.copying import copy_queries, two_nearest
from dre.columns.raw import Partitions, RawTable, Table
from dre.features.encoded import Encoded, encode_tables, survey_weights
from dre.models.arrays import Floats, Ints, generator
from dre.models.folds import nearest_folds, split_into_folds
from dre.models.portfolio import Aggregate
from dre.models.rows import Pooled, Sample
from dre.models.threads import core_share
from dre.settings import Settings

MAX_THREADS = 8  # each holds a partition

Pending = TypeVar("Pending")


@dataclass(frozen=True, repr=False)
class Comparison:
    """The samples of two tables, ready for the models."""

    encoded: Encoded
    sample: Sample
    settings: Settings

    @classmethod
    def of(cls, real: Table, synthetic: Table, settings: Settings, describe: bool = True) -> "Comparison":
        encoded = encode_tables(real, synthetic, settings, describe)
        return cls(encoded, split_into_folds(encoded.pooled, settings), settings)

    @property
    def n_copies(self) -> int:
        return int(self.encoded.copies.max()) + 1


@dataclass(frozen=True, repr=False)
class Scored:
    """One partition. A model alone needs nothing after the weights."""

    side: int
    log_ratios: Floats
    weights: Floats | None
    hashes: Ints | None = None
    nearest: Floats | None = None  # (queries, 2): distances to the nearest of these rows, if they are real
    tallies: dict[str, Ints] | None = None


def score_partition(comparison: Comparison, fitted: Aggregate, side: int, partition: RawTable) -> Scored:
    """A row outside the sample is scored by the fold of its nearest sampled row, which may be its twin."""
    encoded, sample, settings = comparison.encoded, comparison.sample, comparison.settings
    partition = encoded.encoder.nesting.unpacked(partition)
    rows, first = encoded.encoder.replay(partition, side), int(partition.places[0])
    places = encoded.places - first - side * encoded.n_rows[0]  # of the sampled rows, in this partition
    is_here = (places >= 0) & (places < len(rows))
    log_ratios, others = np.empty(len(rows), np.float32), np.ones(len(rows), bool)
    log_ratios[places[is_here]], others[places[is_here]] = fitted.held_out_log_ratios[is_here], False
    if others.any():
        outside = np.flatnonzero(others)
        folds = nearest_folds(sample, rows[outside], generator(settings.seed, f"partition {side} {first}"))
        for fold in range(sample.n_folds):
            log_ratios[outside[folds == fold]] = fitted.log_ratio(rows[outside[folds == fold]], fold)
    recipes = encoded.weight_recipes
    weights = survey_weights(recipes[side].read(partition), partition, recipes[0]) if side < len(recipes) else None
    if encoded.watches is None:
        return Scored(side, log_ratios, weights)
    queries = copy_queries(sample, settings)
    nearest = None if side else two_nearest(sample.rows[queries], places[queries], rows)
    tallies = {name: watch.count(partition, side) for name, watch in encoded.watches.items()}
    return Scored(side, log_ratios, weights, rows.hashes(), nearest, tallies)


def every_partition(
    readers: Sequence[Partitions],
    start: Callable[[int, RawTable], Pending],
    finish: Callable[[Pending], Scored],
    at_once: int,
) -> list[Scored]:
    """The next partition is read only when one of those under way has finished."""
    pending: deque[Pending] = deque()
    done = []
    for side, partition in ((side, partition) for side, read in enumerate(readers) for partition in read()):
        if len(pending) == at_once:
            done.append(finish(pending.popleft()))
        pending.append(start(side, partition))
    return done + [finish(each) for each in pending]


@dataclass(frozen=True, repr=False)
class AllRows:
    pooled: Pooled  # without columns
    log_ratios: Floats
    hashes: Ints
    nearest: Floats  # (queries, 2), among all real rows
    tallies: dict[str, Ints]  # (2, values + 1)


def gather(comparison: Comparison, parts: Sequence[Scored]) -> AllRows:
    sides = [[part for part in parts if part.side == side] for side in (0, 1)]
    weights = np.ones(sum(comparison.encoded.n_rows))
    for side, own in zip(sides, np.split(weights, comparison.encoded.n_rows[:1]), strict=True):
        if len(values := _joined(part.weights for part in side)):
            own[:] = values / values.mean()
    nearest = [part.nearest for part in parts if part.nearest is not None]
    return AllRows(
        Pooled.of_sizes(comparison.encoded.n_rows[0], weights),
        _joined(part.log_ratios for part in parts).astype(float),
        _joined(part.hashes for part in parts),
        np.sort(np.hstack(nearest), axis=1)[:, :2] if nearest else np.empty((0, 2)),
        {
            name: np.array([sum(part.tallies[name] for part in side if part.tallies) for side in sides])
            for name in comparison.encoded.watches or ()
        },
    )


def _joined(arrays: Iterable[np.ndarray | None]) -> np.ndarray:
    return np.concatenate([array for array in arrays if array is not None] or [np.empty(0)])


def score_all_rows(comparison: Comparison, fitted: Aggregate, readers: Sequence[Partitions]) -> AllRows:
    """In this process, a thread to a partition."""
    threads = min(core_share(), MAX_THREADS)
    pa.default_memory_pool().release_unused()
    with threadpool_limits(core_share() // threads, "blas"), ThreadPoolExecutor(threads) as pool:
        start = partial(pool.submit, partial(score_partition, comparison, fitted))
        return gather(comparison, every_partition(readers, start, lambda future: future.result(), threads + 1))
