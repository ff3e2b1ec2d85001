"""From what a user passes as a table to a source that can be read."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.io.faults import explained, table_label
from dre.io.files import StoredTable
from dre.io.frames import digest_of, read_in_memory
from dre.io.sources import NoteSpan, Source
from dre.settings import Settings

Table = Any  # This is a path or URL, a pandas, Polars or Arrow table, or an array.


@dataclass(frozen=True, repr=False)
class HeldTable(Source):
    """A table that is already in this process's memory."""

    whole: RawTable

    def pieces(self, settings: Settings, note: NoteSpan) -> Iterator[RawTable]:
        note(None)
        yield self.whole


def open_table(table: Table, role: str) -> Source:
    """Hash a table, which messages will call "the `role` table". No file is parsed yet."""
    if isinstance(table, str | os.PathLike):
        return StoredTable.open(os.fspath(table), role)
    label = table_label(role)
    if isinstance(table, Mapping):
        raise InputError(
            f"{label} is a dict. For linked tables, give the setting links. For one table, pass a data frame."
        )
    whole = explained(lambda: read_in_memory(table), label, role)
    return HeldTable(role, label, None, explained(lambda: digest_of(whole.cells), label, role), False, whole)
