"""Real rows with edits of known kinds. The search runs on them too, which shows what each kind of copy looks like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dre.checks.disclosure.records import Read, RecordReader, Records
from dre.columns.cells import Cells
from dre.models.arrays import Ints

ROWS_A_KIND = 240
NOISE_SPREAD = 0.1  # Each row's noise varies by this factor, so that neighbouring kinds overlap.


@dataclass(frozen=True)
class Edit:
    """Whoever hides a copy mostly edits the columns with the rarest values, so some edits name columns by that rank."""

    changed_cells: int = 0  # So many cells, in random columns, are taken from another real row.
    changed_ranks: tuple[int, ...] = ()  # So are the cells of these columns.
    noise: float = 0  # This is added to the numbers, in standard deviations.
    noisy_columns: float = np.inf  # So many columns of numbers get the noise, the rarest first.
    is_tidied: bool = False  # Whole numbers are rounded again, and all are kept within the real range.


EDITS = (
    *(Edit(changed_cells=count) for count in range(4)),
    *(Edit(changed_ranks=ranks) for ranks in ((0,), (1,), (2,), (0, 1))),
    *(Edit(noise=size) for size in (0.01, 0.03, 0.05, 0.07, 0.1, 0.14, 0.2)),
    *(Edit(noise=size, is_tidied=True) for size in (0.03, 0.06, 0.1, 0.17)),
    *(Edit(noise=size, noisy_columns=count) for size, count in ((0.003, 1), (0.08, 1), (0.08, 2))),
    *(Edit(changed_cells=1, noise=size) for size in (0.03, 0.1)),
)


def possible_edits(reader: RecordReader) -> list[Edit]:
    """A row with more than half of its cells changed is no copy."""
    n_columns = len(reader.names)
    return [
        each
        for each in dict.fromkeys([*EDITS, Edit(changed_cells=n_columns // 3)])
        if each.changed_cells + len(each.changed_ranks) <= n_columns / 2
        and max(each.changed_ranks, default=0) < n_columns
        and (reader.scales or not each.noise)
    ]


def planted_copies(
    reader: RecordReader, read: Read, n_rows: int, by_rarity: Sequence[str], rng: np.random.Generator
) -> tuple[Records, Ints]:
    """Edited copies of some of the `n_rows` real rows that `read` gives, and each one's place in `possible_edits`.

    `by_rarity` has the columns, the one with the rarest values first.
    """
    edits, numeric = possible_edits(reader), [name for name in by_rarity if name in reader.scales]
    kinds = np.repeat(np.arange(len(edits)), min(ROWS_A_KIND, n_rows))
    n_changed, noise, n_noisy, is_tidied = np.array(
        [(each.changed_cells, each.noise, each.noisy_columns, each.is_tidied) for each in edits], float
    )[kinds].T
    noise *= rng.lognormal(0, NOISE_SPREAD, len(kinds))
    sources = rng.integers(n_rows, size=len(kinds))
    is_drawn = rng.random((len(by_rarity), len(kinds))).argsort(axis=0) < n_changed
    ranks, numeric_ranks = ({name: rank for rank, name in enumerate(names)} for names in (by_rarity, numeric))

    def edited(name: str) -> Cells:
        is_changed = is_drawn[ranks[name]] | np.array([ranks[name] in each.changed_ranks for each in edits])[kinds]
        cells = read(name).taken(np.where(is_changed, rng.integers(n_rows, size=len(kinds)), sources))
        if (scale := reader.scales.get(name)) is None:
            return cells
        spreads = noise * (numeric_ranks[name] < n_noisy) * scale.spread
        numbers = cells.numbers + spreads * rng.standard_normal(len(kinds))
        tidied = numbers.round() if (scale.knots == scale.knots.round()).all() else numbers
        return replace(cells, numbers=np.where(is_tidied, tidied.clip(scale.knots[0], scale.knots[-1]), numbers))

    return reader.read(edited, sources, sources.astype(np.uint64)), kinds
