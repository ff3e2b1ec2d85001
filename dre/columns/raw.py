"""A table as it was stored, before any column has a type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from dre.models.arrays import Ints

DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class RawTable:
    """A whole table, one partition of it, or a sample of it."""

    cells: pa.Table = field(repr=False)
    label: str = ""  # how messages name it
    file_name: str | None = None
    digest: str = field(default="", repr=False)  # plain SHA-256: never published for the real table
    has_names: bool = True  # false for arrays, whose columns match by position
    usual_decimal: DecimalMark | None = "."  # None where the format leaves it open
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict, repr=False)
    missing_ranges: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict, repr=False)  # of SPSS
    has_footer: bool = False  # whether rows of totals or notes were left out
    places: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)  # of these rows in the whole table
    copies: Ints | None = field(default=None, repr=False)  # each row's file, in a folder of copies

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    def __len__(self) -> int:
        return self.cells.num_rows


Partitions = Callable[[], Iterator[RawTable]]


@dataclass(frozen=True)
class Table:
    """The rows that are held in memory, and the way to all the others."""

    sample: RawTable
    n_rows: int
    partitions: Partitions = field(repr=False)

    @property
    def is_sampled(self) -> bool:
        return len(self.sample) < self.n_rows
