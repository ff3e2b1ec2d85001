"""Training and aggregation."""

import os
from collections.abc import Sequence
from dataclasses import replace

from distributed import get_worker
from prefect import get_run_logger

from dre import stages, streaming
from dre.columns.raw import RawTable
from dre.models.family import Candidates
from dre.models.portfolio import Aggregate, AnyFamily
from tasks.devices import OnDevice, opened
from tasks.guard import stage


@stage("prepare {family.name}")
def prepare(family: AnyFamily, comparison: stages.Comparison) -> object:
    return _result(family, family.prepare(comparison.sample))


@stage("train {family.name} {variant}")
def train(family: AnyFamily, shared: object, variant: str) -> object:
    get_run_logger().info("Training on worker %s, process %s", get_worker().address, os.getpid())
    return _result(family, family.train(opened(shared), family.variants()[variant]))


def _result(family: AnyFamily, value: object) -> object:
    return OnDevice(value) if family.settings.device == "cuda" else value


@stage("score {family.name}")
def score(family: AnyFamily, comparison: stages.Comparison, fits: Sequence[object]) -> Candidates:
    """The models stay behind, unless rows are left to score."""
    candidates = family.score(comparison.sample, [opened(fit) for fit in fits])
    return candidates if comparison.encoded.is_sampled else replace(candidates, predict=None)


@stage()
def aggregate(comparison: stages.Comparison, candidates: Sequence[Candidates]) -> Aggregate:
    return stages.combine(comparison, candidates)


@stage("score {name}")
def score_partition(
    comparison: stages.Comparison, fitted: Aggregate, side: int, partition: RawTable, name: str
) -> streaming.Scored:
    return streaming.score_partition(comparison, fitted, side, partition)


gather = stage("gather partitions")(streaming.gather)
