"""The flow behind `dre run`: one release, given by its paths."""

from prefect import flow
from prefect.states import Completed, State

from dre.releases import Release
from dre.reports.schema import Report
from dre.settings import Settings
from flows.announce import ProgressArtifact, announce
from flows.cluster import task_runner
from flows.failures import FAILURE_HOOKS
from flows.pipeline import evaluate_and_publish
from tasks.guard import guarded


@flow(
    name="dre-evaluate",
    flow_run_name="{dataset}/{release}",
    task_runner=task_runner(),
    persist_result=False,
    **FAILURE_HOOKS,
)
@guarded
def evaluate_release(
    real: str,
    synthetic: str,
    dataset: str,
    release: str,
    store: str = "dre-store",
    settings: Settings = Settings(),  # noqa: B008
    holdout: str | None = None,
    cluster: str | None = None,
    simulated: bool = False,
) -> State[Report]:
    """Evaluate a release and publish its report. Prefect stores parameters, so these are paths, never tables."""
    tables = {"real": real, "synthetic": synthetic} | ({"holdout": holdout} if holdout else {})
    job = Release(dataset, release, tables, store, settings, simulated)
    if report := job.current_report():
        return Completed(name="Unchanged", message=f"Version {report.version} is current.", data=report)
    return announce(evaluate_and_publish(job, ProgressArtifact()), store)
