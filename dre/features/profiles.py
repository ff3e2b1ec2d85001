"""Exact counts that compare a column's two sides. They reach a report only through the disclosure rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import TIMES, Cells
from dre.features.scales import Scale
from dre.models.arrays import Ints, count_units
from dre.rule_of_five import MIN_COUNT

MAX_DISCRETE = 50  # Numbers with no more distinct real values than this are levels too.


@dataclass(frozen=True, repr=False)
class SideProfile:
    rows: int
    content: Content
    numbers: int
    fractions: int  # This many numbers are not whole.
    # Only this side has these levels. The largest is first, and the rare ones are left out.
    own_levels: tuple[tuple[str, int], ...]
    own_units: int  # So many units have the most widely held of those levels.
    is_empty: bool
    only_value: str | None  # This is set if the column is constant.

    def confirmed(self, own: dict[str | None, int], other: dict[str | None, int]) -> SideProfile:
        """With only the claims that hold for all rows, given each side's counts of the values that occur."""
        levels = tuple(level for level in self.own_levels if level[0] not in other)
        return replace(
            self,
            own_levels=levels,
            own_units=self.own_units * levels[0][1] // self.own_levels[0][1] if levels else 0,
            is_empty=not own and self.is_empty,
            only_value=self.only_value if len(own) == 1 else None,
        )


@dataclass(frozen=True, repr=False)
class Profile:
    real: SideProfile
    synthetic: SideProfile

    def claimed_values(self) -> pa.Array | None:
        """The values that must be counted in all rows to confirm this profile; None if it claims nothing."""
        sides = self.real, self.synthetic
        values = {label for side in sides for label, _ in side.own_levels}
        values |= {side.only_value for side in sides if side.only_value is not None}
        return pa.array(sorted(values), pa.large_string()) if values or any(s.is_empty for s in sides) else None

    def confirmed(self, values: pa.Array, counts: Sequence[Ints]) -> Profile:
        labels = [*values.to_pylist(), None]
        real, synthetic = ({label: n for label, n in zip(labels, side, strict=True) if n} for side in counts)
        return Profile(self.real.confirmed(real, synthetic), self.synthetic.confirmed(synthetic, real))


@dataclass(frozen=True, repr=False)
class Content:
    """How much one side of a column holds, in units. It keeps no value, so it serves for keys and texts too."""

    rows: int
    units: int
    filled: int
    off_mode: int  # This many units hold a value other than the most common one.

    @classmethod
    def of(cls, cells: Cells, units: Ints) -> Content:
        distinct, counts = cells.number_counts
        mode = int(np.concatenate([counts, cells.label_counts, [0]]).argmax())
        is_mode = cells.numbers == distinct[mode] if mode < len(distinct) else cells.labels == mode - len(distinct)
        is_filled = ~cells.is_missing
        held = (int(count_units(each * 1, units, 2)[1]) for each in (units >= 0, is_filled, is_filled & ~is_mode))
        return cls(len(units), *held)


def profile(real: Cells, synthetic: Cells, scale: Scale | None, units: Sequence[Ints]) -> Profile:
    if scale is not None:
        real, synthetic = (replace(side, numbers=scale.rounded(side.numbers)) for side in (real, synthetic))
    distinct, counts = real.number_counts
    is_discrete = 0 < len(distinct) <= min(MAX_DISCRETE, counts.sum() / 10)
    return Profile(_side(real, synthetic, is_discrete, units[0]), _side(synthetic, real, False, units[1]))


def _side(cells: Cells, other: Cells, numbers_are_levels: bool, units: Ints) -> SideProfile:
    distinct, counts = cells.number_counts
    shared = pc.is_in(cells.vocabulary, other.vocabulary).to_numpy(zero_copy_only=False)
    holders = count_units(cells.labels + 1, units, len(shared) + 1)[1:]
    own = np.flatnonzero(~shared & (holders >= MIN_COUNT))
    own_units = holders[own].max(initial=0)
    levels = list(zip(cells.vocabulary.take(own).to_pylist(), cells.label_counts[own].tolist(), strict=True))
    if numbers_are_levels:
        holders = count_units(np.searchsorted(distinct, cells.numbers), units, len(distinct) + 1)[:-1]
        own = np.flatnonzero(~np.isin(distinct, other.number_counts[0]) & (holders >= MIN_COUNT))
        own_units = holders[own].max(initial=own_units)
        levels += zip(cells.spell(distinct[own]).to_pylist(), counts[own].tolist(), strict=True)
    levels.sort(key=lambda level: (-level[1], level[0]))
    content, only_value = Content.of(cells, units), None
    if content.filled and not content.off_mode:
        only_value = (cells.spell(distinct) if len(distinct) else cells.vocabulary.filter(cells.label_counts > 0))[0]
    return SideProfile(
        content.rows,
        content,
        int(counts.sum()),
        int(counts[distinct != distinct.round()].sum()) if cells.meaning not in TIMES else 0,
        tuple(levels),
        int(own_units),
        not content.filled,
        None if only_value is None else only_value.as_py(),
    )
