"""A table's sampled rows as parts of whole units: in order among their siblings, and beside their parents' columns."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from dre.columns.keys import NO_KEY, key_hashes
from dre.columns.matching import canonical_order, match_columns, match_names
from dre.columns.pairing import pair_columns
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError, ReleaseError
from dre.io.links import Link
from dre.models.arrays import Flags, Floats, Ints, first_of_each
from dre.settings import ROWS, Settings
from dre.units.runs import Runs
from dre.units.traits import Trait

MAX_TRAITS = 32  # The models see so many of a table's columns. The rules on a unit's rows are tried on all of them.
MAX_PARENT_TRAITS, MAX_CONTEXT, MAX_DEPTH = 16, 48, 3


@dataclass(frozen=True, repr=False, eq=False)
class Node:
    """Some rows of one table, on the real side and on the other.

    Attributes
    ----------
    name : This is empty for a table that has no links.
    keys : The columns that are never scored, each with the reason.
    order : The column that puts siblings in order, or ROWS, or None if they are a set.
    parents : The rows that each link leads to.
    owner : The link that leads towards the unit. Rows that share this parent are siblings.
    """

    name: str
    sides: tuple[RawTable, RawTable]
    settings: Settings
    keys: Mapping[str, str]
    order: str | None = None
    parents: Mapping[Link, Node] = field(default_factory=dict)
    owner: Link | None = None

    @property
    def n_real(self) -> int:
        return len(self.sides[0])

    @cached_property
    def is_real(self) -> Flags:
        return np.arange(sum(map(len, self.sides))) < self.n_real

    def counterparts(self, name: str) -> tuple[str, str | None]:
        real, other = self.sides
        return name, match_columns(real.names, real.has_names, other).get(name)

    def key_hashes(self, name: str) -> list[Ints]:
        """For each side. Where the column is absent, no row has a key."""
        return [
            key_hashes(table.cells.column(own)) if own else np.zeros(len(table), np.uint64)
            for table, own in zip(self.sides, self.counterparts(name), strict=True)
        ]

    def traits(self) -> Iterator[Trait]:
        """The compared columns, one at a time."""
        readers = (TableReader(table, self.settings) for table in self.sides)
        for pair in pair_columns(next(readers), next(readers), self.settings, self.keys):
            if pair.column.role == "compared" and pair.real and pair.synthetic:
                yield Trait.of(self.name, pair.column, pair.real, pair.synthetic)

    def parent_rows(self, link: Link) -> Ints:
        """Each row's parent among the rows of that node, or -1."""
        parent, found = self.parents[link], []
        for side, (keys, sought) in enumerate(
            zip(parent.key_hashes(link.key), self.key_hashes(link.foreign_key), strict=True)
        ):
            rows = np.flatnonzero(first_of_each(keys) & (keys != NO_KEY))
            found.append(np.append(rows + side * parent.n_real, -1)[pd.Index(keys[rows]).get_indexer(sought)])
        return np.concatenate(found)

    @cached_property
    def as_parent(self) -> list[Trait]:
        """What its children see of it and of its own parents."""
        own = heapq.nsmallest(MAX_PARENT_TRAITS, self.traits(), key=lambda each: canonical_order(each.column))
        return [*own, *(each for each in self.context() if len(each.path) < MAX_DEPTH)]

    def context(self) -> list[Trait]:
        """The columns of each row's parents, grandparents and so on, the nearest first."""
        found = []
        for link, parent in self.parents.items():
            rows = self.parent_rows(link)
            found += [trait.taken(rows, str(link)) for trait in parent.as_parent]
        return sorted(found, key=lambda each: len(each.path))[:MAX_CONTEXT]

    def times(self) -> Floats | None:
        """What puts each row in its place among its siblings."""
        if self.order is None:
            return None
        if (name := match_names([self.order], self.sides[0].names).get(self.order)) is None:
            return np.concatenate([table.row_numbers for table in self.sides]).astype(float)
        if (theirs := self.counterparts(name)[1]) is None:
            return None  # The fidelity check says that the release lacks the column.
        names = name, theirs
        sides = [
            TableReader(each, self.settings).read_leniently(own).cells
            for each, own in zip(self.sides, names, strict=True)
        ]
        if all(len(side.number_counts[0]) >= len(side.vocabulary) for side in sides):
            return np.concatenate([side.numbers for side in sides])
        if len(sides[0].number_counts[0]) >= len(sides[0].vocabulary):
            raise ReleaseError(f"{self.sides[1].label} has no numbers or dates in {name}, which gives the rows' order.")
        # Labels such as "wave 2" and "wave 10" follow each other as the numbers in them do.
        labelled = [side.all_labels() for side in sides]
        labels = pd.Index(
            sorted({text for side in labelled for text in side.vocabulary.to_pylist()}, key=canonical_order)
        )
        return np.concatenate(
            [side.spread(labels.get_indexer(side.vocabulary.to_pylist()) * 1.0, np.nan) for side in labelled]
        )


