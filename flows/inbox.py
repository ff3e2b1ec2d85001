"""The flows that `dre serve` deploys for each data set."""

from collections.abc import Mapping

from prefect import flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.events import emit_event
from prefect.runtime import deployment
from prefect.states import Completed, State

from dre.config import load_config
from dre.errors import InputError, ReleaseError, StoreError
from dre.io.databases import Input
from dre.reports.report import Report
from dre.settings import Settings
from dre.store.releases import Inbox
from dre.store.versions import Store
from dre.words import listed
from flows.announce import ProgressArtifact, announce, announce_arrival
from flows.cluster import task_runner
from flows.failures import FAILURE_HOOKS, retried_later
from flows.pipeline import evaluate_and_publish
from flows.runs import RELEASE_FLOW, SWEEP_FLOW, already_due, find_runs, in_states, run_name
from tasks.guard import guarded

_STARTED = in_states("RUNNING", "COMPLETED", "FAILED", "CRASHED")
# Version 0.1.0 cancelled its open runs with this message when it was stopped, though no operator had asked.
_CANCELLED_BY_PREFECT = "Runner is shutting down."


@flow(name=RELEASE_FLOW, flow_run_name=run_name, task_runner=task_runner(), persist_result=False, **FAILURE_HOOKS)
@guarded
def evaluate_arrival(
    config: str, dataset: str, file: str, cluster: str | None = None, trusted_network: bool = False
) -> State[Report]:
    """Evaluate a file in a data set's inbox and publish its report, unless it has a current one.

    Args:
        config: The path of dre.toml. Leave it as it is.
        dataset: The data set's name in dre.toml. Leave it as it is.
        file: The release: the name of a file or folder in the data set's inbox, or its full path.
        cluster: The address of a Dask scheduler. Leave it empty for a local cluster.
        trusted_network: Allow a cluster on another host that does not use TLS.
    """
    with retried_later():
        inbox = Inbox(load_config(config), dataset)
        name = inbox.name_of(file)
        release = inbox.release(name)
        if inbox.is_being_written(name):
            return Completed(name="Skipped", message="The file is still being written; it is evaluated when it rests.")
        if awaited := release.awaited_tables():
            message = f"The folder lacks {listed(awaited)}, which a link names; it is evaluated once it is whole."
            return Completed(name="Skipped", message=message)
        digests = inbox.digests(release)
        try:
            if report := release.current_report(digests, any_code=True):
                return announce(report, release.store, is_new=False)
            return announce(evaluate_and_publish(release, ProgressArtifact()), release.store)
        except ReleaseError:
            # Only the sweep reads this. A run that someone asks for reads the file again, and fails with its reason.
            Store(release.store).refuse(dataset, release.name, digests, release.settings)
            raise


@flow(name=SWEEP_FLOW, flow_run_name=run_name, persist_result=False, **FAILURE_HOOKS)
@guarded
def sweep(config: str, dataset: str) -> list[str]:
    """Start a run for each file in the inbox that has no current report and was neither refused nor cancelled.

    Args:
        config: The path of dre.toml. Leave it as it is.
        dataset: The data set's name in dre.toml. Leave it as it is.
    """
    with retried_later():
        inbox = Inbox(load_config(config), dataset)
        names, left_alone = inbox.stamps(), _queued(inbox) | _cancelled(inbox)
        # A fault in what all releases share ends the sweep, once, and is not blamed on each of them.
        settings, references = inbox.config.settings_for(dataset), inbox.open_references()
        due = [name for name in names if name not in left_alone and _is_due(inbox, name, references, settings)]
    for name in due:
        emit_event(**announce_arrival(dataset, name))
    get_run_logger().info("%d releases are due.", len(due))
    return due


def _is_due(inbox: Inbox, name: str, references: Mapping[str, Input], settings: Settings) -> bool:
    """An upgrade of dre alone makes no release due."""
    try:
        release = inbox.release(name, references)
        if release.awaited_tables():
            return False
        digests = inbox.digests(release)
        was_refused = Store(release.store).was_refused(release.dataset, release.name, digests, settings)
        return not was_refused and release.current_report(digests, any_code=True) is None
    except StoreError:
        raise
    except InputError:
        return True  # Its own run shows what is wrong, and the other releases go on.


def _queued(inbox: Inbox) -> set[str]:
    """The files whose run is waiting for its turn. The sweep's deployment has the same name as theirs."""
    with get_client(sync_client=True) as client:
        runs = find_runs(client, already_due(), RELEASE_FLOW, name=[deployment.name or ""])
    return {inbox.name_of(run.parameters.get("file", "")) for run in runs}


def _cancelled(inbox: Inbox) -> set[str]:
    """The files whose run an operator cancelled, and which have been neither changed nor run since."""
    names, own = set(), [deployment.name or ""]
    with get_client(sync_client=True) as client:
        for run in find_runs(client, in_states("CANCELLING", "CANCELLED"), RELEASE_FLOW, name=own):
            name, state = inbox.name_of(run.parameters.get("file", "")), run.state
            if state and state.message != _CANCELLED_BY_PREFECT and inbox.is_unchanged_since(name, state.timestamp):
                later = {"name": {"any_": [run_name(run.parameters)]}, "start_time": {"after_": state.timestamp}}
                if not find_runs(client, later | _STARTED, RELEASE_FLOW, name=own):
                    names.add(name)
    return names
