"""A reader for each file format, and for each compression."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO, Any

import pyarrow as pa
from fsspec.compression import compr

from dre import limits
from dre.columns.arrow_types import from_objects
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io.delimited import read_delimited
from dre.io.parquet import read_parquet
from dre.io.statistical import read_statistical
from dre.io.text import as_text, next_lines
from dre.io.workbooks import read_workbook
from dre.names import COMPRESSIONS
from dre.settings import Settings
from dre.urls import without_secrets

Reader = Callable[[IO[bytes], Settings], Iterator[RawTable]]  # A reader gives at least one piece.

JSON_PIECE_CHARACTERS = 4 * 2**20


def read_json_lines(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    """A record may leave out its missing values, so the columns are known only after the last one.

    Arrow's reader is faster, but it refuses a column of numbers and labels, and rounds long identifiers to one value.
    """
    text, pieces, names, n_lines = as_text(stream), [], dict[str, None](), 0
    while lines := io.StringIO(next_lines(text, JSON_PIECE_CHARACTERS), newline="").readlines():
        records = [_record(line, number) for number, line in enumerate(lines, n_lines + 1) if line.strip()]
        own, n_lines = dict.fromkeys(chain.from_iterable(records)), n_lines + len(lines)
        names |= own
        limits.check_whole_shape(n_lines, len(names))
        columns = {name: from_objects([record.get(name) for record in records]) for name in own}
        # The stand-in column keeps the count of records that have no field at all.
        pieces.append(RawTable(pa.table(columns or {"": pa.nulls(len(records))}).select(list(own))))
    yield from (padded(piece, list(names)) for piece in pieces or [RawTable(pa.table({}))])


def padded(piece: RawTable, names: Sequence[str]) -> RawTable:
    """With these columns, of which those that it lacks are missing throughout."""
    own = dict(zip(piece.names, piece.cells.columns, strict=True))
    return replace(piece, cells=pa.table({name: own.get(name, pa.nulls(len(piece))) for name in names}))


def _record(line: str, number: int) -> dict[str, Any]:
    if len(line) > limits.MAX_ROW_BYTES:
        raise UnreadableError(f"{limits.LONG_LINE}, line {number}. Save one record a line.")
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise UnreadableError(
        f"is damaged or is not JSON Lines: line {number} does not hold one whole object. Save one record a line."
    )


def only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if len(members) != 1 or reader_for(members[0].filename) is _read_zipped:
        raise UnreadableError("is an archive that does not hold exactly one table. Unpack it first.")
    return members[0]


def _read_zipped(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    table = only_member(archive := zipfile.ZipFile(stream))
    limits.check_size(table.file_size, limits.MAX_WHOLE_BYTES)
    reader = reader_for(table.filename)
    with archive.open(table) as member:
        yield from _without_extents(reader(_with_random_access(member, reader), settings))


def _without_extents(pieces: Iterator[RawTable]) -> Iterator[RawTable]:
    """No part of a compressed file can be read without all that comes before it."""
    return (replace(piece, extent=None) for piece in pieces)


def _with_random_access(decompressed: IO[bytes], reader: Reader) -> IO[bytes]:
    """Each step back in a compressed file decompresses it again, and Parquet takes many."""
    return io.BytesIO(decompressed.read()) if reader is read_parquet else decompressed


READERS: dict[str, Reader] = {
    **dict.fromkeys(["csv", "tsv", "tab", "txt"], read_delimited),
    **dict.fromkeys(["parquet", "pq"], read_parquet),
    **dict.fromkeys(["jsonl", "ndjson", "json"], read_json_lines),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], read_workbook),
    **dict.fromkeys(["sav", "zsav"], partial(read_statistical, "sav")),
    "dta": partial(read_statistical, "dta"),
    "sas7bdat": partial(read_statistical, "sas7bdat"),
    "xpt": partial(read_statistical, "xport"),
    "zip": _read_zipped,
}


def reader_for(name: str) -> Reader:
    """The reader that a name's last suffix asks for. A file with any other suffix is taken for delimited text."""
    return READERS.get(name.rpartition(".")[2].lower(), read_delimited)


def format_of(name: str) -> tuple[Reader, str | None]:
    """A file's reader, and its compression if it has one."""
    # A URL's query follows the suffix, unless the file is named in the query, as in download?file=real.parquet.
    bare = without_secrets(name)
    name = bare if bare.rpartition(".")[2].lower() in READERS | COMPRESSIONS else name
    stem, _, suffix = name.rpartition(".")
    compression = COMPRESSIONS.get(suffix.lower())
    return reader_for(stem if compression else name), compression


def read_file(stored: IO[bytes], name: str, settings: Settings) -> Iterator[RawTable]:
    """Read a whole file, once and from its start."""
    reader, compression = format_of(name)
    size = file_size(stored)
    if compression:
        yield from _without_extents(_read_compressed(stored, size, compression, reader, settings))
        return
    if reader not in (read_delimited, read_parquet):
        limits.check_size(size, limits.MAX_WHOLE_BYTES)
    yield from reader(stored, settings)


def file_size(stored: IO[bytes]) -> int:
    if not (size := stored.seek(0, io.SEEK_END)):
        raise UnreadableError("is empty. Check that it was written completely.")
    stored.seek(0)
    return size


def _read_compressed(
    stored: IO[bytes], size: int, compression: str, reader: Reader, settings: Settings
) -> Iterator[RawTable]:
    limit = limits.MAX_PARTITION_BYTES if reader is read_parquet else limits.MAX_WHOLE_BYTES
    if reader is read_delimited and size * limits.MAX_EXPANSION > limit:
        stream = compr[compression](stored, mode="rb")
        for piece in reader(stream, settings):
            limits.check_size(stream.tell(), size * limits.MAX_EXPANSION)
            yield piece
        return
    # The file is small, or is read whole anyway. It is measured first, since that is far quicker than parsing it.
    limits.check_size(size, limit)
    content = stored.read()
    with suppress(EOFError):  # The reader says that a file is truncated, unless it finds an earlier fault.
        limits.check_size(compr[compression](io.BytesIO(content), mode="rb").seek(limit + 1), limit)
    yield from reader(_with_random_access(compr[compression](io.BytesIO(content), mode="rb"), reader), settings)
