"""The pipeline: from a release's files to its published report."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from prefect.futures import PrefectFuture
from prefect.runtime import flow_run

from dre import stages
from dre.columns.raw import RawTable, Table
from dre.errors import InputError
from dre.models.portfolio import FAMILIES, families
from dre.reports.schema import FlowRun, Report
from dre.settings import Settings
from dre.store.releases import Release
from dre.store.versions import Digests
from dre.streaming import Scored, every_partition
from flows.submit import Submitter
from tasks import models, reports, tables

Later = PrefectFuture[Any]


def evaluate_and_publish(release: Release, digests: Digests, on_progress: Callable[[int, int], None]) -> Report:
    """Files are read and written here, in the flow's process, so workers need no disk in common with it."""
    settings, start = release.settings, time.perf_counter()
    raw = {role: tables.ingest(path, role, settings, digests[role]) for role, path in release.tables.items()}
    ingesting, submit = time.perf_counter() - start, Submitter(on_progress)
    if settings.device == "cuda" and not submit.has_gpu:
        raise InputError("The setting device is cuda, but the cluster has no GPU worker. Use --device auto.")

    comparison = submit(tables.encode, raw["real"], raw["synthetic"], settings)
    n_copies = submit.peek(comparison, attrgetter("n_copies"))  # bad input ends the run here
    fitted = fit(submit, comparison, settings)
    all_rows, card = measure(submit, comparison, fitted, raw["real"], raw["synthetic"])

    holdout = None
    if "holdout" in raw:
        held = submit(tables.encode_holdout, raw["real"], raw["holdout"], settings, stage="encode")
        _, holdout = measure(submit, held, fit(submit, held, settings), raw["real"], raw["holdout"])
    parts = [submit(tables.one_copy, comparison, index) for index in range(n_copies) if n_copies > 1]
    copies = [submit(reports.score_copy, part, fit(submit, part, settings)) for part in parts]

    reporting = submit(reports.report, comparison, fitted, all_rows, card, holdout, copies, stages.input_records(raw))
    report = submit.peek(reporting, lambda report: report).with_provenance(
        timings=stages.timings([("ingest", ingesting), *submit.spans()]),
        flow_run=FlowRun(id=str(flow_run.get_id()), name=str(flow_run.get_name())),
        simulated=release.simulated,
    )
    on_progress(submit.count, submit.count)
    submit.members.check_all()
    return reports.publish(report, release, digests)


def fit(submit: Submitter, comparison: Later, settings: Settings) -> Later:
    """For each family: the shared work, one task for each λ or other variant, then every row's scores."""
    candidates, shared = [], None
    for family in families(settings):
        on_gpu = family.runs_on_gpu and submit.has_gpu and settings.device != "cpu"
        family = replace(family, settings=settings.model_copy(update={"device": "cuda" if on_gpu else "cpu"}))
        where: dict[str, Any] = {"stage": family.name, "on_gpu": on_gpu}
        # Were a long task to take the other workers first, all the short λ tasks would queue on one.
        shared = submit(models.prepare, family, comparison, **where, after=shared)
        fits = [submit(models.train, family, shared, name, **where) for name in family.variants()]
        candidates.append(submit(models.score, family, comparison, fits, **where))
    return submit(models.aggregate, comparison, candidates)


def measure(submit: Submitter, comparison: Later, fitted: Later, *sides: Table) -> tuple[Later | None, Later]:
    """The scores of all rows, where the sample does not hold them, and the scorecard."""
    test, all_rows = submit(reports.run_test, comparison, stage="test"), None
    if any(table.is_sampled for table in sides):
        submit.peek(fitted, bool)
        submit.forget(FAMILIES)
        all_rows = submit(models.gather, comparison, score_partitions(submit, comparison, fitted, sides))
    copying = submit(reports.check_copying, comparison, all_rows, stage="copying")
    return all_rows, submit(reports.measure, comparison, fitted, all_rows, test, copying)


def score_partitions(submit: Submitter, comparison: Later, fitted: Later, sides: Sequence[Table]) -> list[Scored]:
    """The scheduler keeps a task's partition for as long as its result, so each result is fetched and let go."""

    def start(side: int, partition: RawTable) -> Later:
        name = f"{('real', 'other')[side]} rows {partition.places[0] + 1:,} to {partition.places[-1] + 1:,}"
        return submit(models.score_partition, comparison, fitted, side, partition, name, stage="score partitions")

    return every_partition([table.partitions for table in sides], start, submit.take, submit.n_workers * 3 // 2 + 1)
