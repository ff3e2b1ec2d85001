"""Names of data sets and releases, which become folders of the store."""

import re
from pathlib import Path

from dre.errors import InputError, ReleaseError
from dre.urls import without_secrets

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "xz": "xz"}
MAX_NAME_BYTES = 200
_SUFFIXES = re.compile(rf"(?<=.)(\.[a-z][a-z0-9]{{1,7}})?(\.({'|'.join(COMPRESSIONS)}|zip))?$", re.IGNORECASE)
_UNSAFE = re.compile(r"[\x00-\x1f\x7f/\\\ud800-\udfff]|^\.|^\s|\s$")
TEMPORARY = re.compile(r"^[._~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock)$", re.IGNORECASE)
# What people and tools leave beside a release. Any other name is taken for a table, so that none goes unjudged.
COMPANION = re.compile(
    r"^(read[-_ ]?me|licen[cs]e|changelog|notice|(md5|sha\d+)sums?)(\.(te?xt))?$|^(thumbs\.db|desktop\.ini)$"
    r"|\.(md|rst|pdf|docx?|odt|rtf|png|jpe?g|svg|log|md5|sha\d+|sig)$",
    re.IGNORECASE,
)


def name_after(path: str) -> str:
    """A file's name without its format and compression suffixes."""
    return _SUFFIXES.sub("", Path(without_secrets(path)).name, count=1)


def checked_name(name: str, what: str) -> str:
    if name in ("", "index.html") or _UNSAFE.search(name) or len(name.encode()) > MAX_NAME_BYTES:
        raise (ReleaseError if what == "release" else InputError)(
            f"The {what} name {name!r} cannot be a folder's. Give one of at most {MAX_NAME_BYTES} bytes, "
            f"with no slash, control character, leading dot or outer space, with --{what}."
        )
    return name
