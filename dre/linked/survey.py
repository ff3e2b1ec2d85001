"""One pass over the keys of a database: every parent's children, and the children without a parent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.ledger import Grouped, Ledger, entries
from dre.columns.keys import NO_KEY, key_hashes
from dre.columns.matching import check_distinct, match_names
from dre.columns.raw import RawTable
from dre.io.databases import Database, refusal
from dre.io.links import Link
from dre.models.arrays import Ints
from dre.models.sums import Sums
from dre.settings import Settings

_PARENTS, _CHILDREN = range(2)  # These take the place of the sides in the ledger.


@dataclass(frozen=True, repr=False)
class LinkCounts:
    """One link on one side, over all rows.

    Attributes
    ----------
    children : So many parents have each number of children.
    repeats : So many rows of the parent table repeat an earlier one's key.
    orphans : For each number of rows, so many keys have that many children and no parent.
    n_unlinked : So many children have no key at all.
    """

    children: Sums
    repeats: int
    orphans: Sums
    n_unlinked: int

    @property
    def n_parents(self) -> int:
        return int(self.children.totals.sum())

    @property
    def n_orphans(self) -> int:
        return int(self.orphans.keys @ self.orphans.totals[0])

    @property
    def n_children(self) -> int:
        return int(self.children.keys @ self.children.totals[0]) + self.n_orphans + self.n_unlinked

    @property
    def fan_out(self) -> float:
        """The mean number of children of the parents that have any."""
        counts = self.children.totals[0]
        return float(self.children.keys @ counts / max(counts @ (self.children.keys > 0), 1))


@dataclass(frozen=True, repr=False)
class Survey:
    """`heads` has each table's first batch, which for most tables is all of it."""

    n_rows: Mapping[str, int]
    heads: Mapping[str, RawTable]
    links: Mapping[Link, LinkCounts]

    @classmethod
    def of(cls, database: Database, links: Sequence[Link], settings: Settings) -> Survey:
        ledger, heads = Ledger(), dict[str, RawTable]()
        n_rows, unlinked = dict.fromkeys(database.tables, 0), dict.fromkeys(links, 0)
        for name, source in database.tables.items():
            ends = [(link, _PARENTS, link.key) for link in links if link.parent == name]
            ends += [(link, _CHILDREN, link.foreign_key) for link in links if link.child == name]
            for batch in source.batches(settings):
                heads.setdefault(name, batch)
                n_rows[name] += len(batch)
                for link, side, column in ends:
                    keys = keys_in(batch, column, link, database.role)
                    ledger.add({str(link): entries(side, keys[keys != NO_KEY], batch.row_numbers[keys != NO_KEY])})
                    unlinked[link] += int(np.count_nonzero(keys == NO_KEY)) * (side == _CHILDREN)
        return cls(n_rows, heads, {link: _joined(ledger, link, unlinked[link]) for link in links})


def column_of(table: RawTable, column: str, link: Link, role: str) -> str:
    """The table's own spelling of a link's column."""
    check_distinct(table, [column])
    if (found := match_names([column], table.names).get(column)) is None:
        raise refusal(role, f"{table.label} has no column {column!r}, which the link {link} names.")
    return found


def keys_in(table: RawTable, column: str, link: Link, role: str) -> Ints:
    return key_hashes(table.cells.column(column_of(table, column, link, role)))


def _joined(ledger: Ledger, link: Link, n_unlinked: int) -> LinkCounts:
    children, orphans, repeats = [], [], 0
    for joined in ledger.parts(str(link)):
        parents, counts, _ = Grouped(joined).counts
        children.append(Sums.of(counts[parents > 0]))
        orphans.append(Sums.of(counts[parents == 0]))
        repeats += int((parents - 1).clip(0).sum())
    return LinkCounts(Sums.merged(children), repeats, Sums.merged(orphans), int(n_unlinked))
