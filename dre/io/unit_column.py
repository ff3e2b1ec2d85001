"""Finding the column that says whose each row is. The real table decides, as it does for every column's kind."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dre.columns.cells import stored_cells
from dre.columns.identifiers import (
    KEY_WORD,
    holds_identifiers,
    is_named_for_people,
    is_named_for_things,
    is_unique_to_a_person,
)
from dre.columns.keys import NO_KEY, key_hashes
from dre.columns.kinds import is_named_key, is_unnamed
from dre.columns.matching import as_words, canonical_order, match_names
from dre.columns.numbers import matches
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.io.grouping import Grouping
from dre.limits import MIN_ROWS
from dre.models.arrays import Ints, evenly_spaced
from dre.settings import ROWS, Settings
from dre.words import listed

MIN_REPEATED = 0.01  # Below this share of rows, a repeated key is a few records that were entered twice.
MIN_REPEATED_FOR_WHOLES = 0.1  # Below this share, a release need not repeat its keys.
MIN_UNNAMED_UNITS = 100  # A key that is not named for people may be the code of a category, unless it has many values.
MANY_UNITS = 1_000  # With this many of about equal size, its name is enough, even if that is of shops or products.
MIN_FIXED = 2  # With fewer, so many other columns must stay the same with it.
MIN_AVOIDED_REPEATS = 100  # A wave or a date must avoid so many repeats within units that chance would give.
MIN_KEYED = 0.25  # At least this share of the rows must have a key.
PLACEHOLDER_EXCESS = 5
PROBE_COLUMNS, PROBE_ROWS, PAIRED_ROWS = 12, 2_000, 20_000

_MEASUREMENT = r"^[-+]?\d*[.,]\d*[1-9]\d*$|^\d{4}-\d\d-\d\d|^-\d"
_NO_ONE = r"^(0+|-\d+|9+)(\.0)?$|none|unknown|guest|anonym|missing|no.?(e?mail|reply|body)"


@dataclass(frozen=True)
class _Candidate:
    name: str
    rank: int  # The lowest is the most surely a person's key.
    n_units: int
    repeated_share: float
    reason: str
    placeholder: int


def find_grouping(real: RawTable, n_rows: int, settings: Settings) -> Grouping | None:
    """The grouping that the user named or that a sample of the `n_rows` real rows plainly shows, if there is one."""
    if settings.unit is not None:
        if name := match_names([settings.unit], real.names).get(settings.unit):
            return _grouping(real, name, "you named it as the unit", settings)
        if settings.unit != ROWS:
            raise InputError(f"The setting unit names {settings.unit!r}, which is no column of the real table.")
        return None
    if len(set(real.names)) < len(real.names):
        return None
    others = [name for name, kind in settings.types.items() if kind != "key"]
    others += filter(None, [settings.weight, settings.by, settings.target, *settings.order])
    names = sorted(set(real.names) - {*match_names(list(set(others)), real.names).values()}, key=canonical_order)
    search = _Search(real, len(real) / n_rows)
    found = list(filter(None, map(search.candidate, names)))
    # Where each row has a person's key of its own, a shop or a hospital that rows share is no unit.
    has_people = any(each.rank == 0 and each.repeated_share < MIN_REPEATED for each in found)
    found = [each for each in found if each.repeated_share >= MIN_REPEATED and not (has_people and each.rank > 1)]
    # Of a person and their household, the household is the unit. A person's number within it has few values.
    best = min(found, key=lambda each: (each.rank, each.n_units < MIN_UNNAMED_UNITS, each.n_units), default=None)
    if best is None:
        return None
    grouping = _grouping(real, best.name, best.reason, settings)
    is_whole = grouping.is_kept_whole and best.repeated_share >= MIN_REPEATED_FOR_WHOLES
    return replace(grouping, is_kept_whole=is_whole, placeholder=best.placeholder)


def _grouping(real: RawTable, name: str, reason: str, settings: Settings) -> Grouping:
    is_excluded = name in match_names(list(set(settings.exclude)), real.names).values()
    return Grouping(name, reason, tuple(real.names), real.has_names, not is_excluded)


@dataclass(frozen=True)
class _Search:
    real: RawTable
    sampled_share: float

    def candidate(self, name: str) -> _Candidate | None:
        probe = stored_cells(self.real.cells.column(name).take(evenly_spaced(np.arange(len(self.real)), PROBE_ROWS)))
        has_fractions = (np.abs(probe.numbers) > np.floor(np.abs(probe.numbers))).any()
        if is_unnamed(name) or probe.meaning != "numeric" or has_fractions:
            return None
        texts = probe.all_labels().vocabulary
        if len(texts) < MIN_ROWS or matches(texts, _MEASUREMENT).mean() > 0.1:
            return None
        is_thing, is_identifier = is_named_for_things(name), holds_identifiers(name, probe)
        is_identifier = is_identifier and is_unique_to_a_person(name, texts)
        # A name such as "loan" or "account" may also be that of an amount.
        is_key = is_named_key(name) and bool(KEY_WORD.search(as_words(name)))
        is_code = not is_thing and len(texts) >= MIN_UNNAMED_UNITS and matches(texts, r"^\S*\d\S*$").mean() > 0.9
        shown = self._shown_by_others(name) if is_code and not is_identifier else None
        if not (is_key or is_identifier or shown):
            return None

        keys = key_hashes(self.real.cells.column(name))
        placeholder = _placeholder(self.real.cells.column(name), keys)
        sizes = np.bincount(pd.factorize(keys[(keys != NO_KEY) & (keys != placeholder)])[0])
        if sizes.sum() < MIN_KEYED * len(keys):
            return None
        # A sample of single rows keeps each of a row's siblings with only this chance.
        repeated = min(1, sizes[sizes > 1].sum() / len(keys) / self.sampled_share)
        # This is the effective number of units in the whole table, from the chance that two rows share a key.
        effective = sizes.sum() ** 2 / (sizes @ (sizes - 1) + sizes.sum() * self.sampled_share)
        if is_named_for_people(name) and not is_thing:
            rank, reason = 0, "it is named like a person's key, and its values repeat"
        elif is_identifier and not is_key:
            rank, reason = 1, "its values identify people, and they repeat"
        elif is_key and effective >= MANY_UNITS:
            rank, reason = 2 + is_thing, "it is named like a key, and its many values repeat"
        elif not is_thing and effective >= MIN_UNNAMED_UNITS and (shown := shown or self._shown_by_others(name)):
            rank, reason = 2, shown
        else:
            return None
        return _Candidate(name, rank, len(sizes), repeated, reason, placeholder)

    def _shown_by_others(self, key: str) -> str | None:
        """How the other columns show a key to be a person's, and not the code of a category.

        A wave or a year is never the same in two of a person's rows, and their traits always are. Codes have fixed
        traits too, as a postcode has its town, so those count only beside a key's name.
        """
        keys, fixed = self._numbered(key), list[str]()
        if (n_pairs := _pairs(keys)) < MIN_AVOIDED_REPEATS:
            return None
        for name, (values, meeting) in self._few_valued.items():
            by_chance, n_same = n_pairs * meeting, _pairs(keys * len(keys) + values)
            if by_chance >= MIN_AVOIDED_REPEATS and n_same <= by_chance / MIN_AVOIDED_REPEATS:
                return f"its values repeat, but never with the same {name}"
            fixed += [name] * (n_same == n_pairs >= by_chance + MIN_AVOIDED_REPEATS and name != key)
        is_shown = is_named_key(key) and len(fixed) >= MIN_FIXED
        return f"it is named like a key, and fixes {listed(fixed)}" if is_shown else None

    def _numbered(self, name: str) -> Ints:
        return pd.factorize(self.real.cells.column(name)[:PAIRED_ROWS].to_pandas())[0] + 1

    @cached_property
    def _few_valued(self) -> dict[str, tuple[Ints, float]]:
        """The columns with the fewest values, each with the chance that two rows share one."""
        head = self.real.cells.take(evenly_spaced(np.arange(len(self.real)), PROBE_ROWS))
        counts = sorted((len(head.column(name).unique()), name) for name in self.real.names)
        columns = {name: self._numbered(name) for _, name in [each for each in counts if each[0] > 1][:PROBE_COLUMNS]}
        return {name: (each, _pairs(each) / (len(each) * (len(each) - 1) / 2)) for name, each in columns.items()}


def _placeholder(column: pa.ChunkedArray, keys: Ints) -> int:
    """The hash of a value such as "guest" or -1 that stands for no one, if it is far commoner than any other key."""
    distinct, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    second, top = np.argsort(np.append(counts * (distinct != NO_KEY), 0))[-2:].clip(max=len(counts) - 1)
    is_plain = re.search(_NO_ONE, str(column[int(firsts[top])].as_py()), re.IGNORECASE)
    return int(distinct[top]) if is_plain and counts[top] > PLACEHOLDER_EXCESS * counts[second] else NO_KEY


def _pairs(values: Ints) -> float:
    """So many pairs of rows have the same value."""
    counts = np.bincount(pd.factorize(values)[0])
    return float(counts @ (counts - 1)) / 2
