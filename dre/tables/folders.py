"""A folder as one table: the parts of a Parquet data set, or several copies of a release."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dre.tables.align import match_names
from dre.tables.raw import RawTable, UnreadableError


def folder_pieces(files: Mapping[str, Iterable[RawTable]], are_copies: bool) -> Iterator[RawTable]:
    """The pieces of every file, given by its path within the folder, with the first file's columns."""
    names: list[str] = []
    for copy, (path, pieces) in enumerate(files.items()):
        for piece in pieces:
            table = _with_partition_columns(piece.cells, path)
            names = names or table.column_names
            counterparts = match_names(names, table.column_names)
            if not len(counterparts) == len(names) == table.num_columns:
                raise UnreadableError(
                    f"is a folder whose file {path.lstrip('/')} has other columns than the first. "
                    "Keep only the files of one table there."
                )
            copies = np.full(len(piece), copy) if are_copies and len(files) > 1 else None
            yield replace(piece, cells=table.select(list(counterparts.values())).rename_columns(names), copies=copies)


def _with_partition_columns(table: pa.Table, path: str) -> pa.Table:
    """Folders named COLUMN=VALUE hold a column that their files leave out."""
    for folder in PurePosixPath(path).parent.parts:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in table.column_names:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table = table.append_column(name, pa.repeat(text, table.num_rows))
    return table
