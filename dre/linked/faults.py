"""Faults along the links of a database, counted in all its rows."""

from collections.abc import Iterator

import numpy as np

from dre.checks.structure.check import unit_noun
from dre.checks.structure.findings import StructureFinding, broken_habits, wrong_count
from dre.io.links import Link
from dre.linked.layout import Layout
from dre.linked.survey import LinkCounts
from dre.rule_of_five import percent, rounded
from dre.units.habits import Habit
from dre.words import listed


def link_faults(layout: Layout) -> Iterator[StructureFinding]:
    habits = {
        each.breach: each
        for link, own in layout.counts.items()
        for each in _habits(link, own["real"], own["synthetic"])
    }
    yield from broken_habits(list(habits.values()), len(habits), "rows", layout.settings)
    for link, own in layout.counts.items():
        if layout.tables[link.parent].lookup:
            continue  # How many rows refer to a lookup follows the size of the release.
        parents = noun if (noun := unit_noun(link.parent)) != "units" else f"rows of {link.parent}"
        counts = own["real"].children, own["synthetic"].children
        if found := wrong_count(
            counts, parents, f"children along the link {link}", len(layout.counts), layout.settings
        ):
            yield found.model_copy(update={"table": link.child, "link": str(link)})
    for name, table in layout.tables.items():
        if table.lookup and table.lookup.changed_share:
            where = f", in {listed(list(columns))}" if (columns := table.lookup.changed_columns) else ""
            yield StructureFinding(
                fault="lookup",
                table=name,
                columns=list(columns),
                synthetic_share=rounded(table.lookup.changed_share, 2),
                description=f"The lookup table {name} differs from the real one in "
                f"{percent(table.lookup.changed_share)} of its rows{where}.",
            )


def _habits(link: Link, real: LinkCounts, release: LinkCounts) -> Iterator[Habit]:
    def habit(kind: str, table: str, column: str, breach: str, counts: list[tuple[float, float]], noun: str) -> Habit:
        broken, eligible = np.array(counts).T
        return Habit(kind, table, (f"{table}.{column}",), breach, broken, eligible, noun, True, str(link))

    sides, key, foreign_key = (real, release), f"{link.parent}.{link.key}", f"{link.child}.{link.foreign_key}"
    counts = [(float(each.repeats), float(each.n_parents + each.repeats)) for each in sides]
    yield habit("repeated key", link.parent, link.key, f"The primary key {key} is repeated in", counts, "rows")
    # The children of one lost parent are orphans together. Where the real table has some, they count as one.
    by_key = (each.n_orphans / max(float(each.orphans.totals.sum()), 1) for each in sides)
    clump = max(1.0, real.fan_out, *by_key) if real.n_orphans else 1.0
    counts = [(each.n_orphans / clump, each.n_children / clump) for each in sides]
    breach = f"There are orphans: {foreign_key} matches no {key} in"
    yield habit("orphans", link.child, link.foreign_key, breach, counts, "rows")
    clump = max(real.fan_out, 1) if real.n_unlinked else 1
    counts = [(each.n_unlinked / clump, each.n_children / clump) for each in sides]
    yield habit("no parent", link.child, link.foreign_key, f"{foreign_key} is empty in", counts, "rows")
