"""How the tables of a database hang together: which are lookups, which hold the units, and whose each row is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from dre.columns.identifiers import is_named_for_people
from dre.columns.keys import NO_KEY
from dre.columns.matching import match_names
from dre.columns.pairing import pair_columns
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError
from dre.io.databases import Database, refusal
from dre.io.grouping import Grouping, Owners
from dre.io.links import Link
from dre.io.sources import Source
from dre.io.unit_column import find_grouping
from dre.limits import MIN_ROWS
from dre.linked.lookups import Lookup, looks_like_lookup
from dre.linked.routing import settings_by_table
from dre.linked.survey import LinkCounts, Survey, column_of, keys_in
from dre.models.arrays import first_of_each
from dre.settings import ROWS, Kind, Settings
from dre.units.members import Node, checked_order
from dre.words import listed

MAX_REPEATED_KEYS = 0.05  # If more of a real parent table's rows repeat a key, the link is the wrong way round.


@dataclass(frozen=True, repr=False)
class Placed:
    """One table in its database.

    Attributes
    ----------
    root : The table whose units this one's rows belong to. That may be itself.
    owner : The link that leads there.
    lookup : This is set for a lookup table.
    keys : Its columns that are never scored, each with the reason.
    n_rows, n_units : By role. The units are counted in the first batch, to tell whether models can be fitted.
    """

    name: str
    root: str
    owner: Link | None
    lookup: Lookup | None
    keys: Mapping[str, str]
    order: str | None
    settings: Settings
    n_rows: Mapping[str, int]
    n_units: Mapping[str, int]
    grouping: Grouping | None

    def has_models(self, role: str) -> bool:
        return self.lookup is None and min(self.n_units["real"], self.n_units[role]) >= MIN_ROWS


@dataclass(frozen=True, repr=False)
class Layout:
    """The `tables`, parents first, the one that holds the people (`main`), and each link's `counts` by role."""

    tables: Mapping[str, Placed]
    main: str
    counts: Mapping[Link, Mapping[str, LinkCounts]]
    unmatched: Sequence[str]  # Only the release has these tables.
    settings: Settings

    def tree(self, root: str) -> list[str]:
        return [name for name, each in self.tables.items() if each.root == root and not each.lookup]

    def parents(self, table: str) -> list[Link]:
        return [link for link in self.counts if link.child == table]

    @property
    def roots(self) -> list[str]:
        """The tables whose units are more than a row alone, the main one first."""
        roots = (name for name, each in self.tables.items() if each.root == name and not each.lookup)
        return sorted(
            (name for name in roots if self.tables[name].grouping or self.parents(name)), key=self.main.__ne__
        )


Sources = dict[str, dict[str, Source]]  # These are by table and role, and know their rows' units.


def lay_out(databases: Mapping[str, Database], settings: Settings) -> tuple[Layout, Sources]:
    links = list(dict.fromkeys(map(Link.read, settings.links)))
    order = _parents_first(links, list(databases["real"].tables))
    matched = {role: _with_real_names(each, order) for role, each in databases.items()}
    surveys = {role: Survey.of(each, links, settings) for role, each in matched.items()}
    spelled = {link: _as_the_real_spell(link, surveys["real"]) for link in links}
    surveys = {
        role: replace(each, links={spelled[k]: v for k, v in each.links.items()}) for role, each in surveys.items()
    }
    real = surveys["real"]
    own = settings_by_table(settings, {name: real.heads[name].names for name in order})
    named = [name for name in order if own[name].unit not in (None, ROWS)][:1]
    lookups = _lookups(order, surveys, own, named, settings)
    main, owners = _owners([name for name in order if name not in lookups], real, named)

    tables, sources = dict[str, Placed](), Sources()
    for name in order:
        owner, (keys, kinds) = owners.get(name), _link_columns(name, real, lookups)
        is_root_named = name in named or own[name].unit == ROWS
        update = {"types": own[name].types | kinds, "unit": own[name].unit if is_root_named else None, "order": ()}
        table_settings = own[name].model_copy(update=update | {"min_rows": settings.min_rows * (name == main)})
        grouping = _grouping(name, real, owner, keys, table_settings, is_lookup=name in lookups)
        sources[name] = {}
        for role, database in matched.items():
            by_key = (
                _owners_by_key(owner, tables[owner.parent], sources[owner.parent][role], settings) if owner else None
            )
            sources[name][role] = replace(database.tables[name], grouping=grouping and replace(grouping, owners=by_key))
        tables[name] = Placed(
            name,
            tables[owner.parent].root if owner else name,
            owner,
            lookups.get(name),
            grouping.keys if grouping else keys,
            checked_order(own[name].order, real.heads[name]),
            table_settings.model_copy(update={"order": own[name].order if grouping else ()}),
            {role: each.n_rows[name] for role, each in surveys.items()},
            {role: _n_units(sources[name][role], each.heads[name]) for role, each in surveys.items()},
            grouping,
        )
    counts = {link: {role: each.links[link] for role, each in surveys.items()} for link in real.links}
    known = match_names(order, list(databases["synthetic"].tables)).values()
    return Layout(
        tables, main, counts, [name for name in databases["synthetic"].tables if name not in known], settings
    ), sources


def _parents_first(links: Sequence[Link], tables: Sequence[str]) -> list[str]:
    graph = {name: sorted({link.parent for link in links if link.child == name}) for name in sorted(tables)}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = " → ".join(error.args[1][::-1])
    raise InputError(f"The links form a cycle: {cycle}. Leave one of them out, so that no table is its own ancestor.")


def _with_real_names(database: Database, names: Sequence[str]) -> Database:
    found = match_names(names, list(database.tables))
    if absent := [name for name in names if name not in found]:
        message = f"{database.label} lacks {listed(absent)}, which the real one holds. Give both the same tables."
        raise refusal(database.role, message)
    return replace(database, tables={name: database.tables[own] for name, own in found.items()})


