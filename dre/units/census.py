"""The sampled units of two sides, each with all its rows in every table."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dre.columns.matching import canonical_order
from dre.models.arrays import Floats, Ints, generator
from dre.models.folds import split_into_folds
from dre.models.samples import Pooled, Sample
from dre.settings import Settings
from dre.units.features import as_rows, summaries
from dre.units.habits import Habit, Habits, primary_keys
from dre.units.members import MAX_TRAITS, Member, Node
from dre.units.traits import Trait


@dataclass(frozen=True, repr=False)
class Census:
    """All that the models of whole units learn from.

    Attributes
    ----------
    sample : A row for each unit, which holds its summary. `sources` has the columns behind each feature.
    members : The units' rows in each table.
    habits : What the real units keep to. So many habits were tried (`n_tried`).
    """

    sample: Sample
    sources: Sequence[tuple[str, ...]]
    members: Sequence[Member]
    habits: Sequence[Habit]
    n_tried: int
    settings: Settings

    @classmethod
    def take(
        cls, nodes: Sequence[Node], unit_keys: Sequence[Ints], settings: Settings, row_weights: Floats | None = None
    ) -> Census:
        """The first node has a row of every unit, and any `row_weights`. `unit_keys` are each side's distinct units."""
        n_real, n_units = len(unit_keys[0]), sum(map(len, unit_keys))
        members, habits, n_tried, rng = [], list[Habit](), 0, generator(settings.seed, "habits")
        for node in nodes:
            member = Member.of(node, _numbered(node, unit_keys))
            tried = Habits(member, rng)
            members.append(member := replace(member, traits=_most_telling(node, member, tried)))
            tried.try_relations(member)
            habits += primary_keys(node)
            habits, n_tried = habits + tried.found, n_tried + tried.n_tried
        rows, sources = as_rows(summaries(members, n_units), n_units, ranked=True)
        first, weights = members[0], np.ones(n_units)
        if row_weights is not None:
            weights = np.bincount(first.units, row_weights[first.rows]) / np.bincount(first.units)
        sample = split_into_folds(Pooled(rows, n_real, weights, np.arange(n_units)), settings)
        return cls(sample, sources, members, habits, n_tried, settings)

    def sizes(self) -> Mapping[str, Ints]:
        """Each unit's number of rows, by table."""
        return {each.table: np.bincount(each.units, minlength=len(self.sample)) for each in self.members}


def _numbered(node: Node, unit_keys: Sequence[Ints]) -> Ints:
    real, other = (pd.Index(keys).get_indexer(table.units) for keys, table in zip(unit_keys, node.sides, strict=True))
    return np.concatenate([real, np.where(other < 0, -1, other + len(unit_keys[0]))])


def _most_telling(node: Node, member: Member, habits: Habits) -> list[Trait]:
    """Every column is tried for habits, and only those in which siblings are most alike are kept."""

    def tried() -> Iterator[Trait]:
        for trait in node.traits():
            habits.try_column(trait := trait.taken(member.rows))
            yield trait

    is_wide = len(node.sides[0].names) > MAX_TRAITS and len(member) > 0
    kept = heapq.nlargest(MAX_TRAITS, tried(), key=member.likeness) if is_wide else tried()
    return sorted(kept, key=lambda each: canonical_order(each.column))
