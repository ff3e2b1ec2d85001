"""Saying why a table cannot be read, in words that quote neither a cell nor a credential."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from dre.errors import InputError, ReleaseError, UnreadableError
from dre.urls import without_secrets

DAMAGED = "cannot be read ({}): it is truncated, damaged or not in the format that its suffix says. Save it again."
UNOPENED = "cannot be opened ({}). Check its path or URL."
_NETWORK_LIBRARIES = ("aiohttp", "aiobotocore", "botocore", "paramiko", "socket", "ssl")
_NO_MEMORY = "does not fit in memory. Free some, or evaluate a random sample."


class ChangedError(UnreadableError):
    """The files no longer hold the bytes that were hashed, so nothing that was read from them counts."""

    def __init__(self) -> None:
        super().__init__("changed while it was being read. Run again once it is complete.")


def table_label(role: str, location: str | None = None) -> str:
    """How messages name a table."""
    if location is None:
        return f"The {role} table"
    return f"The {role} table ({PurePosixPath(without_secrets(location)).name if '://' in location else location})"


def explained[Result](read: Callable[[], Result], label: str, role: str, otherwise: str = DAMAGED) -> Result:
    """Call `read`, and turn any failure into an InputError, or a ReleaseError if the release's content is at fault.

    A library's exception may quote cells, so ours is raised outside the handler and holds no trace of it.
    """
    try:
        return read()
    except UnreadableError as error:
        cause, is_content = str(error), not isinstance(error, ChangedError)
    except Exception as error:
        outside = access_fault(error)
        cause, is_content = outside or otherwise.format(type(error).__name__), not outside and otherwise == DAMAGED
    raise (ReleaseError if is_content and role == "synthetic" else InputError)(f"{label} {cause}")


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
