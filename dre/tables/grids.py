"""Finding the table in a grid of text, as CSV files and spreadsheets hold it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.tables.raw import UnreadableError

PREVIEW_ROWS = 60
_NUMBER_OR_DATE = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*")


def find_header(preview: Sequence[Sequence[str]]) -> int:
    """The first row that names most columns: titles and notes above it fill few cells."""
    filled = [{index for index, cell in enumerate(row) if cell.strip()} for row in preview]
    rows = [number for number, cells in enumerate(filled) if cells]
    if not rows:
        raise UnreadableError("is empty. Check that it was written completely.")
    width = int(np.median([len(preview[number]) for number in rows]).round())
    used = {index for number in rows for index in filled[number] if index < width}
    for number in rows:
        # A blank first cell counts as a name: it is how a row index is saved.
        named = filled[number] | (used & {0})
        if 2 * len(named) > len(used) and max(used, default=0) < len(preview[number]) <= width + 1:
            return number
    return rows[0]


def tidy(blocks: Iterable[pa.Table], header: Sequence[str]) -> Iterator[pa.Table]:
    """Name the text columns, and drop the empty rows and columns that only space the first block out."""
    kept, has_spacers = None, False
    for body in blocks:
        names = [name.strip() for name in header] + [""] * (body.num_columns - len(header))
        blanks = [pc.equal(pc.utf8_trim_whitespace(column), "") for column in body.columns]
        empty, is_first = reduce(pc.and_, blanks), kept is None
        if kept is None:
            kept = [index for index, blank in enumerate(blanks) if names[index] or not pc.all(blank).as_py()]
            # Where every column has gaps of its own, an empty row is a record with every value missing.
            has_spacers = len(kept) > 1 and not all(pc.any(pc.and_not(blanks[index], empty)).as_py() for index in kept)
        table = body.select(kept).rename_columns([names[index] for index in kept])
        if has_spacers and pc.any(empty).as_py():
            table = table.filter(pc.invert(empty))
        if is_first:
            _check_header(table)
        yield table


def _check_header(table: pa.Table) -> None:
    if _header_is_data(table):
        raise UnreadableError(
            "seems to have no header: its first row looks like data. Add a row that names every column."
        )
    if _has_second_header(table):
        raise UnreadableError(
            "has text right under the header where its columns hold numbers, such as units. Remove that row."
        )


def _has_second_header(table: pa.Table) -> bool:
    firsts = []
    for column in table.slice(0, 10_000).columns:
        cells = column.slice(0, PREVIEW_ROWS).to_pylist()
        if len(cells) > 10 and any(cells[1:]) and all(_NUMBER_OR_DATE.fullmatch(cell) for cell in cells[1:] if cell):
            is_word = cells[0].strip() and not re.search(r"\d|^(?i:na|n/a|nan|null|none|-?inf|\.)$", cells[0].strip())
            firsts.append(bool(is_word) and pc.sum(pc.equal(column, cells[0])).as_py() == 1)
    return sum(firsts) >= max(2, len(firsts) / 2)


def _header_is_data(table: pa.Table) -> bool:
    """Names are published, so a data row must never be taken for them."""
    names = table.column_names
    numbered = [int(name) for name in names if name.isdecimal() and len(name) < 5]
    steps = set(np.diff(numbered).tolist())
    in_series = names == ["0"] or (len(steps) == 1 and min(steps) > 0 and len(numbered) > 2)
    in_series |= numbered == [0, 1] and not pc.any(pc.equal(table.column(0), "1")).as_py()
    like_data = sum(
        bool(_NUMBER_OR_DATE.fullmatch(name))
        or (pc.sum(pc.equal(pc.utf8_trim_whitespace(column[:10_000]), name)).as_py() or 0) > 1
        for name, column in zip(names, table.columns, strict=True)
        if name and not (in_series and name.isdecimal())
    )
    return like_data > 0 and 2 * like_data >= len(names)
