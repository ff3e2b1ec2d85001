"""The sampled units of a database, with their rows in every table and the rows that those refer to."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from pandas import unique

from dre.columns.keys import key_hashes
from dre.columns.matching import match_names
from dre.columns.raw import RawTable
from dre.io.partitions import joined, taken
from dre.io.sampling import Sampled, draws_of
from dre.io.sources import Source
from dre.linked.layout import Layout
from dre.models.arrays import Ints
from dre.settings import Settings
from dre.units.census import Census
from dre.units.members import Node

Pairs = Mapping[str, tuple[Sampled, Sampled]]  # These are the real and the other side, by table.


def referred_to(layout: Layout) -> list[str]:
    """The tables that rows reach by another link than their owner's, children first. Any of their rows may count."""
    found: list[str] = []
    for name, table in reversed(list(layout.tables.items())):
        found += [link.parent for link in layout.parents(name) if link != table.owner or name in found]
    return [name for name in reversed(list(layout.tables)) if name in found]


def keys_of(column: str, sampled: Sampled) -> Ints:
    return unique(_keys(sampled.rows, column))


def _keys(table: RawTable, column: str) -> Ints:
    return key_hashes(table.cells.column(match_names([column], table.names)[column]))


def rows_with_keys(source: Source, wanted: Sequence[tuple[str, Ints]], settings: Settings) -> RawTable:
    """The rows that have one of the `wanted` keys in its column."""
    found = []
    for batch in source.batches(settings):
        is_wanted = np.any([np.isin(_keys(batch, column), keys) for column, keys in wanted], axis=0)
        found.append(taken(batch, np.flatnonzero(is_wanted)))
    return joined(found)


def census_of(layout: Layout, root: str, samples: Pairs, references: Pairs) -> Census:
    """`references` has, for each table that is `referred_to`, at least the rows that the samples refer to."""

    @cache
    def node(name: str, is_reference: bool) -> Node:
        table, (real, other) = layout.tables[name], (references if is_reference else samples)[name]
        parents = {link: node(link.parent, is_reference or link != table.owner) for link in layout.parents(name)}
        return Node(name, (real.rows, other.rows), table.settings, table.keys, table.order, parents, table.owner)

    tree, seed, unit_keys = layout.tree(root), layout.settings.seed, []
    for side in (0, 1):
        # A table with many rows a unit has fewer units in its sample, and only those are whole.
        partial = [samples[name][side].rows.units for name in tree if not samples[name][side].is_whole]
        ceiling = min((draws_of(units, seed).max(initial=0) for units in partial), default=1)
        units = unique(samples[root][side].rows.units)
        unit_keys.append(units[draws_of(units, seed) <= ceiling])
    return Census.take([node(name, False) for name in tree], unit_keys, layout.settings)
