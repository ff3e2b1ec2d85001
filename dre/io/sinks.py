"""Some rows of a table, as a data frame or as new files. Nothing that exists is ever written over."""

import io
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from fsspec.compression import compr

from dre.columns.arrow_types import is_text
from dre.errors import InputError
from dre.io import writers
from dre.io.delimited import read_delimited
from dre.io.files import StoredTable
from dre.io.formats import READERS, Reader, format_of, only_member, reader_for
from dre.io.opening import Table
from dre.io.partitions import joined
from dre.io.sources import Source
from dre.io.subsets import Subset
from dre.io.workbooks import read_workbook
from dre.models.arrays import Flags
from dre.names import COMPRESSIONS
from dre.settings import Settings

_COPIERS: dict[Reader, Callable[..., None]] = {
    READERS["csv"]: writers.copy_delimited,
    READERS["parquet"]: writers.copy_parquet,
    READERS["jsonl"]: writers.copy_json_lines,
    READERS["sav"]: partial(writers.copy_statistical, "sav"),
    READERS["dta"]: partial(writers.copy_statistical, "dta"),
    READERS["xpt"]: partial(writers.copy_statistical, "xport"),
}
_FRAME_WRITERS: dict[str, Callable[[pd.DataFrame, IO[bytes]], object]] = {
    "csv": lambda frame, out: frame.to_csv(out, index=False),
    "tsv": lambda frame, out: frame.to_csv(out, index=False, sep="\t"),
    "parquet": lambda frame, out: out.write(frame.rename(columns=str).to_parquet(index=False)),
    "xlsx": writers.write_workbook,
}
_DELIMITERS = {"csv": ",", "tsv": "\t"}


def frame_of(given: Table, source: Source, is_kept: Flags, settings: Settings) -> pd.DataFrame:
    """A pandas table keeps its index. Any other is indexed by the rows' positions in the whole."""
    if isinstance(given, pd.DataFrame | pd.Series):
        return pd.DataFrame(given[is_kept])
    if not isinstance(source, StoredTable):
        is_arrow = hasattr(given, "__arrow_c_stream__")
        frame = pa.table(given).filter(is_kept).to_pandas() if is_arrow else pd.DataFrame(np.asarray(given)[is_kept])
        return frame.set_axis(np.flatnonzero(is_kept))
    table = joined(list(Subset.of(source, is_kept).batches(settings))).cells
    columns = [each.cast(pa.large_string()) if is_text(each.type) else each for each in table.columns]
    frame = pa.table(columns, names=table.column_names).to_pandas()
    if reader_for(_content_name(source, min(source.stamps))) in (read_delimited, read_workbook):
        frame = pd.concat(
            [writers.typed(column, settings.decimal) for _, column in frame.items()], axis=1, keys=frame.columns
        )
    return frame.set_axis(np.flatnonzero(is_kept))


def check_free(path: Path, inputs: Iterable[Source]) -> None:
    if path.exists(follow_symlinks=False):
        raise InputError(f"{path} exists, and repair writes over nothing. Remove it, or give another name.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written, since there is no folder {path.parent} on this machine.")
    for source in inputs:
        if isinstance(source, StoredTable) and path.resolve().is_relative_to(Path(source.root).resolve()):
            raise InputError(f"{path} would become part of the {source.role} table's folder. Choose another place.")


def can_write(source: Source, name: str) -> bool:
    """Whether a table's rows can be written under this name: in their own format, or in a common one."""
    return _is_folder(source) or _copier(source, name) is not None or _suffix(name) in _FRAME_WRITERS


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden path of the same name, which becomes this one only once it is written whole."""
    folder = path.with_name(f".{uuid4().hex}.partial")
    try:
        folder.mkdir()
        yield folder / path.name
        check_free(path, [])
        (folder / path.name).rename(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_rows(source: Source, is_kept: Flags, path: Path, frame: Callable[[], pd.DataFrame]) -> None:
    """A folder is copied file by file. Only a change of format holds all the rows at once, as the `frame`."""
    position = 0

    def keeps(count: int) -> Flags:
        nonlocal position
        position += count
        return is_kept[position - count : position]

    source.check_unchanged()
    names = list(source.stamps) if isinstance(source, StoredTable) else [""]
    for name in names:
        target = (
            path / PurePosixPath(name).relative_to(source.root)
            if isinstance(source, StoredTable) and _is_folder(source)
            else path
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        with _created(target) as out:
            if isinstance(source, StoredTable) and (copy := _copier(source, target.name, name)):
                copy(partial(_content, source, name), out, keeps)
            else:
                _FRAME_WRITERS[_suffix(target.name)](frame(), out)
    source.check_unchanged()


def _is_folder(source: Source) -> bool:
    return isinstance(source, StoredTable) and source.root not in source.stamps


def _suffix(name: str) -> str:
    """That of the format, before any of a compression."""
    stem, _, suffix = name.lower().rpartition(".")
    return stem.rpartition(".")[2] if suffix in (*COMPRESSIONS, "zip") else suffix


def _copier(source: Source, target: str, name: str | None = None) -> Callable[..., None] | None:
    """What copies a file's rows to a target of the same format. A target without a known suffix counts as such."""
    if not isinstance(source, StoredTable):
        return None
    own, wanted = _suffix(_content_name(source, name or source.root)), _suffix(target)
    if wanted in READERS and reader_for(wanted) is not reader_for(own):
        return None
    if reader_for(own) is read_delimited and wanted != own:
        return partial(writers.copy_delimited, delimiter=_DELIMITERS.get(wanted))
    return _COPIERS.get(reader_for(own))


def _content_name(source: StoredTable, name: str) -> str:
    """A name with the suffix of the format that a file holds, within any archive or compression."""
    reader, _ = format_of(name)
    if reader is READERS["zip"]:
        with source.open_file(name) as stream:
            return only_member(zipfile.ZipFile(stream)).filename
    return name if reader_for(_suffix(name)) is reader else next(key for key, each in READERS.items() if each is reader)


@contextmanager
def _content(source: StoredTable, name: str) -> Iterator[IO[bytes]]:
    reader, compression = format_of(name)
    with source.open_file(name, read_ahead=True) as stored:
        stream: Any = compr[compression](stored, mode="rb")
        if reader is READERS["zip"]:
            stream = (archive := zipfile.ZipFile(stored)).open(only_member(archive))
        needs_seeking = stream is not stored and _suffix(_content_name(source, name)) in ("parquet", "pq")
        yield io.BytesIO(stream.read()) if needs_seeking else stream


@contextmanager
def _created(path: Path) -> Iterator[IO[bytes]]:
    suffix = path.suffix[1:].lower()
    with ExitStack() as stack:
        stored = stack.enter_context(path.open("xb"))
        if suffix == "zip":
            archive = stack.enter_context(zipfile.ZipFile(stored, "w", zipfile.ZIP_DEFLATED))
            yield stack.enter_context(archive.open(path.stem, "w", force_zip64=True))
        else:
            yield stack.enter_context(compr[COMPRESSIONS.get(suffix)](stored, mode="wb"))
