"""Partitions, which say where a run of rows can be read, and the batches in which those rows are held."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dre import limits
from dre.columns.arrow_types import stacked
from dre.columns.raw import Extent, RawTable
from dre.models.arrays import Ints
from dre.settings import Settings

MIN_PARTITION_ROWS = 50_000  # Fewer would not be worth a task.


@dataclass(frozen=True, repr=False)
class Span:
    """So many rows, from this part of this file."""

    file: str
    extent: Extent
    n_rows: int
    names: Sequence[str] = ()  # These are the table's columns, unless a Parquet footer gives them.


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of a table, and one task's work.

    Its `spans` are its address: any process that reaches the files can read it. For a process that cannot, it carries
    its `cells` instead. It needs neither if the sample holds all its rows.
    """

    first_row: int
    n_rows: int
    spans: tuple[Span, ...] = field(default=(), repr=False)
    cells: RawTable | None = field(default=None, repr=False)

    @classmethod
    def carrying(cls, batch: RawTable) -> Partition:
        return cls(int(batch.row_numbers[0]), len(batch), cells=batch)

    def __str__(self) -> str:
        return f"rows {self.first_row + 1:,} to {self.first_row + self.n_rows:,}"


def partition_rows(settings: Settings) -> int:
    """The rows of a batch. A partition has at least as many, unless it is a table's last."""
    return max(settings.training_rows, MIN_PARTITION_ROWS)


def into_partitions(spans: Iterable[Span], settings: Settings) -> tuple[Partition, ...]:
    """Group a table's spans, given in order, into partitions that are worth a task each."""
    partitions, waiting, first_row, n_rows = list[Partition](), list[Span](), 0, 0
    for span in spans:
        if n_rows >= partition_rows(settings) and span.n_rows:
            partitions.append(Partition(first_row, n_rows, tuple(waiting)))
            waiting, first_row, n_rows = [], first_row + n_rows, 0
        waiting.append(span)
        n_rows += span.n_rows
    return (*partitions, Partition(first_row, n_rows, tuple(waiting)))


def in_batches(pieces: Iterable[RawTable], size: int, first_row: int = 0) -> Iterator[RawTable]:
    """Number the rows of one or more pieces of any size, and give them `size` at a time."""
    waiting: list[RawTable] = []
    done, seen, n_bytes = first_row, first_row, 0
    for piece in pieces:
        waiting.append(replace(piece, row_numbers=np.arange(seen, seen + len(piece)), extent=None))
        seen += len(piece)
        limits.check_shape(seen, len(piece.names))
        while seen - done > size:
            held, done = joined(waiting), done + size
            waiting = [_sliced(held, slice(size, len(held)))]
            yield taken(_sliced(held, slice(0, size)), np.arange(size))
        n_bytes = n_bytes + piece.cells.get_total_buffer_size() if len(waiting) > 1 else 0
        limits.check_partition_size(n_bytes)
    yield joined(waiting) if done == first_row else taken(joined(waiting), np.arange(seen - done))


def joined(parts: Sequence[RawTable]) -> RawTable:
    """The rows of several parts of one table, one part after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    columns = [stacked([part.cells.column(index) for part in parts]) for index in range(len(first.names))]
    by_row: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _by_row(first)}
    return replace(
        first,
        cells=pa.table(columns, names=first.names),
        has_footer=any(part.has_footer for part in parts),
        **by_row,
    )


def taken(table: RawTable, rows: Ints) -> RawTable:
    """A copy of some rows, which neither keeps the other rows alive nor carries them to a worker."""
    columns = [column.take(rows) for column in table.cells.columns]
    for index, column in enumerate(columns):
        if pa.types.is_dictionary(column.type) and any(len(chunk.dictionary) > len(rows) for chunk in column.chunks):
            columns[index] = column.cast(column.type.value_type).dictionary_encode().cast(column.type)
    return _with_rows(table, rows, pa.table(columns, names=table.names))


def _sliced(table: RawTable, rows: slice) -> RawTable:
    return _with_rows(table, rows, table.cells[rows])


def _with_rows(table: RawTable, rows: slice | Ints, cells: pa.Table) -> RawTable:
    return replace(table, cells=cells, **{name: getattr(table, name)[rows] for name in _by_row(table)})


def _by_row(table: RawTable) -> list[str]:
    """The attributes that hold a number for each row."""
    return [name for name in ("row_numbers", "replicates", "unit_keys") if getattr(table, name) is not None]
