"""The direct path: every stage in this process."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call
from typing import Any, ParamSpec, TypeVar

import pyarrow as pa
from threadpoolctl import threadpool_limits

from dre import stages
from dre.checks.fidelity import two_sample
from dre.checks.scorecard import Scorecard
from dre.columns.declarations import with_sdv_metadata
from dre.columns.raw import Partitions, Table
from dre.errors import InputError
from dre.features.encoded import encode_tables
from dre.io.sources import Source
from dre.models.portfolio import Aggregate, families, fit_family
from dre.models.threads import core_share
from dre.reports.schema import Report
from dre.settings import Settings
from dre.store.history import Standing, ranking
from dre.streaming import AllRows, Comparison, score_all_rows
from dre.urls import without_secrets

SIDE_BY_SIDE_CELLS = 20_000_000

Progress = Callable[[str], None]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def evaluate(
    real: Source,
    synthetic: Source,
    *,
    holdout: Source | None = None,
    settings: Settings | None = None,
    metadata: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Judge a synthetic table against the real one. Any field of `Settings` may be given as a keyword.

    A table is a path or URL, a pandas, Polars or Arrow table, or an array. `holdout` is real data that the
    synthesizer never saw, `metadata` an SDV metadata file, and `progress` is told of each stage as it starts.
    """
    run = _Run(_settings(settings, metadata, options), progress)
    return run.report(real, synthetic, holdout)


def compare(
    real: Source,
    candidates: Mapping[str, Source] | Sequence[Source],
    *,
    settings: Settings | None = None,
    metadata: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[Standing]:
    """Rank releases of one real table, the best first."""
    if not isinstance(candidates, Mapping):
        candidates = dict(zip(_candidate_names(candidates), candidates, strict=True))
    if not candidates:
        raise InputError("There is no candidate to compare. Give at least one release.")
    run = _Run(_settings(settings, metadata, options), progress)
    table = run.ingest(real, "real")
    return ranking({name: run.report(table, source) for name, source in candidates.items()})


def _candidate_names(sources: Sequence[Source]) -> list[str]:
    """Each one's path without credentials, or its place in the list, or both where two paths would look alike."""
    names = [
        without_secrets(os.fspath(source)) if isinstance(source, str | os.PathLike) else str(place)
        for place, source in enumerate(sources)
    ]
    return [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names)]


def two_sample_test(
    real: Source, synthetic: Source, *, settings: Settings | None = None, **options: Any
) -> two_sample.TwoSampleTest:
    """The report's test of "both tables have one distribution", alone."""
    run = _Run(_settings(settings, None, options), None)
    encoded = encode_tables(run.ingest(real, "real"), run.ingest(synthetic, "synthetic"), run.settings, describe=False)
    return two_sample.two_sample_test(encoded.pooled, run.settings)


def _settings(base: Settings | None, metadata: str | os.PathLike[str] | None, options: Mapping[str, Any]) -> Settings:
    settings = Settings.checked({**(base.model_dump() if base else {}), **options})
    return settings if metadata is None else with_sdv_metadata(settings, os.fspath(metadata))


class _Run:
    def __init__(self, settings: Settings, progress: Progress | None) -> None:
        self.settings, self.progress = settings, progress
        self.spans: list[tuple[str, float]] = []

    def timed(
        self, name: str, stage: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if self.progress:
            self.progress(name)
        start = time.perf_counter()
        result = stage(*args, **kwargs)
        self.spans.append((name, time.perf_counter() - start))
        return result

    def ingest(self, source: Source, role: str) -> Table:
        return source if isinstance(source, Table) else self.timed("ingest", stages.ingest, source, role, self.settings)

    def report(self, real: Source, synthetic: Source, holdout: Source | None = None) -> Report:
        sources = {"real": real, "synthetic": synthetic} | ({} if holdout is None else {"holdout": holdout})
        tables = {role: self.ingest(source, role) for role, source in sources.items()}
        inputs, held = stages.input_records(tables), None
        comparison = self.timed("encode", stages.encode, tables["real"], tables["synthetic"], self.settings)
        if holdout is not None:
            held = self.timed("encode", stages.encode_holdout, tables["real"], tables["holdout"], self.settings)
        readers = {role: table.partitions for role, table in tables.items()}
        del tables  # frees the raw cells before any model trains
        pa.default_memory_pool().release_unused()
        reference = self.measure(held, [readers["real"], readers["holdout"]])[-1] if held else None
        measured = self.measure(comparison, [readers["real"], readers["synthetic"]])
        parts = (stages.one_copy(comparison, index) for index in range(comparison.n_copies))
        copies = [stages.score_copy(part, self.fit(part)[0]) for part in parts] if comparison.n_copies > 1 else []
        report = self.timed("report", stages.report, comparison, *measured, reference, copies, inputs)
        return report.with_provenance(timings=stages.timings(self.spans))

    def measure(
        self, comparison: Comparison, readers: Sequence[Partitions]
    ) -> tuple[Aggregate, AllRows | None, Scorecard]:
        test = partial(self.timed, "test", stages.run_test, comparison)
        if comparison.encoded.is_sampled:
            fitted, (tested,) = self.fit(comparison, [test])
            all_rows = self.timed("score partitions", score_all_rows, comparison, fitted, readers)
            copied = self.timed("copying", stages.check_copying, comparison, all_rows)
        else:
            copying = partial(self.timed, "copying", stages.check_copying, comparison)
            (fitted, (tested, copied)), all_rows = self.fit(comparison, [test, copying]), None
        return fitted, all_rows, self.timed("measure", stages.measure, comparison, fitted, all_rows, tested, copied)

    def fit(self, comparison: Comparison, others: Sequence[Callable[[], Any]] = ()) -> tuple[Aggregate, list[Any]]:
        """Side by side with other stages, which fills the cores; on a large table in turn, which saves memory."""
        sample = comparison.sample
        jobs: list[Callable[[], Any]] = [
            partial(self.timed, each.name, fit_family, each, sample) for each in families(self.settings)
        ]
        if sample.rows.ranks.size + sample.rows.codes.size > SIDE_BY_SIDE_CELLS:
            done = [job() for job in (*jobs, *others)]
        else:
            with threadpool_limits(max(1, core_share() // 2), "blas"), ThreadPoolExecutor(3) as pool:
                done = list(pool.map(call, (*jobs, *others)))
        return self.timed("aggregate", stages.combine, comparison, done[: len(jobs)]), done[len(jobs) :]
