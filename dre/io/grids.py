"""Finding the table in a grid of text, as CSV files and spreadsheets hold it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.raw import DecimalMark, RawTable
from dre.errors import UnreadableError
from dre.io.footers import starts_with_totals, without_footer
from dre.io.headers import NO_HEADER
from dre.models.arrays import Flags, Ints

PREVIEW_ROWS = 60
MAX_NOTE_SHARE = 0.05  # A column with no name holds stray notes if it fills no more than this share of the rows.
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


def is_number_or_date(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def has_row_names(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """R starts each row with a name of its own, and leaves that column out of the header."""
    if len(rows) < 2 or not all(header) or any(len(row) != len(header) + 1 for row in rows):
        return False
    names, *columns = zip(*rows, strict=True)
    # Under a title comes a header, whose cells are neither numbers nor values of their columns.
    is_record = any(map(is_number_or_date, rows[0])) or any(column[0] in column[1:] for column in columns)
    return is_record and len(set(names)) == len(names) and any(columns[-1])


@dataclass(repr=False)
class Grid:
    """Finds the records among rows of text, and remembers its decisions so that any block can be read again."""

    header: Sequence[str]
    usual_decimal: DecimalMark | None
    kept_columns: list[int] | None = None
    rows_of_totals: int = 0  # These stand above the first record.
    has_spacers: bool = False  # Empty rows only space the records out.

    def records(self, blocks: Iterable[pa.Table]) -> Iterator[RawTable]:
        """The grid without its totals, its notes and its spacing."""
        for index, (table, has_footer) in enumerate(self._without_footer(map(self._named, blocks))):
            if not index:
                is_blank = _blanks(table)
                # Where every column has gaps of its own, an empty row is a record with every value missing.
                self.has_spacers = table.num_columns > 1 and not (is_blank & ~is_blank.all(axis=0)).any(axis=1).all()
            table = self._without_spacers(table)
            if not index:
                _check_header(table)
            yield RawTable(table, usual_decimal=self.usual_decimal, has_footer=has_footer)

    def records_again(self, block: pa.Table, is_first: bool) -> RawTable:
        """The records of a block that `records` has seen, followed by the footer if the block has one."""
        table = self._named(block)[self.rows_of_totals * is_first :]
        return RawTable(self._without_spacers(table), usual_decimal=self.usual_decimal)

    def _named(self, block: pa.Table) -> pa.Table:
        """Leave out the columns that have no name, and hardly a cell in the first block."""
        names = [name.strip() for name in self.header]
        if self.kept_columns is None:
            self.kept_columns = list(range(len(names))) if all(names) else _without_stray_columns(block, names)
        return block.select(self.kept_columns).rename_columns([names[index] for index in self.kept_columns])

    def _without_spacers(self, table: pa.Table) -> pa.Table:
        return table.filter(~is_empty) if self.has_spacers and (is_empty := _blanks(table).all(axis=0)).any() else table

    def _without_footer(self, blocks: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, bool]]:
        """Each block, and whether it lost a row with cells. The last two are joined, since the last may be short."""
        held, is_whole = list(islice(blocks, 2)), True
        for block in blocks:
            first = held.pop(0)
            yield self._without_first_totals(first, _n_filled(first), is_whole=False) if is_whole else (first, False)
            held, is_whole = [*held, block], False
        last = pa.concat_tables(held)
        filled = _n_filled(last)
        last, has_footer = without_footer(last, filled, is_whole)
        last, had_totals = self._without_first_totals(last, filled[: len(last)], True) if is_whole else (last, False)
        yield last, has_footer or had_totals

    def _without_first_totals(self, table: pa.Table, filled: Ints, is_whole: bool) -> tuple[pa.Table, bool]:
        if starts_with_totals(table, filled, is_whole):
            self.rows_of_totals = int(np.argmax(filled > 0)) + 1
        return table[self.rows_of_totals :], self.rows_of_totals > 0


def _without_stray_columns(block: pa.Table, names: Sequence[str]) -> list[int]:
    is_filled = ~_blanks(block)
    enough = MAX_NOTE_SHARE * is_filled.any(axis=0).sum()
    return [index for index, name in enumerate(names) if name or is_filled[index].sum() > enough]


def _blanks(table: pa.Table) -> Flags:
    """Shape (columns, rows)."""
    columns = [pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy() for column in table.columns]
    return np.array(columns, bool).reshape(table.shape[::-1])


def _n_filled(table: pa.Table) -> Ints:
    return np.count_nonzero(~_blanks(table), axis=0)


def _check_header(table: pa.Table) -> None:
    if _header_is_data(table):
        raise UnreadableError(NO_HEADER)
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
