"""Finding the column that says whose each row is. The real table decides, as it does for every column's kind."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dre.columns.cells import stored_cells
from dre.columns.identifiers import holds_identifiers, is_named_for_people, is_named_for_things, is_unique_to_a_person
from dre.columns.keys import NO_KEY, key_hashes
from dre.columns.kinds import is_named_key, is_unnamed
from dre.columns.matching import canonical_order, match_names
from dre.columns.numbers import matches
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.io.grouping import Grouping
from dre.limits import MIN_ROWS
from dre.models.arrays import Ints, evenly_spaced, hash_together
from dre.settings import ROWS, Settings
from dre.words import listed

MIN_REPEATED = 0.01  # Below this share of rows, a repeated key is a few records that were entered twice.
MIN_REPEATED_FOR_WHOLES = 0.1  # Below this share, a release need not repeat its keys.
MIN_UNNAMED_UNITS = 100  # A key that is not named for people may be the code of a category, unless it has many values.
MANY_UNITS = 1_000  # With this many of about equal size, its name is enough, even if that is of shops or products.
MIN_FIXED = 2  # With fewer, so many other columns must stay the same with it.
MIN_AVOIDED_REPEATS = 100  # A wave or a date must avoid so many repeats within units that chance would give.
PROBE_VALUES, PROBE_COLUMNS, PROBE_ROWS = 500, 12, 2_000


@dataclass(frozen=True)
class _Candidate:
    name: str
    rank: int  # The lowest is the most surely a person's key.
    n_units: int
    repeated_share: float
    reason: str


def find_grouping(real: RawTable, n_rows: int, settings: Settings) -> Grouping | None:
    """The grouping that the user named or that a sample of the `n_rows` real rows plainly shows, if there is one."""
    if settings.unit is not None:
        if name := match_names([settings.unit], real.names).get(settings.unit):
            return _grouping(real, name, "you named it as the unit", True, settings)
        if settings.unit != ROWS:
            raise InputError(f"The setting unit names {settings.unit!r}, which is no column of the real table.")
        return None
    if len(set(real.names)) < len(real.names):
        return None
    others = [name for name, kind in settings.types.items() if kind != "key"]
    others += filter(None, [settings.weight, settings.by, settings.target, *settings.order])
    declared = match_names([name for name, kind in settings.types.items() if kind == "key"], real.names).values()
    names = sorted(set(real.names) - {*match_names(list(set(others)), real.names).values()}, key=canonical_order)
    found = [each for name in names if (each := _candidate(real, name, len(real) / n_rows, name in declared))]
    # Where each row has a person's key of its own, a shop or a hospital that rows share is no unit.
    has_people = any(each.rank == 0 and each.repeated_share < MIN_REPEATED for each in found)
    found = [each for each in found if each.repeated_share >= MIN_REPEATED and not (has_people and each.rank > 1)]
    # Of a person and their household, the household is the unit: its members are not independent.
    best = min(found, key=lambda each: (each.rank, each.n_units), default=None)
    if best is None:
        return None
    return _grouping(real, best.name, best.reason, best.repeated_share >= MIN_REPEATED_FOR_WHOLES, settings)


def _grouping(real: RawTable, name: str, reason: str, repeats_often: bool, settings: Settings) -> Grouping:
    is_excluded = name in match_names(list(set(settings.exclude)), real.names).values()
    return Grouping(name, reason, tuple(real.names), real.has_names, repeats_often and not is_excluded)


def _candidate(real: RawTable, name: str, sampled_share: float, is_declared_key: bool) -> _Candidate | None:
    column = real.cells.column(name)
    probe = stored_cells(column.take(evenly_spaced(np.arange(len(real)), PROBE_ROWS)))
    if is_unnamed(name) or probe.meaning != "numeric" or (probe.numbers % 1 > 0).any():
        return None
    texts = probe.all_labels().vocabulary
    if len(texts) < MIN_ROWS or matches(texts, r"^[-+]?\d*[.,]\d*[1-9]\d*$|^\d{4}-\d\d-\d\d|^-\d").mean() > 0.1:
        return None
    is_key, is_thing = is_declared_key or is_named_key(name), is_named_for_things(name)
    is_identifier = holds_identifiers(name, probe) and is_unique_to_a_person(name, texts)
    is_person = is_named_for_people(name) and not is_thing and (is_key or is_identifier)
    is_code = matches(texts, r"^\S*\d\S*$").mean() > 0.9 and len(texts) >= MIN_UNNAMED_UNITS and not is_thing
    if not (is_key or is_identifier or is_code):
        return None
    keys = key_hashes(column)
    units = pd.factorize(keys[keys != NO_KEY])[0]
    sizes = np.bincount(units)
    # A sample of single rows keeps each of a row's siblings with only this chance.
    repeated = min(1, sizes[sizes > 1].sum() / len(real) / sampled_share) if len(sizes) else 0
    if len(units) < len(real) / 2:
        return None
    # This is the effective number of units in the whole table, from the chance that two rows share a key.
    effective = len(units) ** 2 / (sizes @ (sizes - 1) + len(units) * sampled_share)
    if is_person:
        return _Candidate(name, 0, len(sizes), repeated, "it is named like a person's key, and its values repeat")
    if is_identifier and not is_key:
        return _Candidate(name, 1, len(sizes), repeated, "its values identify people, and they repeat")
    if is_key and effective >= MANY_UNITS:
        return _Candidate(
            name, 2 + is_thing, len(sizes), repeated, "it is named like a key, and its many values repeat"
        )
    if not is_thing and effective >= MIN_UNNAMED_UNITS and (reason := _shown_by_others(real, name, keys, is_key)):
        return _Candidate(name, 2, len(sizes), repeated, reason)
    return None


def _shown_by_others(real: RawTable, key: str, keys: Ints, is_named: bool) -> str | None:
    """How the other columns show a key to be a person's, and not the code of a category.

    A wave or a year is never the same in two of a person's rows, and their traits always are. Codes have fixed traits
    too, as a postcode has its town, so those count only beside a key's name.
    """
    if (n_pairs := _pairs(keys)) < MIN_AVOIDED_REPEATS:
        return None
    head, fixed = real.cells.take(evenly_spaced(np.arange(len(real)), PROBE_VALUES)), list[str]()
    n_values = {name: len(head.column(name).unique()) for name in real.names if name != key}
    for name in sorted((name for name in n_values if n_values[name] > 1), key=n_values.__getitem__)[:PROBE_COLUMNS]:
        values = key_hashes(real.cells.column(name))
        by_chance = n_pairs * _pairs(values) / (len(real) * (len(real) - 1) / 2)
        n_same = _pairs(hash_together([keys, values], len(keys)))
        if by_chance >= MIN_AVOIDED_REPEATS and n_same <= by_chance / MIN_AVOIDED_REPEATS:
            return f"its values repeat, but never with the same {name}"
        fixed += [name] * (n_same == n_pairs >= by_chance + MIN_AVOIDED_REPEATS)
    return f"it is named like a key, and fixes {listed(fixed)}" if is_named and len(fixed) >= MIN_FIXED else None


def _pairs(values: Ints) -> float:
    """So many pairs of rows have the same value."""
    counts = np.bincount(pd.factorize(values)[0])
    return float(counts @ (counts - 1)) / 2
