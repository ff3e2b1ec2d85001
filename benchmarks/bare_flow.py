"""What any Prefect flow on a local Dask cluster costs: `python bare_flow.py TASKS`. Imports nothing of dre."""

import sys

from prefect import flow, task
from prefect_dask import DaskTaskRunner

CLUSTER = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@task
def nothing(number: int) -> int:
    return number


@flow(task_runner=DaskTaskRunner(cluster_kwargs=CLUSTER | {"worker_dashboard_address": "127.0.0.1:0"}))
def bare(n_tasks: int) -> None:
    nothing.map(range(n_tasks)).result()


if __name__ == "__main__":
    bare(int(sys.argv[1]))
