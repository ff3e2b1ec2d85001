"""The flow behind `dre run`: one release, given by its paths."""

from prefect import flow
from prefect.states import State

from dre.reports.schema import Report
from dre.settings import Settings
from dre.store.releases import Release
from flows.announce import ProgressArtifact, announce
from flows.cluster import task_runner
from flows.failures import FAILURE_HOOKS, record_process
from flows.network import check_address
from flows.pipeline import evaluate_and_publish
from flows.runs import EVALUATE_FLOW, run_name
from tasks.guard import guarded

# Prefect stores a flow's parameters and sends them to every worker. So `dre run` passes its URLs without their
# credentials, and leaves the whole ones here, under the parameters' names.
whole_locations: dict[str, str] = {}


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
    check_address(cluster, trusted_network)
    given = {"real": real, "synthetic": synthetic} | ({"holdout": holdout} if holdout else {})
    tables = {role: whole_locations.get(role, path) for role, path in given.items()}
    job = Release(dataset, release, tables, whole_locations.get("store", store), settings, simulated)
    digests = job.digests()
    if report := job.current_report(digests):
        return announce(report, job.store, is_new=False)
    return announce(evaluate_and_publish(job, digests, ProgressArtifact()), job.store)
