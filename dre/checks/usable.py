"""Which columns a rule or a formula may name."""

from collections.abc import Sequence

from dre.checks.syntax import Malformed
from dre.features.comparison import Comparison


def absent_among(names: Sequence[str], comparison: Comparison) -> tuple[str, ...]:
    """The named columns that the release lacks, which is its fault. To name any other unused column is the user's."""
    columns = [column for column in comparison.columns if column.name in names and column.role != "extra"]
    for column in columns:
        if column.role not in ("compared", "absent"):
            raise Malformed(f"names {column.name!r}, which is not compared: {column.reason}")
    return tuple(column.name for column in columns if column.role == "absent")
