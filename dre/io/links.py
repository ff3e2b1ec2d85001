"""A link from the rows of one table to their parents in another."""

from dataclasses import dataclass

from dre.errors import InputError


@dataclass(frozen=True)
class Link:
    """The column `foreign_key` of the `child` table holds values of the column `key` of the `parent`."""

    child: str
    foreign_key: str
    parent: str
    key: str

    def __str__(self) -> str:
        return f"{self.child}.{self.foreign_key}={self.parent}.{self.key}"

    @classmethod
    def read(cls, text: str) -> Link:
        """A table's name ends at the first dot, so a column's may hold dots."""
        ends = [[part.strip() for part in end.split(".", 1)] for end in text.split("=")]
        if len(ends) != 2 or not all(len(end) == 2 and all(end) for end in ends):
            raise InputError(f"The link {text!r} cannot be read. Write it as CHILD.COLUMN=PARENT.COLUMN.")
        return cls(*ends[0], *ends[1])
