"""Keeping a database whole once some of its units are gone."""

from collections.abc import Mapping

import numpy as np

from dre.io.links import Link
from dre.io.sources import Source
from dre.linked.layout import Layout
from dre.linked.survey import keys_in
from dre.models.arrays import Ints
from dre.selection.faults import Masks


def with_links_intact(kept: Masks, layout: Layout, sources: Mapping[str, Source]) -> Masks:
    """Drop the rows of other tables that only dropped rows referred to, and then every row whose parent is gone."""
    kept, people = dict(kept), layout.tree(layout.main)
    links = [link for name in layout.tables for link in layout.parents(name) if not layout.tables[link.parent].lookup]

    def keys(table: str, column: str, link: Link) -> Ints:
        batches = sources[table].batches(layout.settings)
        return np.concatenate([keys_in(batch, column, link, "synthetic") for batch in batches])

    pairs = {link: (keys(link.child, link.foreign_key, link), keys(link.parent, link.key, link)) for link in links}
    for name in (name for name in reversed(list(layout.tables)) if name not in people):
        was_used, is_used = np.zeros((2, len(kept[name])), bool)
        for link in (link for link in links if link.parent == name and link != layout.tables[link.child].owner):
            was_used |= np.isin(pairs[link][1], pairs[link][0])
            is_used |= np.isin(pairs[link][1], pairs[link][0][kept[link.child]])
        kept[name] = kept[name] & (is_used | ~was_used)
    for link, (references, parents) in pairs.items():
        gone = np.setdiff1d(parents, parents[kept[link.parent]])
        kept[link.child] = kept[link.child] & ~np.isin(references, gone)
    return kept
