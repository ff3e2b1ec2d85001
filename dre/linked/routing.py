"""The settings of a database, dealt out to its tables. A column is named TABLE.COLUMN, or alone for every table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dre.checks.syntax import Malformed, tokens_of
from dre.columns.matching import match_names
from dre.errors import InputError
from dre.settings import ROWS, Settings

Columns = Mapping[str, Sequence[str]]  # These are the real columns' names, by table.


def places_of(name: str, columns: Columns, setting: str) -> list[tuple[str, str]]:
    """Each table and column that a name stands for. In the settings order and unit, ROWS counts as a column."""
    prefix, _, rest = name.partition(".")
    table = match_names([prefix], list(columns)).get(prefix) if rest else None
    wanted, also = rest if table else name, [ROWS] * (setting in ("order", "unit"))
    found = [
        (each, own)
        for each in ([table] if table else columns)
        for own in match_names([wanted], list(dict.fromkeys([*columns[each], *also]))).values()
    ]
    if not found:
        raise InputError(f"The setting {setting} names {name!r}, which is no column of the real tables.")
    return found


def settings_by_table(settings: Settings, columns: Columns) -> dict[str, Settings]:
    for setting in ("weight", "copies"):
        if getattr(settings, setting) is not None:
            raise InputError(
                f"The setting {setting} works on a single table only. Leave it out, or leave out the links."
            )
    lists = ("exclude", "include", "keys", "sensitive", "order", "missing", "date_format", "rules", "analyses")
    own: dict[str, dict[str, Any]] = {
        table: {"links": (), "lookups": (), "require": (), "unit": None, "by": None, "target": None, "types": {}}
        | {setting: [] for setting in lists}
        for table in columns
    }
    for setting in lists:
        for entry in getattr(settings, setting):
            for table, value in _dealt(entry, columns, setting):
                own[table][setting].append(value)
    for setting in ("unit", "by", "target"):
        for table, column in places_of(name, columns, setting) if (name := getattr(settings, setting)) else ():
            own[table][setting] = column
    for name, kind in settings.types.items():
        for table, column in places_of(name, columns, "types"):
            own[table]["types"][column] = kind
    for table, values in own.items():
        # An empty list would include every column of a table that the setting does not name.
        included = values.pop("include") if settings.include else columns[table]
        values |= {
            "include": (),
            "exclude": values["exclude"] + [name for name in columns[table] if name not in included],
        }
    return {table: Settings.checked(settings.model_dump() | values) for table, values in own.items()}


def _dealt(entry: str, columns: Columns, setting: str) -> Iterator[tuple[str, str]]:
    if setting in ("rules", "analyses"):
        yield from _dealt_expression(entry, columns, "rule" if setting == "rules" else "analysis")
    elif setting not in ("missing", "date_format"):
        yield from places_of(entry, columns, setting)
    elif (parts := entry.rpartition("="))[0]:
        yield from ((table, f"{column}={parts[2]}") for table, column in places_of(parts[0], columns, setting))
    else:
        yield from ((table, entry) for table in columns)


def _dealt_expression(text: str, columns: Columns, kind: str) -> list[tuple[str, str]]:
    prefix = re.compile(rf"""'[^']*'|"[^"]*"|(?<![\w.])({"|".join(map(re.escape, columns))})\.(?=[^\s\d])""")
    named = set(filter(None, prefix.findall(text)))
    if len(named) > 1:
        raise Malformed("names columns of several tables, and can name those of one only").as_error(kind, text)
    bare, found = prefix.sub(lambda match: "" if match[1] else match[0], text), list(named)
    for table in () if named else columns:
        with suppress(Malformed):
            tokens_of(bare, columns[table])
            found.append(table)
    if not found:
        raise Malformed("fits no table. Write its columns as TABLE.COLUMN, all of one table").as_error(kind, text)
    return [(table, bare) for table in found]
