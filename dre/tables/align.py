"""Matching columns by name, whatever their order, letter case and spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from dre.errors import InputError
from dre.tables.raw import RawTable


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, str]:
    """Each wanted name's counterpart: its equal, or else the one name that differs only in spelling."""
    exact = set(wanted) & set(offered)
    left = [name for name in wanted if name not in exact]
    right = [name for name in offered if name not in exact]
    uses = Counter(map(_plain, left)), Counter(map(_plain, right))
    loose = {_plain(name): name for name in right if uses[0][_plain(name)] == uses[1][_plain(name)] == 1}
    pairs = {name: name if name in exact else loose.get(_plain(name)) for name in wanted}
    return {name: other for name, other in pairs.items() if other is not None}


def check_distinct(table: RawTable, others: Sequence[str]) -> None:
    """The name is given only if the other table has it too, since it might be a cell of a file with no header."""
    for name, count in Counter(table.names).items():
        if count > 1:
            places = " and ".join(str(place) for place, each in enumerate(table.names, 1) if each == name)
            which = f" ({name})" if name in others else ""
            raise InputError(f"{table.label} has duplicate column names{which}, in columns {places}. Rename one.")


def match_columns(names: Sequence[str], has_names: bool, other: RawTable) -> dict[str, str]:
    """By position if either table is an array, and otherwise by name."""
    if has_names and other.has_names:
        return match_names(names, other.names)
    if len(names) != len(other.names):
        raise InputError(
            f"{other.label} has {len(other.names)} columns and the real table has {len(names)}. "
            "Arrays match by position, so give both the same columns."
        )
    return dict(zip(names, other.names, strict=True))


def canonical_order(name: str) -> tuple[list[str], str]:
    """A sort key, so that the order of the columns in a file moves no seeded result. x2 comes before x10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", _plain(name))], name


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())
