"""The two passes over a table: one to sample it, and one to score its rows.

Workers that can reach the files read their own partitions. For those that cannot, this process reads and sends them.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any

from dre import stages
from dre.checks.disclosure.joining import Tallies, tallied
from dre.checks.disclosure.ledger import Ledger
from dre.executor import Answer, Executor, Later, itself
from dre.io.grouping import Grouping
from dre.io.partitions import Partition
from dre.io.sampling import Outline
from dre.io.sources import Source
from dre.models.threads import core_share
from dre.reports.rows import RowScores
from dre.reports.schema import InputRecord
from dre.scoring import Scored
from dre.settings import ROWS, Settings

MAX_THREADS = 8  # Each thread of the local executor holds a partition.
# Until they are merged, the results of so many partitions wait on the workers, with the hashes of all their rows.
SCORED_AT_ONCE = 3


class Ingestion:
    """The first pass over a table. On a cluster it starts at once, so that several tables are read side by side."""

    outline: Outline  # This is known once `sample` has returned.

    def __init__(self, run: Executor, source: Source, settings: Settings) -> None:
        self.settings = settings
        self._start(run, source)

    def _start(self, run: Executor, source: Source) -> None:
        self.source = source
        self.on_workers: Later | None = None  # This is the source as workers have it, if any of them can reach it.
        self._planned: tuple[Partition, ...] = ()
        self._started: list[Later] = []
        if source.is_shareable and run.can_reach(source):
            self.source, self._planned = source.planned(self.settings)
            self.on_workers = run(stages.locate, self.source)
            self._started = [run(stages.ingest, self.on_workers, *each, True) for each in self._arguments()]

    def _arguments(self) -> list[tuple[Any, ...]]:
        """Those of the stage `ingest` for each planned partition, or for the whole table."""
        role, n_rows = self.source.role, sum(each.n_rows for each in self._planned)
        return [
            (partition, n_rows, self.settings, f"{role} {partition}" if len(self._planned) > 1 else role)
            for partition in self._planned or [None]
        ]

    def sample(self, run: Executor) -> Later:
        """Finish the pass. The sample is not kept here, so its memory is freed once it is encoded."""
        started, self._started = self._started or [None], []
        were_read = [run.request(later, bool) for later in started]
        parts = [
            later if was_read() else run.here(stages.ingest, self.source, *arguments, False)
            for later, was_read, arguments in zip(started, were_read, self._arguments(), strict=True)
        ]
        sampled = run.merged(stages.merge_samples, parts, self.settings)
        self.outline = run.fetch(sampled, attrgetter("outline"))
        self.source.check_unchanged()
        return sampled

    def grouped(self, run: Executor, grouping: Grouping | None, sampled: Later | None = None) -> Later:
        """The sample in whole units. A table is read again only if it was `sampled` by single rows, and not whole."""
        is_whole = sampled is not None and self.outline.n_rows <= self.settings.training_rows
        if grouping and not self.source.grouping and not is_whole:
            sampled = None
            self._start(run, replace(self.source, grouping=grouping))
        sampled = self.sample(run) if sampled is None else sampled
        return run(stages.group, sampled, grouping, self.settings, self.source.role) if grouping else sampled

    def partitions(self) -> Iterator[Partition]:
        """The partitions of the second pass. One that no worker can read is read now, and carries its cells."""
        if self.outline.n_rows <= self.settings.training_rows:
            yield Partition(0, self.outline.n_rows)
        elif self.on_workers and self.outline.partitions:
            yield from self.outline.partitions
        else:
            yield from map(Partition.carrying, filter(len, self.source.batches(self.settings)))

    def check_second_pass(self) -> None:
        if self.outline.n_rows > self.settings.training_rows:
            self.source.check_unchanged()


def input_records(tables: Mapping[str, Ingestion]) -> dict[str, InputRecord]:
    """A plain hash is given for the release alone, and not if it is the real table."""
    digests = {"synthetic": tables["synthetic"].source.digest}
    return {
        role: InputRecord(
            file_name=table.source.file_name,
            rows=table.outline.n_rows,
            sha256=None if digests.get(role) == tables["real"].source.digest else digests.get(role),
        )
        for role, table in tables.items()
    }


class Scoring:
    """The second pass over all the tables. The real table is read once, however many others it is compared with."""

    def __init__(
        self,
        run: Executor,
        tables: Mapping[str, Ingestion],
        fitted: Mapping[str, tuple[Later, Later]],
        searched: Mapping[str, Later],
    ) -> None:
        self.run, self.tables, self.fitted, self.searched = run, tables, fitted, searched
        self._ledgers = {role: Ledger() for role in fitted}
        self.rows = RowScores(tables["real"].outline.n_rows)
        self._of_sent_partitions = Scored({})

    def finish(self) -> tuple[Later, RowScores, dict[str, Tallies]]:
        """The merged summaries, the scores of the real and the synthetic rows, and each comparison's joined ledger."""
        for role, searched in self.searched.items():
            for topics in self.run.fetch(searched, attrgetter("entries")):
                self._ledgers[role].add(topics)
        for _, model in self.fitted.values():
            self.run.fetch(model, bool)  # No partition should wait in memory while the models train.
        work = ((role, each) for role in ("real", *self.fitted) for each in self.tables[role].partitions())
        with self.run.side_by_side(min(core_share(), MAX_THREADS)):
            scored = self.run.merged(stages.merge_summaries, self._summaries(work), at_once=SCORED_AT_ONCE)
        for table in self.tables.values():
            table.check_second_pass()
        n_rows = {role: table.outline.n_rows for role, table in self.tables.items()}
        is_in_order = ROWS in self.tables["real"].settings.order
        tallies = {
            role: tallied(self._ledgers[role], n_rows[role] / n_rows["real"], is_in_order) for role in self.searched
        }
        return scored, self.rows, tallies

    def _summaries(self, work: Iterable[tuple[str, Partition]]) -> Iterator[Later]:
        yield from self._in_order(work)
        if self._of_sent_partitions.summaries:
            yield self._of_sent_partitions

    def _in_order(self, work: Iterable[tuple[str, Partition]]) -> Iterator[Later]:
        """Only a few partitions are under way at once, and their scores are written in the order of their rows."""
        pending: deque[tuple[str, Partition, Later, Answer]] = deque()
        for role, partition in work:
            later, is_sent = self._start(role, partition), partition.cells is not None
            pending.append((role, partition, later, self.run.request(later, itself if is_sent else _without_summaries)))
            # An address takes no memory, so enough of them can wait that one slow partition leaves no worker idle.
            while len(pending) >= self.run.window * (1 if is_sent else 3):
                yield from self._collect(*pending.popleft())
        while pending:
            yield from self._collect(*pending.popleft())

    def _start(self, role: str, partition: Partition) -> Later:
        source = self.tables[role].on_workers if partition.spans else None
        side, fitted = (0, self.fitted) if role == "real" else (1, {role: self.fitted[role]})
        # The sampled rows have been searched already, and a table that fits its sample has no others.
        has_others = source is not None or partition.cells is not None
        searched = {name: each for name, each in self.searched.items() if name in fitted and has_others}
        return self.run(stages.score_partition, source, partition, side, fitted, searched, f"{role} {partition}")

    def _collect(self, role: str, partition: Partition, later: Later, answer: Answer) -> Iterator[Later]:
        """Write a partition's scores, and pass on its summary to be merged on the workers.

        A cluster keeps a task's arguments for as long as another task depends on it. So if the partition was sent,
        its summary is fetched and merged here instead.
        """
        scored = answer()
        if scored is None:
            table = self.tables[role]
            batches = table.source.batches_of(partition, table.settings)
            yield from self._in_order((role, Partition.carrying(batch)) for batch in batches)
            return
        if scored.log_ratios is not None:
            self.rows.append(scored.log_ratios)
        for compared, topics in scored.entries:
            self._ledgers[compared].add(topics)
        if partition.cells is not None:
            self._of_sent_partitions = Scored.merged([self._of_sent_partitions, scored])
        else:
            yield later


def _without_summaries(scored: Scored | None) -> Scored | None:
    return scored and replace(scored, summaries={})
