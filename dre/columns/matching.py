"""Matching columns by name, whatever their order, letter case and spacing, and however a program rewrote them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Sequence

from dre.columns.raw import RawTable
from dre.errors import InputError

Spelling = Callable[[Sequence[str]], list[str]]

_R_RESERVED = {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}
_R_RESERVED |= {"TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"}


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, str]:
    """Each wanted name's counterpart: its equal, or else the one name that differs only in spelling."""
    pairs = {name: name for name in set(wanted) & set(offered)}
    # A rewritten name is matched only with one as it stands, or "price ($)" would match "price (€)".
    for spell_wanted, spell_offered in _SPELLINGS:
        if len(pairs) == min(len(wanted), len(offered)):
            break
        left, right = _unmatched(wanted, spell_wanted, pairs), _unmatched(offered, spell_offered, {*pairs.values()})
        pairs |= {name: right[key] for key, name in left.items() if key in right}
    return {name: pairs[name] for name in wanted if name in pairs}


def _unmatched(names: Sequence[str], spell: Spelling, matched: Container[str]) -> dict[str, str]:
    """The names that are left, by their spelling, where no two of them share it."""
    spelled = [(key, name) for key, name in zip(spell(names), names, strict=True) if name not in matched]
    uses = Counter(key for key, _ in spelled)
    return {key: name for key, name in spelled if uses[key] == 1}


def _plainly(names: Sequence[str]) -> list[str]:
    return list(map(_plain, names))


def _as_r_rewrites(names: Sequence[str]) -> list[str]:
    """As `make.names` does, which numbers those that would come out equal."""
    valid = list(map(_valid_in_r, names))
    uses = Counter(new for new, name in zip(valid, names, strict=True) if new == name)
    for place, (new, name) in enumerate(zip(list(valid), names, strict=True)):
        if new != name:
            valid[place] += f".{uses[new]}" * (uses[new] > 0)
            uses[new] += 1
    return valid


def _valid_in_r(name: str) -> str:
    prefix = "" if name[:1].isalpha() or re.match(r"\.(?!\d)", name) else "X"
    kept = "".join(sign if sign.isalpha() or sign in "0123456789._" else "." for sign in name)
    return prefix + kept + "." * (name in _R_RESERVED)


def _as_r_rewrites_plainly(names: Sequence[str]) -> list[str]:
    return _plainly(_as_r_rewrites(names))


def _without_signs(names: Sequence[str]) -> list[str]:
    """SAS, Stata and SPSS drop the signs that a name may not hold, or put underscores in their place."""
    return [re.sub(r"\W", "", name) for name in _plainly(names)]


_SPELLINGS: tuple[tuple[Spelling, Spelling], ...] = (
    (_as_r_rewrites, list),
    (list, _as_r_rewrites),
    (_plainly, _plainly),
    (_as_r_rewrites_plainly, _plainly),
    (_plainly, _as_r_rewrites_plainly),
    (_without_signs, _plainly),
    (_plainly, _without_signs),
)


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


def as_words(name: str) -> str:
    """AccountNo, account_no and "Account No." all give "account no"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no ")
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())
