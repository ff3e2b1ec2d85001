"""The kinds of feature block. A new kind is one file in this folder, and one entry here."""

from pkgutil import resolve_name

from dre.features.block import Block

_KINDS = (
    "numeric:Numeric",
    "categorical:Categorical",
)
BLOCKS: list[type[Block]] = [resolve_name(f"dre.features.{kind}") for kind in _KINDS]
