"""Reaching a table's files, on a disk or at a URL."""

import io
from pathlib import Path
from typing import IO

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from dre import limits
from dre.io.folders import table_files

Stamp = tuple[str, ...]

# Each kind of storage has its own words for the facts that change whenever a file is written.
_STAMP_FACTS = ("size", "mtime", "created", "etag", "lastmodified", "last-modified", "last_modified", "modify", "crc")


def list_files(location: str) -> tuple[AbstractFileSystem, str, list[str]]:
    """The file system, the table's path in it, and its files: itself, or those of a folder in natural order."""
    files, root = url_to_fs(location)
    files.invalidate_cache()  # An object store's listings are otherwise kept for as long as the process lives.
    # To list a web address is to download it, which is wasted on anything but a page of links.
    may_be_folder = "http" not in files.protocol or files.info(root).get("mimetype") in (None, "text/html")
    if not (may_be_folder and files.isdir(root)):
        return files, root, [root]
    root = root.rstrip("/")
    return files, root, table_files(files, root)


def stamp_of(files: AbstractFileSystem, name: str) -> Stamp:
    """The file's size, times and tags, which tell without reading it that it has not changed."""
    facts = {key.lower(): value for key, value in files.info(name).items()}
    return tuple(str(facts[key]) for key in _STAMP_FACTS if key in facts)


def open_file(files: AbstractFileSystem, name: str, read_ahead: bool = True) -> IO[bytes]:
    """A stream that can seek. A reader that jumps about turns `read_ahead` off, or it would fetch bytes twice.

    A web server that serves no ranges sends the whole file when asked for one byte, and the stream is then a BytesIO.
    """
    if isinstance(files, LocalFileSystem):
        return Path(name).open("rb", buffering=-1 if read_ahead else 0)
    if "http" in files.protocol:
        size = files.size(name)
        # Given `start` and `end`, fsspec would cut the answer down to them, and hide that all of the file came.
        content = files.cat_file(name, headers={"Range": "bytes=0-0"} if size else {})
        if not size or len(content) == size:
            limits.check_size(len(content), limits.MAX_PARTITION_BYTES)
            return io.BytesIO(content)
    return files.open(name) if read_ahead else files.open(name, cache_type="none")
