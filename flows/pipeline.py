"""The pipeline on a cluster: from a release's files to its published report."""

from collections.abc import Callable

from prefect.runtime import flow_run

from dre.linked_pipeline import report_on
from dre.reports.report import Report
from dre.reports.schema import FlowRun
from dre.store.releases import Release
from flows.executor import DaskExecutor
from tasks.stages import PUBLISH


def evaluate_and_publish(release: Release, on_progress: Callable[[int, int], None]) -> Report:
    """The store is written from the flow's own process, so workers need no access to it."""
    sources = {role: release.source(role) for role in release.tables}
    run = DaskExecutor(release.settings, on_progress)
    report = report_on(run, sources, release.settings).with_provenance(
        flow_run=FlowRun(id=str(flow_run.get_id()), name=str(flow_run.get_name())), simulated=release.simulated
    )
    run.submit.members.check_all()
    published = run.call(PUBLISH, report, release)
    on_progress(run.submit.count, run.submit.count)
    return published
