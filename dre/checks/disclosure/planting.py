"""Real rows with edits of known kinds. The search runs on them too, which shows what each kind of copy looks like."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from dre.checks.disclosure.records import Read, RecordReader, Records
from dre.columns.cells import Cells
from dre.models.arrays import Ints

ROWS_A_KIND = 300
NOISE_SPREAD = 0.1  # Each row's noise varies by this factor, so that neighbouring kinds overlap.


@dataclass(frozen=True)
class Edit:
    changed_cells: int = 0  # So many cells are taken from another real row.
    noise: float = 0  # This is added to every number, in standard deviations.
    is_tidied: bool = False  # Whole numbers are rounded again, and all are kept within the real range.


EDITS = (
    *(Edit(changed_cells=count) for count in range(4)),
    *(Edit(noise=size) for size in (0.01, 0.03, 0.05, 0.07, 0.1, 0.14, 0.2)),
    *(Edit(noise=size, is_tidied=True) for size in (0.03, 0.06, 0.1, 0.17)),
)


def possible_edits(reader: RecordReader) -> list[Edit]:
    """A row with more than half of its cells changed is no copy."""
    n_columns = len(reader.names)
    offered = dict.fromkeys([*EDITS, Edit(changed_cells=n_columns // 3)])
    return [each for each in offered if each.changed_cells <= n_columns / 2 and (reader.scales or not each.noise)]


def planted_copies(reader: RecordReader, read: Read, n_rows: int, rng: np.random.Generator) -> tuple[Records, Ints]:
    """Edited copies of some of the `n_rows` real rows that `read` gives, and each one's place in `possible_edits`."""
    n_columns, edits = len(reader.names), possible_edits(reader)
    kinds = np.repeat(np.arange(len(edits)), min(ROWS_A_KIND, n_rows))
    n_changed, noise, is_tidied = np.array([astuple(each) for each in edits], float)[kinds].T
    noise *= rng.lognormal(0, NOISE_SPREAD, len(kinds))
    sources = rng.integers(n_rows, size=len(kinds))
    is_changed = dict(zip(reader.names, rng.random((n_columns, len(kinds))).argsort(axis=0) < n_changed, strict=True))

    def edited(name: str) -> Cells:
        cells = read(name).taken(np.where(is_changed[name], rng.integers(n_rows, size=len(kinds)), sources))
        if (scale := reader.scales.get(name)) is None:
            return cells
        numbers = cells.numbers + noise * scale.spread * rng.standard_normal(len(kinds))
        tidied = numbers.round() if (scale.knots == scale.knots.round()).all() else numbers
        return replace(cells, numbers=np.where(is_tidied, tidied.clip(scale.knots[0], scale.knots[-1]), numbers))

    return reader.read(edited, sources), kinds