def _as_the_real_spell(link: Link, real: Survey) -> Link:
    counts = real.links[link]
    if counts.repeats > MAX_REPEATED_KEYS * real.n_rows[link.parent]:
        raise InputError(
            f"The link {link} names a parent whose key repeats in the real table. Write the child first: "
            "CHILD.COLUMN=PARENT.COLUMN."
        )
    if counts.n_orphans > (counts.n_children - counts.n_unlinked) / 2:
        raise InputError(
            f"Under the link {link}, most real rows have no parent. Check that it names the right columns."
        )
    child, parent = real.heads[link.child], real.heads[link.parent]
    return replace(
        link,
        foreign_key=column_of(child, link.foreign_key, link, "real"),
        key=column_of(parent, link.key, link, "real"),
    )


def _lookups(
    order: Sequence[str],
    surveys: Mapping[str, Survey],
    own: Mapping[str, Settings],
    named: Sequence[str],
    settings: Settings,
) -> dict[str, Lookup]:
    real, found, declared = surveys["real"], dict[str, Lookup](), match_names(list(set(settings.lookups)), order)
    if unknown := [name for name in settings.lookups if name not in declared]:
        raise InputError(f"The setting lookups names {unknown[0]!r}, which is no table of the real database.")
    for name in order:
        if name in declared.values() or (name not in named and looks_like_lookup(name, real, found)):
            keys, kinds = _link_columns(name, real, found)
            heads = real.heads[name], surveys["synthetic"].heads[name]
            node = Node(name, heads, own[name].model_copy(update={"types": own[name].types | kinds}), keys)
            lookup = Lookup.of(node, next((link.key for link in real.links if link.parent == name), heads[0].names[0]))
            # Shops that the release has drawn afresh are units, if there are enough of them to judge.
            if lookup.is_shared or name in declared.values() or real.n_rows[name] < MIN_ROWS:
                found[name] = lookup
    if len(found) == len(order):
        raise InputError("The setting lookups names every table, so nothing is left to judge.")
    return found


def _owners(tables: Sequence[str], real: Survey, named: Sequence[str]) -> tuple[str, dict[str, Link]]:
    """The table of the people, and for each table that has one, the link that leads towards its units."""
    links = [link for link in real.links if {link.parent, link.child} <= {*tables} and link.child not in named]
    below = {name: {name} for name in tables}
    for link in sorted(links, key=lambda link: -tables.index(link.child)):
        below[link.parent] |= below[link.child]

    def rank(name: str) -> tuple[bool, bool, int, int]:
        is_people = any(map(is_named_for_people, [name, *(link.key for link in links if link.parent == name)]))
        return name in named, is_people and len(below[name]) > 1, len(below[name]), real.n_rows[name]

    roots, owners = dict[str, str](), dict[str, Link]()
    for name in tables:
        own = [link for link in links if link.child == name]
        # Of two links to the same people, the one that is more often filled and less often shared is the owner.
        if own:
            counts = real.links
            owners[name] = max(own, key=lambda k: (rank(roots[k.parent]), -counts[k].n_unlinked, -counts[k].fan_out))
        roots[name] = roots[owners[name].parent] if own else name
    return max(dict.fromkeys(roots.values()), key=rank), owners


def _link_columns(table: str, real: Survey, lookups: Mapping[str, Lookup]) -> tuple[dict[str, str], dict[str, Kind]]:
    """The columns that are keys, and those that are labels: the keys of a lookup mean the same on both sides."""
    keys = {link.key: f"{link.child} refers to it" for link in real.links if link.parent == table}
    kinds: dict[str, Kind] = {}
    for link in (link for link in real.links if link.child == table):
        if link.parent in lookups and lookups[link.parent].keeps_keys and link.foreign_key not in keys:
            kinds[link.foreign_key] = "categorical"
        else:
            keys[link.foreign_key] = f"it links to {link.parent}"
    return keys, kinds


def _grouping(
    table: str, real: Survey, owner: Link | None, keys: Mapping[str, str], settings: Settings, is_lookup: bool
) -> Grouping | None:
    head, own_key = real.heads[table], next((link.key for link in real.links if link.parent == table), None)
    if is_lookup:
        return None
    if owner:
        found: Grouping | None = Grouping(owner.foreign_key, f"it links to {owner.parent}")
    else:
        linked = settings.types | dict.fromkeys(keys, "categorical")
        found = find_grouping(head, len(head), settings.model_copy(update={"types": linked}))
        found = found or (Grouping(own_key, f"other tables link to {table} by it") if own_key else None)
    if found is None:
        return None
    found = replace(found, real_names=tuple(head.names), is_kept_whole=False, linked=keys)
    pairs = pair_columns(reader := TableReader(head, settings), reader, settings, found.keys)
    return replace(found, pads=not any(pair.column.role == "compared" for pair in pairs))


def _owners_by_key(link: Link, parent: Placed, source: Source, settings: Settings) -> Owners | None:
    """None if the parent's key is the unit itself. Otherwise this holds two numbers for each row of the parent."""
    if parent.owner is None and parent.grouping and parent.grouping.column == link.key:
        return None
    found = [(keys_in(each, link.key, link, source.role), each.units) for each in source.batches(settings)]
    keys, units = (np.concatenate(each) for each in zip(*found, strict=True))
    is_kept = first_of_each(keys) & (keys != NO_KEY)
    return Owners(pd.Index(keys[is_kept]), units[is_kept])


def _n_units(source: Source, head: RawTable) -> int:
    return int(first_of_each((source.grouping.marked(head, None) if source.grouping else head).units).sum())
