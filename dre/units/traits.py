"""A column in the form that comparisons between rows need, also between the rows of different tables."""

from dataclasses import dataclass, replace

import numpy as np
from pandas.util import hash_array

from dre.columns.cells import NO_LABEL, Cells, Meaning
from dre.columns.keys import hash_texts
from dre.columns.pairing import Column
from dre.features.levels import Levels
from dre.features.scales import Scale
from dre.features.text import lengths_of
from dre.models.arrays import Flags, Floats, Ints

NO_VALUE = 0
MAX_CODES = 200  # Rarer labels share one code.


@dataclass(frozen=True, repr=False)
class Trait:
    """One column in the real rows and then in the other table's.

    Attributes
    ----------
    path : The links that lead from the rows to the column's table. It is empty for the rows' own columns.
    numbers : None if no cell holds one. For free text, they are the lengths.
    codes : Those of its `n_codes` states, the commonest first. None if every cell holds a number.
    values : A hash that equal cells of any two columns share, or NO_VALUE for an empty cell.
    """

    table: str
    column: str
    meaning: Meaning
    numbers: Floats | None
    codes: Ints | None
    n_codes: int
    values: Ints
    path: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: str, column: Column, real: Cells, other: Cells) -> Trait:
        sides = [side.all_labels() if column.kind == "categorical" else side for side in (real, other)]
        measured = [lengths_of(side) for side in sides] if column.kind == "text" else sides
        scale, levels = Scale.fit(measured), Levels.fit(measured)
        numbers = scale.rounded(np.concatenate([side.numbers for side in measured])) if scale else None
        n_codes = min(levels.common, MAX_CODES) + 1
        codes = np.minimum(np.concatenate([levels.encode(side) for side in measured]), n_codes - 1).astype(np.int16)
        labels = np.concatenate([side.spread(hash_texts(side.vocabulary), 0) for side in sides])
        has_label = np.concatenate([side.labels != NO_LABEL for side in sides])
        hashes = labels if numbers is None else np.where(has_label, labels, hash_array(numbers + 0.0))
        is_missing = np.concatenate([side.is_missing for side in sides])
        values = np.where(is_missing, NO_VALUE, hashes | np.uint64(1)).astype(np.uint32)
        has_states = numbers is None or levels.count > 1
        return cls(table, column.name, real.meaning, numbers, codes if has_states else None, n_codes, values)

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}" if self.table else self.column

    @property
    def is_known(self) -> Flags:
        return self.values != NO_VALUE

    def taken(self, rows: Ints, link: str | None = None) -> Trait:
        """Row -1 gives an empty cell. `link` is the one by which the new rows reach these."""
        numbers = None if self.numbers is None else np.append(self.numbers, np.nan)[rows]
        codes = None if self.codes is None else np.append(self.codes, np.int16(self.n_codes - 1))[rows]
        path = (link, *self.path) if link else self.path
        return replace(self, numbers=numbers, codes=codes, values=np.append(self.values, np.uint32(0))[rows], path=path)
