"""A table as it was stored, before any column has a type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

DecimalMark = Literal[".", ","]


class UnreadableError(Exception):
    """Why a table cannot be read, and the remedy. The caller adds the table's name."""


@dataclass(frozen=True)
class RawTable:
    cells: pa.Table = field(repr=False)
    label: str = ""  # how messages name it
    file_name: str | None = None
    digest: str = field(default="", repr=False)  # plain SHA-256: never published for the real table
    has_names: bool = True  # false for arrays, whose columns match by position
    usual_decimal: DecimalMark | None = "."  # None where the format leaves it open
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict, repr=False)
    copy_sizes: tuple[int, ...] = ()  # rows of each file, for a folder of copies

    @property
    def names(self) -> list[str]:
        return self.cells.column_names

    def __len__(self) -> int:
        return self.cells.num_rows
