"""A reader for each file format. Each imports its library when it is first used."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import IO

import pandas as pd
import pyarrow as pa

from dre.settings import Settings
from dre.tables import grids, limits
from dre.tables.delimited import as_text, read_delimited
from dre.tables.frames import from_pandas, without_pandas_index
from dre.tables.raw import RawTable, UnreadableError

Reader = Callable[[IO[bytes], Settings], Iterator[RawTable]]  # gives one piece or more

PIECE_CELLS = 2_000_000


def read_parquet(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    import pyarrow.parquet as parquet

    file = parquet.ParquetFile(stream)
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    limits.check_shape(file.metadata.num_rows, len(file.schema_arrow))
    limits.check_size(sum(group.total_byte_size for group in groups), limits.MAX_PARQUET_BYTES)
    # As dictionaries, repeated text takes no more room in memory than it does in the file.
    texts = [field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())]
    file = parquet.ParquetFile(stream, read_dictionary=texts, buffer_size=2**18, pre_buffer=False)
    if not file.metadata.num_rows:
        yield RawTable(without_pandas_index(file.read()))
    for batch in file.iter_batches(PIECE_CELLS // max(1, len(file.schema_arrow)), use_threads=False):
        yield RawTable(without_pandas_index(pa.Table.from_batches([batch], file.schema_arrow)))


def read_json_lines(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    records = [json.loads(line) for line in as_text(stream) if line.strip()]
    yield RawTable(from_pandas(pd.DataFrame.from_records(records)))


def read_workbook(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    from python_calamine import CalamineWorkbook

    data = stream.read()
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.check_size(sum(member.file_size for member in members), limits.MAX_TEXT_BYTES)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [settings.sheet] if settings.sheet in workbook.sheet_names else workbook.sheet_names
    sheets = [workbook.get_sheet_by_name(str(name), load_merged_cells=False) for name in names]
    sheets.sort(key=lambda sheet: -sheet.height)
    if len(sheets) > 1 and sheets[1].height > limits.MIN_ROWS:
        raise UnreadableError(f"has several tables. Choose one of {', '.join(map(str, names))} with --sheet.")
    limits.check_shape(sheets[0].height, sheets[0].width)
    cells = sheets[0].to_python()
    rows = [list(map(_spell, row)) for row in cells]
    position = grids.find_header(rows[: grids.PREVIEW_ROWS])
    header, body = [str(cell).removesuffix(".0") for cell in cells[position]], rows[position + 1 :]
    columns = [pa.array([row[index] for row in body], pa.string()) for index in range(len(header))]
    (table,) = grids.tidy([pa.table(columns, names=header)], header)
    yield RawTable(table, usual_decimal=None)


def _spell(cell: object) -> str:
    """A true number gets no decimal mark, so that it says nothing of how numbers typed as text are spelled."""
    if not isinstance(cell, float) or not math.isfinite(cell):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    negative, digits, exponent = Decimal(repr(cell)).as_tuple()
    return f"{'-' * negative}{''.join(map(str, digits))}e{exponent}"


def _read_statistical(function: str, stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    import pyreadstat

    read, data = getattr(pyreadstat, function), stream.read()
    _, description = read(io.BytesIO(data), metadataonly=True)
    limits.check_shape(description.number_rows or 0, description.number_columns)
    frame, description = read(io.BytesIO(data))
    yield RawTable(from_pandas(frame), value_labels=description.variable_value_labels)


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
    **dict.fromkeys(["jsonl", "ndjson"], read_json_lines),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], read_workbook),
    **dict.fromkeys(["sav", "zsav"], partial(_read_statistical, "read_sav")),
    "dta": partial(_read_statistical, "read_dta"),
    "sas7bdat": partial(_read_statistical, "read_sas7bdat"),
    "xpt": partial(_read_statistical, "read_xport"),
    "zip": _read_zipped,
}


def reader_for(name: str) -> Reader:
    """By the last suffix of a name without its compression suffix; text unless it says otherwise."""
    return READERS.get(name.rpartition(".")[2].lower(), read_delimited)
