"""The flows that `dre serve` deploys for each data set."""

from prefect import flow, get_run_logger
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, State

from dre.config import load_config
from dre.errors import InputError, StoreError
from dre.names import name_after
from dre.releases import Inbox, Release
from dre.reports.schema import Report
from dre.reports.store import Store
from flows.announce import ProgressArtifact, announce, announce_arrival
from flows.cluster import task_runner
from flows.failures import FAILURE_HOOKS
from flows.pipeline import evaluate_and_publish
from tasks.guard import guarded


def _run_name() -> str:
    parameters = flow_run.get_parameters()
    return f"{parameters['dataset']}/{name_after(parameters['file'])}"


@flow(
    name="dre-release",
    flow_run_name=_run_name,
    task_runner=task_runner(),
    persist_result=False,
    **FAILURE_HOOKS,
)
@guarded
def evaluate_arrival(config: str, dataset: str, file: str, cluster: str | None = None) -> State[Report]:
    """Evaluate a file in a data set's inbox, unless that has been done or the file was refused."""
    inbox = Inbox(load_config(config), dataset)
    release = inbox.release(file)
    if inbox.is_being_written(file):
        return Completed(name="Skipped", message="The file is still being written; it is evaluated when it rests.")
    digests = release.digests()
    if not _is_due(release, digests):
        return Completed(name="Unchanged", message="It has a current report, or was refused and has not changed.")
    try:
        return announce(evaluate_and_publish(release, ProgressArtifact()), release.store)
    except InputError as error:
        if not isinstance(error, StoreError):
            Store(release.store).refuse(dataset, release.name, digests, release.settings)
        raise


@flow(name="dre-sweep", flow_run_name="{dataset} sweep", persist_result=False, **FAILURE_HOOKS)
@guarded
def sweep(config: str, dataset: str) -> list[str]:
    """Announce each file that has no current report. An upgrade of dre alone makes none due."""
    inbox = Inbox(load_config(config), dataset)
    due = []
    for name in inbox.stamps():
        try:
            release = inbox.release(name)
            if _is_due(release, release.digests()):
                due.append(name)
        except StoreError:
            raise
        except InputError:
            due.append(name)  # its own run shows what is wrong, and the others go on
    for name in due:
        emit_event(**announce_arrival(dataset, name))
    get_run_logger().info("%d releases are due.", len(due))
    return due


def _is_due(release: Release, digests: dict[str, str]) -> bool:
    store, key = Store(release.store), (release.dataset, release.name, digests, release.settings)
    return not store.was_refused(*key) and store.current(*key, any_code=True) is None
