"""The live files of a Delta table. Its folder also keeps the files that later writes replaced."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NoReturn
from urllib.parse import unquote

from fsspec import AbstractFileSystem

from dre.errors import UnreadableError

LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint\.parquet")
_ACTIONS = ("add", "remove", "metaData", "protocol")
# With these the Parquet files mean what they say, or `live_files` checks that the feature is not in use.
_KNOWN_FEATURES = {"timestampNtz", "vacuumProtocolCheck", "deletionVectors", "columnMapping"}


def live_files(files: AbstractFileSystem, root: str, log: list[str]) -> list[str]:
    """The paths within `root` that make up the latest version, given the paths of the log's files."""
    live: dict[str, Any] = {}
    latest: dict[str, Any] = {"metaData": {}, "protocol": {}}
    for action in _actions(files, log):
        if added := action.get("add"):
            live[unquote(added["path"])] = added
        # Rows are deleted by removing a file and adding it again with a deletion vector, in either order.
        path = unquote(removed["path"]) if (removed := action.get("remove") or {}) else None
        if path in live and live[path].get("deletionVector") == removed.get("deletionVector"):
            del live[path]
        latest |= {name: action[name] for name in latest if action.get(name)}
    if any(added.get("deletionVector") for added in live.values()):
        _refuse("with deletion vectors")
    if dict(latest["metaData"].get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
        _refuse("with column mapping")
    if set(latest["protocol"].get("readerFeatures") or ()) - _KNOWN_FEATURES:
        _refuse("with features that dre does not read")
    for path, added in live.items():
        if "://" in path or PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            _refuse("with files outside its folder")
        if any(f"{column}=" not in unquote(path) for column in dict(added.get("partitionValues") or {})):
            _refuse("whose folders do not name its partitions")
    return [f"{root}/{path}" for path in live]


def _actions(files: AbstractFileSystem, log: list[str]) -> Iterator[dict[str, Any]]:
    """Those of the last checkpoint, and then those of each later commit."""
    import pyarrow.parquet as parquet

    commits, checkpoints = (
        {int(found[1]): path for path in log if (found := pattern.fullmatch(PurePosixPath(path).name))}
        for pattern in (_COMMIT, _CHECKPOINT)
    )
    start = max(checkpoints, default=-1)
    later = sorted(version for version in commits if version > start)
    if not (later or checkpoints) or later != list(range(start + 1, start + 1 + len(later))):
        _refuse("whose log has gaps, or checkpoints of a kind that dre does not read")
    if checkpoints:
        with files.open(checkpoints[start]) as stream:
            checkpoint = parquet.ParquetFile(stream)
            yield from checkpoint.read([name for name in _ACTIONS if name in checkpoint.schema_arrow.names]).to_pylist()
    for version in later:
        yield from map(json.loads, filter(bytes.strip, files.cat_file(commits[version]).splitlines()))


def _refuse(what: str) -> NoReturn:
    raise UnreadableError(f"is a Delta table {what}. Export it as plain Parquet.")
