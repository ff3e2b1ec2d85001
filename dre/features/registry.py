"""The kinds of feature block. A new kind is one file in this folder, and one entry here."""

from pkgutil import resolve_name

from dre.features.block import ColumnBlock
from dre.features.derived import Derived

_COLUMN_KINDS = (
    "numeric:Numeric",
    "categorical:Categorical",
)
_DERIVED_KINDS = (
    "residuals:Residual",
    "calendar:CalendarPart",
    "heaping:Heaping",
    "rarity:Rarity",
)
COLUMN_BLOCKS: list[type[ColumnBlock]] = [resolve_name(f"dre.features.{kind}") for kind in _COLUMN_KINDS]
DERIVED_BLOCKS: list[type[Derived]] = [resolve_name(f"dre.features.{kind}") for kind in _DERIVED_KINDS]
