"""How a text file sets its cells apart, with the habits of R's write.table and of Spark."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

lazy from clevercsv import Detector  # It is slow to import, and most files leave it no choice.

from dre import limits
from dre.errors import UnreadableError
from dre.io import grids

SNIFF_CHARACTERS = 8_000
DELIMITERS = ",;\t|"

_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')
_QUOTED_OR_PADDING = re.compile(r'("[^"]*")|(?<![^ \n]) +|(?<= -) +(?=\d+:)| +(?=[\r\n])')
_QUOTED_OR_TIMESTAMP = re.compile(r'("[^"]*")|(\d{4}-\d\d-\d\d) (\d\d:\d\d)')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    has_split_timestamps: bool = False  # R does not quote them, although their space is its delimiter.

    @classmethod
    def of(cls, lines: Sequence[str]) -> Dialect:
        header = lines[0] if lines else ""
        has_quoted_names = bool(_QUOTED_NAMES.fullmatch(header))
        if has_quoted_names or not set(header) & set(DELIMITERS):
            for dialect in cls(" ", has_split_timestamps=True), cls(" "):
                if dialect._fits(lines):
                    return dialect
        if has_quoted_names:
            return cls(" ")
        start = "".join(lines[: grids.PREVIEW_ROWS])[:SNIFF_CHARACTERS]
        found = set(start) & set(DELIMITERS) - {","} and Detector().detect(start, delimiters=DELIMITERS)
        return cls((found and found.delimiter) or ",")

    def _fits(self, lines: Sequence[str]) -> bool:
        """Without quotes, a table set apart by spaces must be told from one column of words."""
        text = self.standard("".join(lines[: 2 * grids.PREVIEW_ROWS]))
        header, *rows = [row for row, _ in self.preview(list(io.StringIO(text, newline=""))) if row] or [[]]
        has_row_names = grids.has_row_names(header, rows)
        if not has_row_names and ({len(row) for row in rows} != {len(header)} or len(header) < 2):
            return False
        n_numeric = sum(all(map(grids.is_number_or_date, {*column} - {"NA"})) for column in zip(*rows, strict=True))
        return text.startswith('"') or (n_numeric >= 2 and len(header) >= (2 if has_row_names else 4))

    def standard(self, text: str) -> str:
        """With quotes doubled, where R and Spark put a backslash before them, and no space within a bare cell."""
        edge = re.escape(self.delimiter) + r"\r\n"
        if '\\"' in text and re.search(rf'(?:^|[{edge}])"[^"]*\\"(?:[^"{edge}]|"[{edge}])', text):
            text = text.replace('\\"', '""')
        if self.delimiter == " " and re.search(r"  |(^|\n) | [\r\n]| - \d", text):
            text = _QUOTED_OR_PADDING.sub(r"\1", text)
        if self.has_split_timestamps and re.search(r"\d \d\d:\d\d", text):
            text = _QUOTED_OR_TIMESTAMP.sub(lambda found: found[1] or f"{found[2]}T{found[3]}", text)
        return text

    def preview(self, lines: Sequence[str]) -> list[tuple[list[str], int]]:
        """The first rows, each with the number of lines up to its end."""
        reader = csv.reader(lines, delimiter=self.delimiter)
        try:
            return [(row, reader.line_num) for row in islice(reader, grids.PREVIEW_ROWS)]
        except csv.Error:
            raise UnreadableError(f"{limits.LONG_CELL}, or a quote that is never closed. Mend it.") from None
