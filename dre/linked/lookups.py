"""Lookup tables, such as districts or products. They hold no people, and so are rightly the same on both sides.

Taking people for a lookup would pass a copy of them, so a table needs both the look of one and to be shared.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dre.columns.cells import stored_cells
from dre.columns.identifiers import holds_identifiers, is_named_for_people, is_named_for_things
from dre.columns.matching import match_names
from dre.io.links import Link
from dre.limits import MIN_ROWS
from dre.linked.survey import Survey
from dre.models.arrays import first_of_each, hash_together
from dre.units.members import Node

MIN_FAN_OUT, MIN_UNNAMED_FAN_OUT = 3, 10  # A row of a lookup has so many children, or so many if its name says nothing.
MIN_SHARED = 0.5


@dataclass(frozen=True, repr=False)
class Lookup:
    """How the release's table compares with the real one.

    Attributes
    ----------
    keeps_keys : Whether a key means the same row on both sides.
    is_shared : Whether it is the real table, or part of it, under these keys or others.
    changed_share, changed_columns : Its rows that differ from the real ones, and where.
    """

    keeps_keys: bool
    is_shared: bool
    changed_share: float
    changed_columns: Sequence[str]

    @classmethod
    def of(cls, node: Node, key: str) -> Lookup:
        (real_keys, keys), traits, n_real = node.key_hashes(key), list(node.traits()), node.n_real
        rows = np.flatnonzero(first_of_each(real_keys))
        sources = np.append(rows, -1)[pd.Index(real_keys[rows]).get_indexer(keys)]
        sources, own = sources[sources >= 0], n_real + np.flatnonzero(sources >= 0)
        contents = hash_together((each.values for each in traits), len(node.is_real))
        is_changed = contents[sources] != contents[own]
        absent = [name for name in node.sides[0].names if not match_names([name], node.sides[1].names)]
        if np.sum(~is_changed) >= max(1, MIN_SHARED * min(n_real, len(keys)), MIN_SHARED * len(own)):
            changed = [each.name for each in traits if (each.values[sources] != each.values[own]).any()]
            return cls(True, True, 1.0 if absent else float(is_changed.mean()), absent + changed)
        is_same = np.array_equal(np.sort(contents[:n_real]), np.sort(contents[n_real:])) and bool(traits)
        is_new = ~np.isin(contents[n_real:], contents[:n_real])
        return cls(False, is_same, 1.0 if absent else float(is_new.sum() / max(len(is_new), 1)), absent)


def looks_like_lookup(table: str, real: Survey, lookups: Collection[str]) -> bool:
    """`lookups` are those found so far, which include any among this table's parents."""
    incoming = [link for link in real.links if link.parent == table]
    if not incoming or any(link.parent not in lookups for link in real.links if link.child == table):
        return False
    names, fan_out = [table, *(link.key for link in incoming)], max(real.links[link].fan_out for link in incoming)
    if any(map(is_named_for_people, names)) and not is_named_for_things(table):
        return False
    if is_named_for_things(table):
        return fan_out >= MIN_FAN_OUT
    head = real.heads[table]
    if any(holds_identifiers(name, stored_cells(head.cells.column(name))) for name in head.names if name not in names):
        return False
    is_small = real.n_rows[table] < MIN_ROWS
    return fan_out >= MIN_UNNAMED_FAN_OUT and (is_small or all(_has_other_people(each, real) for each in incoming))


def _has_other_people(link: Link, real: Survey) -> bool:
    """Whether the children are people themselves, or have a parent that fewer rows share."""
    others = (each for each in real.links if each.child == link.child and each.parent != link.parent)
    return is_named_for_people(link.child) or any(
        is_named_for_people(each.parent) and real.links[each].fan_out < real.links[link].fan_out for each in others
    )
