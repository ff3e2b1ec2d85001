"""A table in a file or a folder of files."""

import hashlib
import io
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from pathlib import PurePosixPath
from typing import IO, Self

import numpy as np
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from dre import limits
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.io.access import Stamp, list_files, open_file, stamp_of
from dre.io.faults import UNOPENED, ChangedError, explained, table_label
from dre.io.folders import are_parts, is_parquet, with_columns, with_every_field
from dre.io.formats import file_size, read_file
from dre.io.parquet import Footer, RowGroups, read_footer
from dre.io.partitions import Partition, Span, into_partitions
from dre.io.sources import NoteSpan, Source, with_names
from dre.settings import Settings
from dre.urls import without_secrets


@dataclass(frozen=True, repr=False)
class StoredTable(Source):
    """The files are hashed once, when the table is opened. After that their stamps show that they are the same.

    Attributes
    ----------
    location : The path or URL, whole. It prints nowhere, and goes to no worker if it holds a credential.
    root : The table's path in its file system.
    stamps : The stamp of each of its files, in order.
    checksums : The CRC of each file that a web server sends only whole. Such servers seldom say when a file changed.
    footers : The footer of each Parquet file, once the partitions are planned.
    """

    location: str
    root: str
    stamps: Mapping[str, Stamp]
    checksums: Mapping[str, int]
    footers: Mapping[str, Footer] = field(default_factory=dict)

    @classmethod
    def open(cls, location: str, role: str) -> Self:
        return explained(lambda: cls._hashed(location, role), table_label(role, location), role, UNOPENED)

    @classmethod
    def _hashed(cls, location: str, role: str) -> Self:
        files, root, names = list_files(location)
        digest, stamps, checksums = hashlib.sha256(), {}, {}
        for name in names:
            stamps[name] = stamp_of(files, name)
            digest.update(name.removeprefix(root).encode())
            with open_file(files, name) as stream:
                if isinstance(stream, io.BytesIO):
                    checksums[name] = zlib.crc32(stream.getvalue())
                hashlib.file_digest(stream, lambda: digest)  # type: ignore[call-overload]
        return cls(
            role,
            table_label(role, location),
            PurePosixPath(without_secrets(root)).name,
            digest.hexdigest(),
            is_shareable=location == without_secrets(location) and not checksums,
            location=location if "://" in location else root,  # A worker has another working folder.
            root=root,
            stamps=stamps,
            checksums=checksums,
        )

    def is_reachable(self) -> bool:
        """Another machine may keep another file under the same path, so the stamps must agree too."""
        try:
            files = self._files()
            files.invalidate_cache()
            self.open_file(min(self.stamps)).close()
            return all(stamp_of(files, name) == self.stamps[name] for name in {min(self.stamps), max(self.stamps)})
        except Exception:
            return False

    def check_unchanged(self) -> None:
        explained(self._check_stamps, self.label, self.role, UNOPENED)

    def _check_stamps(self) -> None:
        """A file that was only touched has a new stamp and the same content, so a new stamp means a new hash."""
        files, _, names = list_files(self.location)
        stamps = {name: stamp_of(files, name) for name in names}
        if stamps != self.stamps and self._hashed(self.location, self.role).digest != self.digest:
            raise ChangedError

    def planned(self, settings: Settings) -> tuple[Self, tuple[Partition, ...]]:
        if not all(map(is_parquet, self.stamps)):
            return self, ()
        try:
            footers = explained(lambda: self._read_footers(settings), self.label, self.role)
        except InputError:
            self.check_unchanged()
            raise
        spans = (span for name, footer in footers.items() for span in _row_groups(name, footer))
        return replace(self, footers=footers), into_partitions(spans, settings)

    def _read_footers(self, settings: Settings) -> dict[str, Footer]:
        footers = {}
        for name in self.stamps:
            with self.open_file(name) as stream:
                file_size(stream)
                footers[name] = read_footer(stream, settings)
        limits.check_shape(sum(footer.num_rows for footer in footers.values()), 0)
        return footers

    def pieces(self, settings: Settings, note: NoteSpan) -> Iterator[RawTable]:
        files: Mapping[str, Iterable[RawTable]] = {name: self._read(name, settings) for name in self.stamps}
        are_copies, names = self._are_copies(settings), list[str]()
        for copy, (name, pieces) in enumerate((files if are_copies else with_every_field(files)).items()):
            for piece in pieces:
                piece = self._as_part(piece, name, names, copy if are_copies else None)
                names = names or piece.names
                note(Span(name, piece.extent, len(piece), names) if piece.extent else None)
                yield piece

    def pieces_of(self, partition: Partition, settings: Settings) -> Iterator[RawTable]:
        names = partition.spans[0].names or self._parquet_names()
        copies = {name: copy for copy, name in enumerate(self.stamps)} if self._are_copies(settings) else {}
        for name, spans in groupby(partition.spans, attrgetter("file")):
            with self.open_file(name, read_ahead=False) as stream:
                for span in spans:
                    for piece in span.extent.read(stream, self.footers.get(name)):
                        records = replace(piece, cells=piece.cells[: span.n_rows])  # Notes may follow the last.
                        yield self._as_part(records, name, names, copies.get(name))

    def _parquet_names(self) -> list[str]:
        name, footer = next(iter(self.footers.items()))
        return self._as_part(next(RowGroups(()).read(io.BytesIO(), footer)), name, [], None).names

    def _as_part(self, piece: RawTable, name: str, names: Sequence[str], copy: int | None) -> RawTable:
        """Give a piece of a folder's file the columns of the whole table, and the number of its copy."""
        if name == self.root:
            return piece
        cells = with_columns(with_names(piece.cells), name.removeprefix(self.root), names)
        return replace(piece, cells=cells, replicates=None if copy is None else np.full(len(piece), copy))

    def _are_copies(self, settings: Settings) -> bool:
        is_declared = self.role == "synthetic" and settings.copies == "files"
        return len(self.stamps) > 1 and (is_declared or not are_parts(self.stamps))

    def _read(self, name: str, settings: Settings) -> Iterator[RawTable]:
        with self.open_file(name, read_ahead=not is_parquet(name)) as stream:
            yield from read_file(stream, name, settings)

    def open_file(self, name: str, read_ahead: bool = False) -> IO[bytes]:
        stream = open_file(self._files(), name, read_ahead)
        if isinstance(stream, io.BytesIO) and zlib.crc32(stream.getvalue()) != self.checksums.get(name):
            raise ChangedError
        return stream

    def _files(self) -> AbstractFileSystem:
        return url_to_fs(self.location)[0]


def _row_groups(name: str, footer: Footer) -> list[Span]:
    """A file without rows gets a span too, so that its columns are checked like the others'."""
    sizes = [footer.row_group(index).num_rows for index in range(footer.num_row_groups)]
    return [Span(name, RowGroups([index]), size) for index, size in enumerate(sizes)] or [Span(name, RowGroups(()), 0)]
