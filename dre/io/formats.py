"""A reader for each file format. Each imports its library when it is first used."""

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

from dre import limits
from dre.columns.arrow_types import from_objects, know_pandas_types
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io.delimited import as_text, read_delimited
from dre.io.frames import without_pandas_index
from dre.io.statistical import read_statistical
from dre.io.workbooks import read_workbook
from dre.names import COMPRESSIONS
from dre.settings import Settings

Reader = Callable[[IO[bytes], Settings], Iterator[RawTable]]  # gives one piece or more

PIECE_CELLS = 2_000_000
JSON_PIECE_CHARACTERS = 4 * 2**20


def read_parquet(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    import pyarrow.parquet as parquet

    know_pandas_types()
    # In nanoseconds, which are the default, Spark's timestamps would wrap around after the year 2262.
    opened = partial(parquet.ParquetFile, stream, coerce_int96_timestamp_unit="us")
    file = opened()
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    limits.check_shape(file.metadata.num_rows, len(file.schema_arrow))
    limits.check_size(sum(group.total_byte_size for group in groups), limits.MAX_PARQUET_BYTES)
    # As dictionaries, repeated text takes no more room in memory than it does in the file.
    texts = [field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())]
    file = opened(read_dictionary=texts, buffer_size=2**18, pre_buffer=False)
    if not file.metadata.num_rows:
        yield RawTable(without_pandas_index(file.read()))
    for batch in file.iter_batches(PIECE_CELLS // max(1, len(file.schema_arrow)), use_threads=False):
        yield RawTable(without_pandas_index(pa.Table.from_batches([batch], file.schema_arrow)))


def read_json_lines(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    """A record may leave out its missing values, so the columns are known only after the last one."""
    text, pieces, names, n_lines = as_text(stream), [], dict[str, None](), 0
    while lines := text.readlines(JSON_PIECE_CHARACTERS):
        records = [_record(line, number) for number, line in enumerate(lines, n_lines + 1) if line.strip()]
        own, n_lines = dict.fromkeys(chain.from_iterable(records)), n_lines + len(lines)
        names |= own
        limits.check_shape(n_lines, len(names))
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


def _read_zipped(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    archive = zipfile.ZipFile(stream)
    members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
    if len(members) != 1 or reader_for(members[0].filename) is _read_zipped:
        raise UnreadableError("is an archive that does not hold exactly one table. Unpack it first.")
    limits.check_size(members[0].file_size, limits.MAX_TEXT_BYTES)
    reader = reader_for(members[0].filename)
    with archive.open(members[0]) as member:
        yield from reader(with_random_access(member, reader), settings)


def with_random_access(decompressed: IO[bytes], reader: Reader) -> IO[bytes]:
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
TEXT_READERS = (read_delimited, read_json_lines)


def reader_for(name: str) -> Reader:
    """By the last suffix of a name without its compression suffix; text unless it says otherwise."""
    return READERS.get(name.rpartition(".")[2].lower(), read_delimited)


def without_compression(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if suffix.lower() in COMPRESSIONS else name
