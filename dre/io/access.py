"""Reaching a table's files on a disk or at a URL, and saying why they cannot be reached."""

import errno
import hashlib
import io
import os
from collections.abc import Iterator
from typing import IO

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from dre import limits
from dre.io.folders import table_files

_NETWORK_LIBRARIES = ("aiohttp", "aiobotocore", "botocore", "paramiko", "socket", "ssl")
_NO_MEMORY = "does not fit in memory. Free some, or evaluate a random sample."


def list_files(path: str) -> tuple[AbstractFileSystem, str, list[str]]:
    """The file itself, or the files of a folder in natural order."""
    files, root = url_to_fs(path)
    files.invalidate_cache()  # An object store's listings are otherwise kept for as long as the process lives.
    if not files.isdir(root):
        return files, root, [root]
    root = root.rstrip("/")
    return files, root, table_files(files, root)


def open_file(files: AbstractFileSystem, name: str) -> IO[bytes]:
    """A stream that can seek. A web server that serves no ranges sends the whole file when asked for one byte."""
    if "http" in files.protocol:
        size = files.size(name)
        limits.check_size(size or 0, limits.MAX_PARQUET_BYTES)
        content = files.cat_file(name, start=0, end=1) if size else files.cat_file(name)
        if not size or len(content) == size:
            return io.BytesIO(content)
    return files.open(name)


def content_digest(files: AbstractFileSystem, root: str, names: list[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        digest.update(name.removeprefix(root).encode())
        with open_file(files, name) as stream:
            hashlib.file_digest(stream, lambda: digest)  # type: ignore[call-overload]
    return digest.hexdigest()


def access_fault(error: BaseException) -> str | None:
    """The cause and the remedy, if the fault lies outside the file's content. No library's text is quoted."""
    # The first cause counts most: fsspec reports every failed web request as a missing file.
    return next(filter(None, map(_own_fault, reversed(list(_with_causes(error))))), None)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _own_fault(error: BaseException) -> str | None:
    kind, status = type(error), _http_status(error)
    if isinstance(error, MemoryError):
        return _NO_MEMORY
    if status == 404 or isinstance(error, FileNotFoundError):
        return "does not exist. Check the path."
    if status in (401, 403):
        return f"was refused by its server (HTTP {status}). Check the credentials, which may have expired."
    if status:
        return f"could not be fetched: its server answered HTTP {status}."
    if isinstance(error, PermissionError):
        return "may not be read by this user. Check its permissions."
    if "Credential" in kind.__name__:
        return f"needs credentials that were not found ({kind.__name__}). Set those of its storage."
    if isinstance(error, ConnectionError | TimeoutError) or kind.__module__.startswith(_NETWORK_LIBRARIES):
        return f"could not be fetched: the network or its server failed ({kind.__name__})."
    if isinstance(error, ImportError):
        return f"needs the package {error.name or 'for its kind of URL'}. Install it; for S3, that is dre's s3 extra."
    # A damaged archive makes its reader seek to a place before the start, which is an invalid argument.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return _NO_MEMORY if error.errno == errno.ENOMEM else f"could not be read: {os.strerror(error.errno or 0)}."
    return None


def _http_status(error: BaseException) -> int | None:
    """As aiohttp or botocore records it."""
    if isinstance(response := getattr(error, "response", None), dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return getattr(error, "status", None)
