"""A table to be read, wherever it is and however it was stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from dre import limits
from dre.columns.arrow_types import plain
from dre.columns.raw import RawTable
from dre.errors import InputError, UnreadableError
from dre.io.faults import ChangedError, explained
from dre.io.grouping import Grouping
from dre.io.partitions import Partition, Span, in_batches, partition_rows
from dre.settings import Settings

NoteSpan = Callable[[Span | None], object]


@dataclass(frozen=True, repr=False)
class Source(ABC):
    """A table whose content has been hashed. Reading it gives that content, or an error.

    Attributes
    ----------
    role : "real", "synthetic" or "holdout".
    label : How messages name it.
    digest : The plain SHA-256 of its content, which is never published for the real table.
    is_shareable : Whether other processes may be told where it is, to read its partitions for themselves.
    grouping : Which of its rows belong to one unit, once that is known.
    """

    role: str
    label: str
    file_name: str | None
    digest: str
    is_shareable: bool
    grouping: Grouping | None = field(default=None, kw_only=True)

    @abstractmethod
    def pieces(self, settings: Settings, note: NoteSpan) -> Iterator[RawTable]:
        """All the rows in order. `note` is told where each piece can be read again, or None if it cannot."""

    def pieces_of(self, partition: Partition, settings: Settings) -> Iterator[RawTable]:
        """The rows at an address. Only a source that has noted spans, or has made a plan, is asked for them."""
        raise NotImplementedError

    def planned(self, settings: Settings) -> tuple[Self, tuple[Partition, ...]]:
        """The partitions that are known without reading any row, and the source with what it takes to read them."""
        return self, ()

    def is_reachable(self) -> bool:
        """Whether this process sees the very files that were hashed."""
        return False

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise an InputError if the content is no longer the one that was hashed."""

    def batches(self, settings: Settings, note: NoteSpan = bool) -> Iterator[RawTable]:
        return self._checked(self.pieces(settings, note), 0, settings)

    def batches_of(self, partition: Partition, settings: Settings) -> Iterator[RawTable]:
        pieces = _with_count(self.pieces_of(partition, settings), partition.n_rows)
        return self._checked(pieces, partition.first_row, settings)

    def _checked(self, pieces: Iterator[RawTable], first_row: int, settings: Settings) -> Iterator[RawTable]:
        checked = (replace(piece, cells=_within_limits(piece.cells), label=self.label) for piece in pieces)
        batches = in_batches(checked, partition_rows(settings), first_row)
        try:
            while (batch := explained(lambda: next(batches, None), self.label, self.role)) is not None:
                yield self.grouping.marked(batch, settings.copies) if self.grouping else batch
        except InputError:
            self.check_unchanged()  # A file that is being rewritten must not be called damaged.
            raise


def _with_count(pieces: Iterator[RawTable], n_rows: int) -> Iterator[RawTable]:
    """An address that no longer holds its rows belongs to a file that has changed."""
    for piece in pieces:
        n_rows -= len(piece)
        yield piece
    if n_rows:
        raise ChangedError


def with_names(table: pa.Table) -> pa.Table:
    """Trim the columns' names, and give a name to each column that has none."""
    return table.rename_columns([name.strip() or f"Unnamed: {index}" for index, name in enumerate(table.column_names)])


def _within_limits(table: pa.Table) -> pa.Table:
    limits.check_shape(table.num_rows, table.num_columns)
    if not table.num_columns:
        raise UnreadableError("is empty. Check that it was written completely.")
    table = pa.table([plain(column) for column in table.columns], names=with_names(table).column_names)
    for index, column in enumerate(table.columns):
        for chunk in column.chunks:
            texts = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            is_text = texts.type in (pa.string(), pa.large_string())
            if is_text and (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_CELL_BYTES:
                raise UnreadableError(f"{limits.LONG_CELL} in column {index + 1}. Remove that column.")
    return table
