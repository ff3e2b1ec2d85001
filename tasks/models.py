"""Training and aggregation."""

import os
from collections.abc import Sequence
from dataclasses import replace

from distributed import get_worker
from prefect import get_run_logger

from dre import stages
from dre.models.family import Candidates
from dre.models.portfolio import Aggregate, AnyFamily
from tasks.guard import stage


@stage("prepare {family.name}")
def prepare(family: AnyFamily, comparison: stages.Comparison) -> object:
    return family.prepare(comparison.sample)


@stage("train {family.name} {variant}")
def train(family: AnyFamily, shared: object, variant: str) -> object:
    get_run_logger().info("Training on worker %s, process %s", get_worker().address, os.getpid())
    return family.train(shared, family.variants()[variant])


@stage("score {family.name}")
def score(family: AnyFamily, comparison: stages.Comparison, fits: Sequence[object]) -> Candidates:
    """The models stay behind: a report needs only their held-out scores."""
    return replace(family.score(comparison.sample, fits), predict=None)


@stage()
def aggregate(comparison: stages.Comparison, candidates: Sequence[Candidates]) -> Aggregate:
    return stages.combine(comparison, candidates)
