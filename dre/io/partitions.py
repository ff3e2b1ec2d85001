"""Cutting a table into partitions, and sampling it, in ways that do not depend on how it was stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dre import limits
from dre.columns.arrow_types import stacked
from dre.columns.raw import Partitions, RawTable, Table
from dre.models.arrays import Ints, generator
from dre.settings import Settings

MIN_PARTITION_ROWS = 50_000  # fewer would not be worth a task


def partition_rows(settings: Settings) -> int:
    return max(settings.training_rows, MIN_PARTITION_ROWS)


def repartition(pieces: Iterable[RawTable], size: int) -> Iterator[RawTable]:
    """Partitions of `size` rows and a last of the rest, from at least one piece of any size."""
    waiting: list[RawTable] = []
    done = seen = 0
    for piece in pieces:
        waiting.append(replace(piece, places=np.arange(seen, seen + len(piece))))
        seen += len(piece)
        limits.check_shape(seen, len(piece.names))
        while seen - done > size:
            joined, done = _stacked(waiting), done + size
            waiting = [_sliced(joined, slice(size, len(joined)))]
            yield _taken(_sliced(joined, slice(0, size)), np.arange(size))
    yield _taken(_stacked(waiting), np.arange(seen - done)) if done else _stacked(waiting)


def sampled(partitions: Partitions, settings: Settings) -> Table:
    """Each row draws a number, and the rows with the least are kept, in their order."""
    rng, limit = generator(settings.seed, "sample"), settings.training_rows
    kept: list[RawTable] = []
    draws, n_rows = np.empty(0), 0
    for partition in partitions():
        n_rows += len(partition)
        joined, draws = _stacked([*kept, partition]), np.append(draws, rng.random(len(partition)))
        if len(draws) > limit:
            least = np.sort(np.argpartition(draws, limit)[:limit])
            joined, draws = _taken(joined, least), draws[least]
        kept = [joined]
    (sample,) = kept
    return Table(sample, n_rows, partitions)


def _stacked(parts: Sequence[RawTable]) -> RawTable:
    first = parts[0]
    if len(parts) == 1:
        return first
    columns = [stacked([part.cells.column(index) for part in parts]) for index in range(len(first.names))]
    return replace(
        first,
        cells=pa.table(columns, names=first.names),
        has_footer=any(part.has_footer for part in parts),
        places=np.concatenate([part.places for part in parts]),
        copies=None if first.copies is None else np.hstack([part.copies for part in parts if part.copies is not None]),
    )


def _sliced(table: RawTable, rows: slice) -> RawTable:
    return _with_rows(table, rows, table.cells[rows])


def _taken(table: RawTable, rows: Ints) -> RawTable:
    """A copy, which neither keeps the other rows alive nor carries them to a worker."""
    columns = [column.take(rows) for column in table.cells.columns]
    for index, column in enumerate(columns):
        if pa.types.is_dictionary(column.type) and any(len(chunk.dictionary) > len(rows) for chunk in column.chunks):
            columns[index] = column.cast(column.type.value_type).dictionary_encode().cast(column.type)
    return _with_rows(table, rows, pa.table(columns, names=table.names))


def _with_rows(table: RawTable, rows: slice | Ints, cells: pa.Table) -> RawTable:
    copies = None if table.copies is None else table.copies[rows]
    return replace(table, cells=cells, places=table.places[rows], copies=copies)
