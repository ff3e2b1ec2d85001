"""A release to publish, and the inbox where a data set's releases arrive."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from dre.config import Config
from dre.errors import InputError
from dre.names import name_after
from dre.reports.schema import Report
from dre.reports.store import Store
from dre.settings import Settings
from dre.tables.sources import file_digest

_TEMPORARY = re.compile(r"^[._~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock)$", re.IGNORECASE)

Stamp = tuple[tuple[int, int], ...]  # size and modification time of each file


@dataclass(frozen=True)
class Release:
    dataset: str
    name: str
    tables: dict[str, str]  # paths by role: real, synthetic and perhaps holdout
    store: str
    settings: Settings
    simulated: bool = False

    def digests(self) -> dict[str, str]:
        return {role: file_digest(path, role) for role, path in self.tables.items()}

    def current_report(self) -> Report | None:
        return Store(self.store).current(self.dataset, self.name, self.digests(), self.settings)


@dataclass(frozen=True)
class Inbox:
    config: Config
    dataset: str

    @property
    def folder(self) -> Path:
        return Path(self.config.resolve(self.config.dataset(self.dataset).inbox))

    def path_of(self, file_name: str) -> Path:
        """Names come from events, so they are never trusted to stay inside the inbox."""
        path = self.folder / file_name
        if "\0" in file_name or Path(file_name).name != file_name or path.resolve().parent != self.folder.resolve():
            raise InputError(f"{file_name!r} is not in the inbox of {self.dataset}. Put the file in {self.folder}.")
        if any(not part.resolve().is_relative_to(path.resolve()) for part in path.rglob("*")):
            raise InputError(f"{file_name!r} links to files outside the inbox of {self.dataset}. Copy them in.")
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name.")
        return path

    def release(self, file_name: str) -> Release:
        own = self.config.dataset(self.dataset)
        tables = {"real": self.config.resolve(own.real), "synthetic": str(self.path_of(file_name))}
        if own.holdout:
            tables["holdout"] = self.config.resolve(own.holdout)
        store = self.config.resolve(self.config.store)
        return Release(self.dataset, name_after(file_name), tables, store, self.config.settings_for(self.dataset))

    def stamps(self) -> dict[str, Stamp]:
        """Each release's file or folder. Where two give one name, the newer stands for the release."""
        found: dict[str, Stamp] = {}
        for path in self.folder.iterdir() if self.folder.is_dir() else ():
            with suppress(OSError, InputError):  # gone meanwhile, or a link that leads outside
                if not _TEMPORARY.search(path.name) and (stamp := _stamp(self.path_of(path.name))):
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
        paths = (Path(file.path) for file in files if getattr(file, "mode", "w") != "r")
        return {path.relative_to(folder).parts[0] for path in paths if path.is_relative_to(folder)}


def _stamp(path: Path) -> Stamp:
    files = [path] if path.is_file() else sorted(part for part in path.rglob("*") if part.is_file())
    return tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
