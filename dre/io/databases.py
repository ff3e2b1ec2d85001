"""Several linked tables as one input: a folder with a file for each table, or a mapping by name."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from fsspec.core import url_to_fs

from dre.columns.matching import match_names
from dre.errors import InputError, ReleaseError, UnreadableError
from dre.io.faults import UNOPENED, explained
from dre.io.links import Link
from dre.io.opening import Table, open_table
from dre.io.sources import Source
from dre.limits import MAX_TABLES
from dre.names import COMPANION, TEMPORARY, name_after
from dre.settings import Settings
from dre.urls import without_secrets
from dre.words import listed


@dataclass(frozen=True, repr=False)
class Database:
    """The tables of one side, by the names that the links give them. Like a `Source`, it has been hashed."""

    role: str
    label: str
    file_name: str | None
    tables: Mapping[str, Source]
    location: str | None  # This is the folder, if the tables are in one.

    @property
    def digest(self) -> str:
        return hashlib.sha256(
            repr(sorted((name, each.digest) for name, each in self.tables.items())).encode()
        ).hexdigest()


type Input = Source | Database


def open_inputs(real: Table, synthetic: Table, holdout: Table | None, settings: Settings) -> dict[str, Input]:
    """By role."""
    tables = {"real": real, "synthetic": synthetic} | ({} if holdout is None else {"holdout": holdout})
    return {role: open_input(table, role, settings) for role, table in tables.items()}


def open_input(given: Table, role: str, settings: Settings) -> Input:
    """A database if the settings have links, and otherwise a table."""
    if not settings.links:
        return open_table(given, role)
    is_path = isinstance(given, str | os.PathLike)
    folder = PurePosixPath(without_secrets(os.fspath(given))).name if is_path else None
    label = f"The {role} folder ({folder})" if is_path else f"The {role} database"
    tables = explained(lambda: _listed(os.fspath(given)), label, role, UNOPENED) if is_path else given
    if not isinstance(tables, Mapping):
        raise InputError(f"{label} is one table, but there are links. Give a folder of tables, or a dict by name.")
    tables = {str(name): table for name, table in tables.items()}
    if absent := _lacking(list(tables), settings):
        raise refusal(
            role,
            f"{label} lacks {listed(absent)}, which a link names. It holds {listed(sorted(tables)) or 'no table'}.",
        )
    if len(tables) > MAX_TABLES:
        raise refusal(role, f"{label} holds {len(tables):,} tables, and the limit is {MAX_TABLES}.")
    names = {own: name for name, own in match_names(linked_names(settings), list(tables)).items()}
    opened = {names.get(own, own): open_table(tables[own], role) for own in sorted(tables)}
    labelled = {name: replace(each, label=f"The {role} table {name}") for name, each in opened.items()}
    return Database(role, label, folder, labelled, os.fspath(given) if is_path else None)


def refusal(role: str, message: str) -> InputError:
    return (ReleaseError if role == "synthetic" else InputError)(message)


def linked_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys(name for link in map(Link.read, settings.links) for name in (link.child, link.parent)))


def awaited_tables(location: str, settings: Settings) -> list[str]:
    """The linked tables that a folder does not hold yet."""
    try:
        return _lacking(list(_listed(location)), settings) if settings.links else []
    except UnreadableError:
        return []  # Opening it says what is wrong.


def _lacking(names: Sequence[str], settings: Settings) -> list[str]:
    return [name for name in linked_names(settings) if not match_names([name], names)]


def _listed(location: str) -> dict[str, str]:
    """The location of each table in a folder. A table may itself be a folder of parts."""
    files, root = url_to_fs(location)
    files.invalidate_cache()
    if files.info(root)["type"] != "directory":
        raise UnreadableError("is a file, but there are links. Give a folder with a file for each table.")
    found: dict[str, str] = {}
    for entry in sorted(PurePosixPath(path).name for path in files.ls(root, detail=False)):
        if TEMPORARY.search(entry) or COMPANION.search(entry) or entry.lower() in ("metadata.json", "dre.toml"):
            continue
        if (name := name_after(entry)) in found:
            raise UnreadableError(f"holds two files for the table {name}. Remove one.")
        found[name] = f"{location.rstrip('/')}/{entry}"
    return found
