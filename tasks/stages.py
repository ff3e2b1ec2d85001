"""A Prefect task for each stage of the pipeline, and one that publishes."""

import asyncio
import os
from collections.abc import Sequence
from typing import Any

from distributed import get_worker
from prefect import Task, get_run_logger

from dre import stages
from dre.features.comparison import Comparison
from dre.io.sources import Source
from dre.models.family import Candidates
from dre.models.portfolio import AnyFamily
from dre.reports.report import Report
from dre.store.releases import Release
from dre.store.versions import Store
from tasks.devices import OnDevice, opened
from tasks.guard import as_task

REACH_SECONDS = 10


def prepare(family: AnyFamily, comparison: Comparison) -> object:
    return _for_travel(family, stages.prepare(family, comparison))


def train(family: AnyFamily, shared: object, variant: str) -> object:
    get_run_logger().info("Training on worker %s, process %s", get_worker().address, os.getpid())
    return _for_travel(family, stages.train(family, opened(shared), variant))


def score_sample(family: AnyFamily, comparison: Comparison, fits: Sequence[object]) -> Candidates:
    return stages.score_sample(family, comparison, [opened(fit) for fit in fits])


def _for_travel(family: AnyFamily, result: object) -> object:
    return OnDevice(result) if family.settings.device == "cuda" else result


# These stages may run on a GPU, so their tasks pack and unpack what travels between them.
ON_DEVICES: dict[stages.Stage, stages.Stage] = {
    stages.prepare: prepare,
    stages.train: train,
    stages.score_sample: score_sample,
}
TASKS: dict[stages.Stage, Task[..., Any]] = {
    stage: as_task(ON_DEVICES.get(stage, stage), names.task) for stage, names in stages.STAGES.items()
}


def publish(report: Report, release: Release) -> Report:
    return Store(release.store).publish(report, release.dataset, release.name, release.digests())


PUBLISH = as_task(publish, "publish")


async def reaches(source: Source) -> bool:
    """Whether this worker can read a table. Storage that it cannot reach may take minutes to say so."""
    try:
        return await asyncio.wait_for(asyncio.to_thread(source.is_reachable), REACH_SECONDS)
    except TimeoutError:
        return False
