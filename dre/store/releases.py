"""A release to publish, and the inbox where a data set's releases arrive."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import psutil

from dre.config import Config
from dre.errors import InputError, ReleaseError
from dre.io.databases import Input, awaited_tables, open_input
from dre.names import COMPANION, TEMPORARY, name_after
from dre.reports.report import Report
from dre.settings import Settings
from dre.store.versions import Digests, Store

Stamp = tuple[tuple[int, int], ...]  # This has the size and the modification time of each file.


@dataclass(frozen=True)
class Release:
    """A release and where it goes. Its locations may hold credentials, so it never prints them."""

    dataset: str
    name: str
    tables: dict[str, str] = field(repr=False)  # These are paths or URLs by role: real, synthetic and perhaps holdout.
    store: str = field(repr=False)
    settings: Settings
    simulated: bool = False
    opened: dict[str, Input] = field(default_factory=dict, repr=False)

    def source(self, role: str) -> Input:
        """A table is hashed when it is first asked for. All that is then published or refused is about that content."""
        if role not in self.opened:
            self.opened[role] = open_input(self.tables[role], role, self.settings)
        return self.opened[role]

    def digests(self) -> dict[str, str]:
        return {role: self.source(role).digest for role in self.tables}

    def awaited_tables(self) -> list[str]:
        """The linked tables that the release's folder still lacks."""
        return awaited_tables(self.tables["synthetic"], self.settings)

    def current_report(self, digests: Digests, any_code: bool = False) -> Report | None:
        return Store(self.store).current(self.dataset, self.name, digests, self.settings, any_code)


@dataclass(frozen=True)
class Inbox:
    config: Config
    dataset: str

    @property
    def folder(self) -> Path:
        return Path(self.config.resolve(self.config.dataset(self.dataset).inbox))

    def name_of(self, given: str) -> str:
        """The name alone, if `given` is a path into the inbox. Anything else is left for `path_of` to judge."""
        with suppress(ValueError, OSError):
            if (self.config.path.parent / given).parent.samefile(self.folder):
                return Path(given).name
        return given

    def check(self) -> None:
        """A missing inbox must not pass for an empty one."""
        try:
            os.scandir(self.folder).close()
        except OSError as error:
            raise InputError(
                f"The inbox of {self.dataset} ({self.folder}) cannot be read: {error.strerror}. Mount or restore it."
            ) from None

    def path_of(self, file_name: str) -> Path:
        self.check()
        return self._inside(file_name)

    def _inside(self, file_name: str) -> Path:
        """Names come from events, so they are never trusted to stay inside the inbox."""
        path = self.folder / file_name
        if "\0" in file_name or Path(file_name).name != file_name or path.resolve().parent != self.folder.resolve():
            raise ReleaseError(f"{file_name!r} is not in the inbox of {self.dataset}. Put the file in {self.folder}.")
        if any(not part.resolve().is_relative_to(path.resolve()) for part in path.rglob("*")):
            raise ReleaseError(f"{file_name!r} links to files outside the inbox of {self.dataset}. Copy them in.")
        if not path.exists():
            raise ReleaseError(f"{path} does not exist. Check the name.")
        return path

    def _references(self) -> dict[str, str]:
        """The paths of the real table and, if there is one, the holdout."""
        own = self.config.dataset(self.dataset)
        return {
            role: self.config.resolve(path) for role, path in (("real", own.real), ("holdout", own.holdout)) if path
        }

    def open_references(self) -> dict[str, Input]:
        settings = self.config.settings_for(self.dataset)
        return {role: open_input(path, role, settings) for role, path in self._references().items()}

    def release(self, file_name: str, references: Mapping[str, Input] | None = None) -> Release:
        """Several releases may share the `references` that are already open."""
        tables = self._references() | {"synthetic": str(self.path_of(file_name))}
        store = self.config.resolve(self.config.store)
        settings = self.config.settings_for(self.dataset)
        return Release(self.dataset, name_after(file_name), tables, store, settings, opened=dict(references or {}))

    def digests(self, release: Release) -> dict[str, str]:
        """A folder that is no table has no digest, so its sizes and times stand in, to remember its refusal by."""
        try:
            return release.digests()
        except ReleaseError:
            references = {role: release.source(role).digest for role in self._references()}
            return references | {"synthetic": repr(_stamp(Path(release.tables["synthetic"])))}

    def is_unchanged_since(self, file_name: str, moment: datetime) -> bool:
        """A file that is moved into place keeps its modification time, so the time of its last status change counts."""
        try:
            path = self.path_of(file_name)
            return all(part.stat().st_ctime <= moment.timestamp() for part in (path, *path.rglob("*")))
        except OSError, ReleaseError:
            return False

    def stamps(self) -> dict[str, Stamp]:
        """Each release's file or folder. Where two give one name, the newer stands for the release."""
        self.check()
        metadata = self.config.dataset(self.dataset).metadata
        found: dict[str, Stamp] = {}
        for path in self.folder.iterdir():
            is_metadata = metadata and path == Path(self.config.resolve(metadata))
            if TEMPORARY.search(path.name) or (path.is_file() and COMPANION.search(path.name)) or is_metadata:
                continue
            with suppress(OSError, InputError):  # It has gone meanwhile, or is a link that leads outside.
                if stamp := _stamp(self._inside(path.name)):
                    found[path.name] = stamp
        by_age = sorted(found, key=lambda name: (max(moment for _, moment in found[name]), name))
        return {name: found[name] for name in {name_after(name): name for name in by_age}.values()}

    def is_being_written(self, file_name: str) -> bool:
        """Whether a process of this machine has it open for writing, or it changes within the settling time."""
        path = self.path_of(file_name).resolve()
        stamp, settle = _stamp(path), self.config.server.settle_seconds
        age = time.time() - max((moment for _, moment in stamp), default=0) / 1e9
        time.sleep(min(settle, max(0, settle - age)))
        return _stamp(path) != stamp or file_name in self.open_for_writing()

    def open_for_writing(self) -> set[str]:
        """The releases that a process of this machine is writing."""
        folder, processes = self.folder.resolve(), psutil.process_iter(["open_files"])
        files = (file for process in processes for file in process.info["open_files"] or ())
        # Only Linux says how a file was opened. Elsewhere the settling time alone decides.
        paths = (Path(file.path) for file in files if getattr(file, "mode", "r") != "r")
        return {path.relative_to(folder).parts[0] for path in paths if path.is_relative_to(folder)}


def _stamp(path: Path) -> Stamp:
    files = [path] if path.is_file() else sorted(part for part in path.rglob("*") if part.is_file())
    return tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
