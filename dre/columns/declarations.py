"""What the user declared about columns, in settings or in an SDV metadata file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dre.columns.dates import strptime_format
from dre.columns.matching import match_names
from dre.errors import InputError
from dre.settings import ROWS, Kind, Settings

_SDV_KINDS: dict[str, Kind] = {
    "numerical": "numeric",
    "categorical": "categorical",
    "ordinal": "categorical",
    "boolean": "boolean",
    "datetime": "date",
    "id": "key",
    "text": "text",
}
_SDV_KINDS_IF_NOT_PERSONAL: dict[str, Kind | None] = {"latitude": "numeric", "longitude": "numeric", "unknown": None}


@dataclass(frozen=True)
class Declaration:
    kind: Kind | None = None
    exclusion: str | None = None  # This says why the column is left out, if the user asked for that.
    is_weight: bool = False
    missing_codes: tuple[str, ...] = ()
    date_formats: tuple[str, ...] = ()
    kind_reason: str = "you declared it"

    @property
    def needs_reading(self) -> bool:
        """Declared labels, keys and texts serve as they stand, so text that cannot be read is no error there."""
        return self.kind not in ("categorical", "key", "text")


def declarations(names: Sequence[str], others: Sequence[str], settings: Settings) -> dict[str, Declaration]:
    """One for each real column. A misspelt name is an error, since it would quietly change the verdict."""

    def resolve(name: str, setting: str) -> str:
        found = match_names([name], names).get(name) or match_names([name], others).get(name)
        if found is None or (setting in ("weight", "by", "target", "include") and found not in names):
            raise InputError(f"The setting {setting} names {name!r}, which is no column of the real table.")
        return found

    def by_column(entries: Sequence[str], setting: str) -> list[tuple[str | None, str]]:
        split = [entry.rpartition("=") for entry in entries]
        return [(resolve(column, setting) if column else None, value) for column, _, value in split]

    kinds = {resolve(name, "types"): kind for name, kind in settings.types.items()}
    excluded = {resolve(name, "exclude") for name in settings.exclude}
    included = {resolve(name, "include") for name in settings.include} or {*names}
    weight = settings.weight and resolve(settings.weight, "weight")
    for setting in ("by", "target"):
        if (name := getattr(settings, setting)) is not None:
            resolve(name, setting)
    codes, formats = by_column(settings.missing, "missing"), by_column(settings.date_format, "date_format")
    formats = [(column, _checked_date_format(spelling)) for column, spelling in formats]
    return {
        name: Declaration(
            kinds.get(name),
            "you excluded it" if name in excluded else None if name in included else "you did not include it",
            name == weight,
            tuple(code for column, code in codes if column in (None, name)),
            tuple(spelling for wanted in (name, None) for column, spelling in formats if column == wanted),
        )
        for name in names
    }


def _checked_date_format(spelling: str) -> str:
    try:
        return strptime_format(spelling)
    except ValueError as error:
        raise InputError(f"Bad setting date_format: {error}.") from None


def _sdv_kind(column: dict[str, Any]) -> Kind | None:
    """SDV makes up the values of its other types (name, city and so on) afresh, unless they are not personal."""
    if column.get("pii", True):
        return _SDV_KINDS.get(column["sdtype"], "key")
    return (_SDV_KINDS | _SDV_KINDS_IF_NOT_PERSONAL).get(column["sdtype"], "categorical")


def with_sdv_metadata(settings: Settings, path: str | Path) -> Settings:
    """Add the types, date formats, sequences and relationships of an SDV metadata file; the settings' own win."""
    try:
        document = json.loads(Path(path).read_bytes())
        links = [
            "{child_table_name}.{child_foreign_key}={parent_table_name}.{parent_primary_key}".format_map(each)
            for each in document.get("relationships", ())
        ]
        tables = {f"{name}.": table for name, table in document.get("tables", {"": document}).items()}
        if not (links or settings.links):
            (table,) = tables.values()
            tables = {"": table}
        columns = {prefix + name: each for prefix, table in tables.items() for name, each in table["columns"].items()}
        kinds = {name: kind for name, column in columns.items() if (kind := _sdv_kind(column))}
        formats = [f"{name}={c['datetime_format']}" for name, c in columns.items() if c.get("datetime_format")]
        units, orders = (
            [prefix + table[key] for prefix, table in tables.items() if table.get(key)]
            for key in ("sequence_key", "sequence_index")
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"The metadata file ({path}) is not the SDV metadata of one table, or of tables with relationships "
            f"({type(error).__name__}). Check the path, or save it again with save_to_json."
        ) from None
    update = {
        "types": kinds | settings.types,
        "date_format": (*settings.date_format, *formats),
        "links": settings.links or links,
        "unit": settings.unit or (units[0] if units and not (links or settings.links) else None),
        "order": settings.order or (orders if settings.unit != ROWS else ()),
    }
    return Settings.checked(settings.model_dump() | update)
