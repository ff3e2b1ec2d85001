"""A folder as one table: the parts of a Parquet data set, or several copies of a release."""

from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from dre.tables.align import match_names
from dre.tables.raw import RawTable, UnreadableError


def join_folder(parts: dict[str, RawTable], are_copies: bool) -> RawTable:
    """Stack the tables, given by their paths within the folder."""
    tables = {path: _with_partition_columns(part.cells, path) for path, part in parts.items()}
    names = next(iter(tables.values())).column_names
    aligned = []
    for path, table in tables.items():
        counterparts = match_names(names, table.column_names)
        if not len(counterparts) == len(names) == table.num_columns:
            raise UnreadableError(
                f"is a folder whose file {path.lstrip('/')} has other columns than the first. "
                "Keep only the files of one table there."
            )
        aligned.append(table.select(list(counterparts.values())))
    columns = [_stack([table.column(index) for table in aligned]) for index in range(len(names))]
    sizes = tuple(table.num_rows for table in aligned) if are_copies and len(aligned) > 1 else ()
    return replace(next(iter(parts.values())), cells=pa.table(columns, names=names), copy_sizes=sizes)


def _stack(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.large_string()) for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _with_partition_columns(table: pa.Table, path: str) -> pa.Table:
    """Folders named COLUMN=VALUE hold a column that their files leave out."""
    for folder in PurePosixPath(path).parent.parts:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in table.column_names:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table = table.append_column(name, pa.repeat(text, table.num_rows))
    return table
