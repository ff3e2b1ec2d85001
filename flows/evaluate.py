"""The flow behind `dre run`: one release, given by its paths."""

from prefect import flow
from prefect.states import State

from dre.reports.report import Report
from dre.settings import Settings
from dre.store.releases import Release
from flows.announce import ProgressArtifact, announce
from flows.cluster import task_runner
from flows.failures import FAILURE_HOOKS, record_process
from flows.handover import handed_over
from flows.pipeline import evaluate_and_publish
from flows.runs import EVALUATE_FLOW, run_name
from tasks.guard import guarded


@flow(
    name=EVALUATE_FLOW,
    flow_run_name=run_name,
    task_runner=task_runner(),
    persist_result=False,
    on_running=[record_process],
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
    trusted_network: bool = False,
    simulated: bool = False,
) -> State[Report]:
    """Evaluate a release and publish its report. Prefect stores these parameters, so put no credential in a URL.

    Args:
        real: The path or URL of the real table.
        synthetic: The path or URL of the release.
        dataset: The data set's name in the store.
        release: The release's name in the store.
        store: The folder or URL where reports are published.
        settings: The settings of the evaluation.
        holdout: The path or URL of real rows that the synthesizer never saw.
        cluster: The address of a Dask scheduler. Leave it empty for a local cluster.
        trusted_network: Allow a cluster on another host that does not use TLS.
        simulated: Mark the report as one on simulated data.
    """
    tables = {"real": real, "synthetic": synthetic} | ({"holdout": holdout} if holdout else {})
    job = handed_over() or Release(dataset, release, tables, store, settings, simulated)
    if report := job.current_report(job.digests()):
        return announce(report, job.store, is_new=False)
    return announce(evaluate_and_publish(job, ProgressArtifact()), job.store)
