"""A table as it was stored, before any column has a type."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Literal, Protocol
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from dre.models.arrays import Ints

DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class RawTable:
    """Some rows of a table: all of them, a batch that was just read, or a sample.

    Attributes
    ----------
    label : How messages name the table.
    has_names : False for an array, whose columns match by position.
    usual_decimal : The decimal mark that the format implies, or None if it leaves that open.
    value_labels, missing_ranges : What an SPSS, Stata or SAS file says about each column's codes.
    has_footer : Whether rows of totals or notes were left out.
    row_numbers : Where these rows stand in the whole table, from 0.
    replicates : In a folder that holds several copies of a release, the copy that each row belongs to.
    unit_keys : A number that the rows of one person or household share. It is None if each row is its own unit.
    extent : The part of a file from which these rows can be read again, if its format allows that.
    """

    cells: pa.Table = field(repr=False)
    label: str = ""
    has_names: bool = True
    usual_decimal: DecimalMark | None = "."
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict, repr=False)
    missing_ranges: Mapping[str, Sequence[tuple[float, float]]] = field(default_factory=dict, repr=False)
    has_footer: bool = False
    row_numbers: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)
    replicates: Ints | None = field(default=None, repr=False)
    unit_keys: Ints | None = field(default=None, repr=False)
    extent: Extent | None = field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    @property
    def units(self) -> Ints:
        """A number for each row that the rows of one person or household share."""
        return self.row_numbers if self.unit_keys is None else self.unit_keys

    def __len__(self) -> int:
        return self.cells.num_rows

    @cached_property
    def readings(self) -> WeakKeyDictionary[object, Any]:
        """Columns that have been read, for as long as their recipe lives. Each is needed by several checks."""
        return WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "readings"}


class Extent(Protocol):
    """A part of a file that can be read without the rest."""

    def read(self, stream: IO[bytes], footer: Any) -> Iterator[RawTable]:
        """Give the part's rows. `footer` is the description that a Parquet file keeps at its end."""
