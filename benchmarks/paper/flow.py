"""The Prefect flow that computes units on Dask."""

import sys
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from benchmarks.paper.units import Unit
from flows.cluster import task_runner
from flows.submit import Submitter


@task(cache_policy=NO_CACHE, task_run_name="{unit.name}")
def compute_unit(unit: Unit, results: Path) -> None:
    unit.save(results)


def run_flow(name: str, units: list[Unit], results: Path, cluster: str | None) -> None:
    # The units stay out of the parameters, which the server stores and limits in size.
    @flow(name=f"paper-{name}", task_runner=task_runner())
    def experiment(results: Path, cluster: str | None) -> None:
        submit = Submitter(on_progress=lambda done, total: None)
        futures: list[Any] = [
            submit(compute_unit, unit, results, on_gpu=submit.has_gpu and unit.runs_on_gpu) for unit in units
        ]
        for done, future in enumerate(futures, 1):
            future.result()
            print(f"{name}: {done} of {len(units)} units done", file=sys.stderr, flush=True)

    experiment(results, cluster)
