"""What a report needs to know about the cells of two tables, beyond their features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dre.columns.cells import Cells
from dre.columns.kinds import is_unnamed
from dre.columns.matching import match_names
from dre.columns.pairing import Column
from dre.columns.quoting import Secret, is_quotable
from dre.columns.steps import Recipe
from dre.errors import InputError
from dre.features.bins import MAX_NAMED, Binned, bin_column
from dre.features.block import PooledColumn
from dre.features.counters import ValueCounter
from dre.features.echoes import Echoes, Suspect
from dre.features.profiles import Content, Profile, profile
from dre.features.text import lengths_of
from dre.models.arrays import Ints
from dre.models.sums import Sums


@dataclass(frozen=True, repr=False)
class Descriptions:
    """Each of these is by the column's name, and describes the samples.

    Attributes
    ----------
    bins, profiles : The histogram's bins and the exact counts of each compared column but free text.
    lengths : The histogram's bins of each column of free text, by the number of characters.
    claims : The values that a profile calls lost, invented or constant. All rows must bear that out.
    contents : How much each key or text column holds, in the real and in the synthetic table.
    quotable : Of the levels that only one side has, those that may be quoted. `confirmed` has the last word on them.
    echoes : The search of the real table for the texts that only the release has, if it has any.
    """

    bins: dict[str, Binned] = field(default_factory=dict)
    lengths: dict[str, Binned] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    claims: dict[str, ValueCounter] = field(default_factory=dict)
    contents: dict[str, tuple[Content, Content]] = field(default_factory=dict)
    quotable: dict[str, set[str]] = field(default_factory=dict)
    echoes: Echoes | None = None

    def add_compared(self, pooled: PooledColumn, recipes: tuple[Recipe, ...], units: Sequence[Ints]) -> None:
        name, real_units = pooled.column.name, units[0]
        if pooled.column.kind == "text":
            lengths = PooledColumn(pooled.column, (lengths_of(pooled.sides[0]), lengths_of(pooled.sides[1])))
            as_numbers = replace(pooled.column, kind="numeric")
            self.lengths[name] = bin_column(*lengths.sides, as_numbers, lengths.scale, lengths.levels, real_units)
            return
        self.bins[name] = bin_column(*pooled.sides, pooled.column, pooled.scale, pooled.levels, real_units)
        self.profiles[name] = profile(*pooled.sides, pooled.scale, units)
        sides = self.profiles[name].real, self.profiles[name].synthetic
        largest = [label for side in sides for label, _ in side.own_levels[:MAX_NAMED]]
        self.quotable[name] = _quotable(name, pooled.column.secret, largest)
        if (claimed := self.profiles[name].claimed_values()) is not None:
            self.claims[name] = ValueCounter(claimed, recipes, pooled.scale)

    def add_unique(self, name: str, real: Cells, synthetic: Cells, units: Sequence[Ints]) -> None:
        if not is_unnamed(name):
            self.contents[name] = Content.of(real, units[0]), Content.of(synthetic, units[1])

    def with_echoes(self, real: Sequence[tuple[Column, Recipe]], extra_names: Sequence[str]) -> Descriptions:
        """Once all columns are added, plan the search of the `real` ones for the release's own labels and names."""
        suspects = [Suspect(None, name) for name in sorted(_quotable("", None, extra_names)) if not is_unnamed(name)]
        suspects += [
            Suspect(name, label)
            for name, each in self.profiles.items()
            for label, _ in each.synthetic.own_levels
            if label in self.quotable[name]
        ]
        # A saved row index holds every small number, and says nothing about anyone.
        searched = [(column, recipe) for column, recipe in real if not is_unnamed(column.name)]
        return replace(self, echoes=Echoes.of(suspects, searched)) if suspects else self

    def confirmed(self, counted: Callable[[str, int], Sums], cleared: set[Suspect]) -> Descriptions:
        """Drop the claims that all rows disprove, given each column's counts on each side.

        A label that seemed invented may be a rare real one, or echo one. It is shown only if it was `cleared`.
        """
        bins, profiles, quotable = dict(self.bins), dict(self.profiles), dict(self.quotable)
        for name, claim in self.claims.items():
            counts = [counted(name, side).counts(len(claim)) for side in (0, 1)]
            profiles[name] = profiles[name].confirmed(claim.values, counts)
            shown = {label for label, _ in profiles[name].synthetic.own_levels if Suspect(name, label) in cleared}
            if hidden := {label for label, _ in self.profiles[name].synthetic.own_levels} - shown:
                bins[name], quotable[name] = bins[name].hiding(hidden), quotable[name] - hidden
        return replace(self, bins=bins, profiles=profiles, quotable=quotable)

    def compared(self, name: str, setting: str) -> str:
        """The compared column that a setting names."""
        if (found := match_names([name], list(self.bins)).get(name)) is None:
            raise InputError(
                f"The setting {setting} names {name!r}, which is not a compared column of numbers or labels."
            )
        return found


def _quotable(name: str, secret: Secret | None, labels: Sequence[str]) -> set[str]:
    texts = pa.array(labels, pa.large_string())
    return set(texts.filter(is_quotable(name, secret, texts)).to_pylist())
