"""A folder as one table: the parts of a data set, or several copies of a release."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem

from dre.columns.matching import match_names
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io import delta
from dre.io.formats import format_of, padded, read_json_lines
from dre.io.parquet import read_parquet

_PART_NAME = re.compile(r"part-\d{5}\b.*")  # Spark names the parts of a table so in any format.
_FOLDER_MARKERS = ("/", "_$folder$")  # Object stores have no folders, so tools leave empty objects with these endings.
_VERSIONED_TABLES = {r"(^|/)\.hoodie/": "a Hudi table", r"(^|/)metadata/.*\.metadata\.json$": "an Iceberg table"}
_VERSIONED_TABLES[f"./{delta.LOG}/"] = "a folder around a Delta table"


def table_files(files: AbstractFileSystem, root: str) -> list[str]:
    """The files of a folder that hold its table, in natural order."""
    listed = (path for path in files.find(root) if not path.endswith(_FOLDER_MARKERS))
    paths = {path: PurePosixPath(path).relative_to(root) for path in listed}
    for pattern, what in _VERSIONED_TABLES.items():
        if any(re.search(pattern, str(inner)) for inner in paths.values()):
            raise UnreadableError(f"is {what}, whose files may be out of date. Export the table as plain Parquet.")
    if log := [path for path, inner in paths.items() if inner.parent == PurePosixPath(delta.LOG)]:
        found = delta.live_files(files, root, log)
        if not paths.keys() >= set(found):
            raise UnreadableError("is a Delta table that lacks some of its files. Copy it again, whole.")
    else:
        found = [path for path, inner in paths.items() if not any(map(_is_hidden, inner.parts))]
    # Spark leaves a file of no bytes for a partition without rows.
    found = [
        path for path in found if not _PART_NAME.fullmatch(paths[path].name) or is_parquet(path) or files.size(path)
    ]
    if not found:
        raise UnreadableError("is an empty folder. Give the path of a table.")
    return sorted(found, key=lambda path: (len(path), path))  # This puts part.2 before part.10.


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def is_parquet(path: str) -> bool:
    return format_of(path) == (read_parquet, None)


def are_parts(paths: Iterable[str]) -> bool:
    """Whether the files make up one table, and are not copies of it."""
    return all(is_parquet(path) or _PART_NAME.fullmatch(PurePosixPath(path).name) for path in paths)


def with_every_field(files: Mapping[str, Iterable[RawTable]]) -> Mapping[str, Iterable[RawTable]]:
    """Spark writes no JSON field for a missing value, so a small part can lack a whole column. Give it that column."""
    if any(format_of(path)[0] is not read_json_lines for path in files):
        return files
    files = {path: list(pieces) for path, pieces in files.items()}
    every = list(dict.fromkeys(name for pieces in files.values() for piece in pieces for name in piece.names))
    return {path: [padded(piece, every) for piece in pieces] for path, pieces in files.items()}


def with_columns(table: pa.Table, path: str, names: Sequence[str]) -> pa.Table:
    """The cells of the file at this path within a folder, under the first file's `names` once those are known."""
    table = _with_partition_columns(table, path)
    if not names:
        return table
    counterparts = match_names(names, table.column_names)
    if not len(counterparts) == len(names) == table.num_columns:
        raise UnreadableError(
            f"is a folder whose file {path.lstrip('/')} has other columns than the first. "
            "Keep only the files of one table there."
        )
    return table.select(list(counterparts.values())).rename_columns(list(names))


def _with_partition_columns(table: pa.Table, path: str) -> pa.Table:
    """Folders named COLUMN=VALUE hold a column that their files leave out."""
    for folder in PurePosixPath(path).parent.parts:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in table.column_names:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table = table.append_column(name, pa.repeat(text, table.num_rows))
    return table
