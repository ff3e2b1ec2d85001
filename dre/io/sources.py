"""Opening a table, wherever it is and however it was stored."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from fsspec import AbstractFileSystem
from fsspec.compression import compr

from dre import limits
from dre.columns.arrow_types import plain
from dre.columns.raw import Partitions, RawTable, Table
from dre.errors import InputError, ReleaseError, UnreadableError
from dre.io.access import access_fault, content_digest, list_files, open_file
from dre.io.folders import are_parts, folder_pieces
from dre.io.formats import READERS, TEXT_READERS, read_parquet, reader_for, with_random_access, without_compression
from dre.io.frames import read_in_memory
from dre.io.partitions import partition_rows, repartition, sampled
from dre.names import COMPRESSIONS
from dre.settings import Settings
from dre.urls import without_secrets

Source = Any  # a path or URL, a pandas, Polars or Arrow table, or an array
Result = TypeVar("Result")

CHANGED = "changed while it was being read. Run again once it is complete."
_DAMAGED = "cannot be read ({}): it is truncated, damaged or not in the format that its suffix says. Save it again."


def read_table(source: Source, role: str, settings: Settings) -> Table:
    """Read a table that messages will call "the `role` table", and keep a sample of it if it is large."""
    return sampled(open_table(source, role, settings), settings)


def open_table(source: Source, role: str, settings: Settings) -> Partitions:
    """A function that reads the table, a partition at a time, as often as it is called."""
    pieces: Callable[[], Iterable[RawTable]]
    if isinstance(source, str | os.PathLike):
        path, files_are_copies = os.fspath(source), role == "synthetic" and settings.copies == "files"
        label = table_label(role, path)
        pieces = partial(_file_pieces, path, file_digest(path, role), files_are_copies, settings)
    else:
        label = table_label(role)
        pieces = partial(list, [_explained(partial(read_in_memory, source), label, role)])
    return partial(_partitions, pieces, label, role, partition_rows(settings))


def _partitions(pieces: Callable[[], Iterable[RawTable]], label: str, role: str, size: int) -> Iterator[RawTable]:
    partitions = repartition((replace(piece, cells=_checked(piece.cells), label=label) for piece in pieces()), size)
    while (partition := _explained(lambda: next(partitions, None), label, role)) is not None:
        yield partition


def file_digest(path: str, role: str) -> str:
    """The digest that `read_table` gives this path, without parsing anything."""
    failure = "cannot be opened ({}). Check its path or URL."
    return _explained(lambda: content_digest(*list_files(path)), table_label(role, path), role, failure)


def table_label(role: str, path: str | None = None) -> str:
    """How messages name a table."""
    if path is None:
        return f"The {role} table"
    return f"The {role} table ({PurePosixPath(without_secrets(path)).name if '://' in path else path})"


def _explained(read: Callable[[], Result], label: str, role: str, failure: str = _DAMAGED) -> Result:
    """A library's exception may quote cells, so ours is raised outside the handler and holds no trace of it."""
    try:
        return read()
    except UnreadableError as error:
        cause, is_content = str(error), str(error) != CHANGED
    except Exception as error:
        outside = access_fault(error)
        cause, is_content = outside or failure.format(type(error).__name__), not outside and failure == _DAMAGED
    raise (ReleaseError if is_content and role == "synthetic" else InputError)(f"{label} {cause}")


def _file_pieces(path: str, digest: str, files_are_copies: bool, settings: Settings) -> Iterator[RawTable]:
    files, root, names = list_files(path)
    parts = {name.removeprefix(root): _read_file(files, name, settings) for name in names}
    are_copies = files_are_copies or not are_parts(names)
    for piece in parts[""] if names == [root] else folder_pieces(parts, are_copies):
        yield replace(piece, file_name=PurePosixPath(without_secrets(root)).name, digest=digest)
    if content_digest(*list_files(path)) != digest:
        raise UnreadableError(CHANGED)


def _read_file(files: AbstractFileSystem, name: str, settings: Settings) -> Iterator[RawTable]:
    suffixed = _name_with_format(name)
    compression = COMPRESSIONS.get(suffixed.rpartition(".")[2].lower())
    reader = reader_for(without_compression(suffixed))
    limit = limits.MAX_PARQUET_BYTES if reader is read_parquet else limits.MAX_TEXT_BYTES
    with open_file(files, name) as stored:
        size = stored.seek(0, io.SEEK_END)
        if not size:
            raise UnreadableError("is empty. Check that it was written completely.")
        stored.seek(0)
        stream = compr[compression](stored, mode="rb") if compression else stored
        if compression and reader not in TEXT_READERS:  # Text is measured as it is first scanned.
            size = stream.seek(limit + 1)  # This decompresses without keeping anything.
            stream.seek(0)
        limits.check_size(size, limit)
        yield from reader(with_random_access(stream, reader) if compression else stream, settings)


def _name_with_format(name: str) -> str:
    """A URL's query follows the suffix, unless the file is named in the query, as in download?file=real.parquet."""
    bare = without_secrets(name)
    return bare if bare.rpartition(".")[2].lower() in READERS | COMPRESSIONS else name


def _checked(table: pa.Table) -> pa.Table:
    limits.check_shape(table.num_rows, table.num_columns)
    names = [name.strip() or f"Unnamed: {index}" for index, name in enumerate(table.column_names)]
    if not names:
        raise UnreadableError("is empty. Check that it was written completely.")
    table = pa.table([plain(column) for column in table.columns], names=names)
    for index, column in enumerate(table.columns):
        for chunk in column.chunks:
            texts = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            is_text = texts.type in (pa.string(), pa.large_string())
            if is_text and (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_CELL_BYTES:
                raise UnreadableError(f"{limits.LONG_CELL} in column {index + 1}. Remove that column.")
    return table