def checked_order(order: Sequence[str], real: RawTable) -> str | None:
    """The real column that the setting names for a table, or ROWS."""
    if len(order) > 1:
        raise InputError(f"The setting order names {len(order)} columns of one table. Name one.")
    found = match_names(order, real.names)
    if order and not found and order[0] != ROWS:
        raise InputError(f"The setting order names {order[0]!r}, which is no column of the real table.")
    return next(iter(found.values()), ROWS) if order else None


@dataclass(frozen=True, repr=False)
class Member:
    """The rows of a table that belong to the sampled units: the real ones first, a unit at a time, and in order.

    Attributes
    ----------
    link : The link to the parent that siblings share. It is None for the units' own table, or for a table alone.
    rows : Where each stands among the node's rows.
    units, siblings : Each row's unit, and the runs of rows that share a parent.
    times : What the rows are ordered by, if they are.
    """

    table: str
    link: Link | None
    order: str | None
    n_real: int
    rows: Ints
    row_numbers: Ints
    units: Ints
    siblings: Runs
    times: Floats | None
    traits: Sequence[Trait] = ()
    context: Sequence[Trait] = ()

    @classmethod
    def of(cls, node: Node, units: Ints) -> Member:
        """`units` numbers the unit of each of the node's rows, or is -1 for a row that is left out."""
        parents, times = node.parent_rows(node.owner) if node.owner else units, node.times()
        kept = np.flatnonzero((units >= 0) & (parents >= 0))
        rows = kept[np.lexsort([each[kept] for each in (times, parents, units) if each is not None])]
        return cls(
            node.name,
            node.owner,
            None if times is None else node.order,
            int(node.is_real[rows].sum()),
            rows,
            np.concatenate([table.row_numbers for table in node.sides])[rows],
            units[rows],
            Runs(parents[rows]),
            None if times is None else times[rows],
            context=[each.taken(rows) for each in node.context()],
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_siblings(self) -> bool:
        return len(self.siblings) < len(self)

    @property
    def has_steps(self) -> bool:
        return self.has_siblings and self.times is not None

    def likeness(self, trait: Trait) -> float:
        """How much more alike siblings are than any two rows. This does not look at which table is real."""
        values, before = trait.values, np.flatnonzero(self.siblings.positions)
        if trait.numbers is not None:
            numbers = pd.Series(trait.numbers).rank(pct=True).fillna(0.5).to_numpy()
            return abs(
                1 - np.sum((numbers[before] - numbers[before - 1]) ** 2) / (2 * numbers.var() * len(before) + 1e-9)
            )
        by_chance = np.mean(values == np.roll(values, len(values) // 3))
        return abs(np.sum(values[before] == values[before - 1]) / max(len(before), 1) - by_chance) / (1.01 - by_chance)
