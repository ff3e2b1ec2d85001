"""What a report needs to know about the cells of two tables, beyond their features."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from dre.columns.cells import Cells
from dre.columns.kinds import is_unnamed
from dre.columns.matching import match_names
from dre.columns.steps import Recipe
from dre.errors import InputError
from dre.features.bins import Binned, bin_column
from dre.features.block import PooledColumn
from dre.features.counters import SampledKeys, ValueCounter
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
    keys : The values of each key or text column.
    """

    bins: dict[str, Binned] = field(default_factory=dict)
    lengths: dict[str, Binned] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    claims: dict[str, ValueCounter] = field(default_factory=dict)
    contents: dict[str, tuple[Content, Content]] = field(default_factory=dict)
    keys: dict[str, SampledKeys] = field(default_factory=dict)

    def add_compared(self, pooled: PooledColumn, recipes: tuple[Recipe, ...], real_units: Ints) -> None:
        name = pooled.column.name
        if pooled.column.kind == "text":
            lengths = PooledColumn(pooled.column, (lengths_of(pooled.sides[0]), lengths_of(pooled.sides[1])))
            self.lengths[name] = bin_column(*lengths.sides, "numeric", lengths.scale, lengths.levels, real_units)
            return
        self.bins[name] = bin_column(*pooled.sides, pooled.column.kind, pooled.scale, pooled.levels, real_units)
        self.profiles[name] = profile(*pooled.sides, pooled.scale, real_units)
        if (claimed := self.profiles[name].claimed_values()) is not None:
            self.claims[name] = ValueCounter(claimed, recipes, pooled.scale)

    def add_unique(
        self, name: str, real: Cells, synthetic: Cells, recipes: tuple[Recipe, ...], sampled_share: float
    ) -> None:
        if not is_unnamed(name):
            self.contents[name] = Content.of(real), Content.of(synthetic)
        if keys := SampledKeys.of(name, real, synthetic, recipes, sampled_share):
            self.keys[name] = keys

    def confirmed(self, counted: Callable[[str, int], Sums]) -> Descriptions:
        """Drop the claims that all rows disprove, given each column's counts on each side.

        A label that seemed invented may be a rare real one, which must not be shown.
        """
        bins, profiles = dict(self.bins), dict(self.profiles)
        for name, claim in self.claims.items():
            counts = [counted(name, side).counts(len(claim)) for side in (0, 1)]
            profiles[name] = profiles[name].confirmed(claim.values, counts)
            if disproved := set(self.profiles[name].synthetic.own_levels) - set(profiles[name].synthetic.own_levels):
                bins[name] = bins[name].hiding({label for label, _ in disproved})
        return replace(self, bins=bins, profiles=profiles)

    def compared(self, name: str, setting: str) -> str:
        """The compared column that a setting names."""
        if (found := match_names([name], list(self.bins)).get(name)) is None:
            raise InputError(
                f"The setting {setting} names {name!r}, which is not a compared column of numbers or labels."
            )
        return found
