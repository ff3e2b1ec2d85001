"""Spreadsheets. A stray cell far from the table must cost neither rows nor memory."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import IO

import pyarrow as pa

from dre import limits
from dre.columns.numbers import without_mark
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io import grids
from dre.settings import Settings

MAX_EMPTY_ROWS = 1_000  # A longer run of them says no more than this one.
SMALL_SHEET_CELLS = 3_000_000

MAX_STRAY_CELLS = 3  # A column with no neighbour and no more cells than this holds stray notes.
SCANNED_ODS_BYTES = 100 * 2**20

Rows = list[Sequence[object]]
Sheets = Iterator[tuple[str, Iterable[Sequence[object]]]]

_TOO_WIDE_A_SPAN = (
    f"has a sheet that spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells. "
    "Delete any stray cell far from the table, or save the table as CSV."
)


def read_workbook(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    data, read_sheets = stream.read(), _compact_sheets
    if zipfile.is_zipfile(io.BytesIO(data)):
        archive = zipfile.ZipFile(io.BytesIO(data))
        limits.check_size(sum(member.file_size for member in archive.infolist()), limits.MAX_WHOLE_BYTES)
        _check_ods_span(archive)
        read_sheets = _scattered_sheets if _is_scattered(archive) else _compact_sheets
    rows = _only_table(read_sheets(data, settings.sheet))
    columns = _used_columns(rows)
    preview = [[column[place] for column in columns] for place in range(min(len(rows), grids.PREVIEW_ROWS))]
    position = grids.find_header([list(map(_spell, row)) for row in preview])
    header = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in preview[position]]
    body = pa.table([pa.array(map(_spell, column[position + 1 :]), pa.string()) for column in columns], names=header)
    yield from grids.Grid(header, usual_decimal=None).records([body])


def _only_table(sheets: Sheets) -> Rows:
    """The rows of the one sheet that holds a table, or else of the longest."""
    heights, longest = dict[str, int](), Rows()
    for name, rows in sheets:
        height = max(heights.values(), default=0)
        if height > limits.MIN_ROWS:  # Of a further sheet it only matters whether it is a table too.
            rows = islice((row for row in rows if row.count("") < len(row)), limits.MIN_ROWS + 1)
        kept = _without_margins(rows)
        heights[name] = sum(map(bool, kept))
        longest = kept if heights[name] > height else longest
    if sum(height > limits.MIN_ROWS for height in heights.values()) > 1:
        raise UnreadableError(f"has several tables. Choose one of {', '.join(heights)} with --sheet.")
    return longest


def _check_ods_span(archive: zipfile.ZipFile) -> None:
    """Calamine would fill gigabytes before it met its limit. Empty rows and cells are stored as counts of repeats."""
    if "content.xml" not in archive.namelist() or archive.getinfo("content.xml").file_size > SCANNED_ODS_BYTES:
        return
    for sheet in archive.read("content.xml").split(b"<table:table "):
        used = sheet[: sheet.rfind(b"office:value-type") + 1]
        height = sum(map(int, re.findall(rb'rows-repeated="(\d+)"', used))) + used.count(b"</table:table-row>")
        gaps = re.findall(rb'columns-repeated="(\d+)"/><table:table-cell [^>]*office:value-type', sheet)
        if height * max(map(int, gaps), default=1) > limits.MAX_SHEET_CELLS:
            raise UnreadableError(_TOO_WIDE_A_SPAN)


def _is_scattered(archive: zipfile.ZipFile) -> bool:
    """Whether an .xlsx file says that a sheet spans far more cells than it can hold."""
    for member in archive.infolist():
        head = archive.open(member).read(4_096) if member.filename.startswith("xl/worksheets/") else b""
        if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', head):
            width = sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(reversed(corner[1])))
            if max(SMALL_SHEET_CELLS, member.file_size / 2) < width * int(corner[2]) <= limits.MAX_SHEET_CELLS:
                return True
    return False


def _compact_sheets(data: bytes, wanted: str | None) -> Sheets:
    """Calamine is fast, but holds every cell between a sheet's corners in memory."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in _chosen(workbook.sheet_names, wanted):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            yield name, sheet.iter_rows() if sheet.height else ()
    except PasswordError:
        raise UnreadableError("is protected by a password. Save it without one.") from None
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise UnreadableError(_TOO_WIDE_A_SPAN) from None


def _scattered_sheets(data: bytes, wanted: str | None) -> Sheets:
    """openpyxl is slow, but reads only the cells that are there."""
    from openpyxl import load_workbook

    sheets = {sheet.title: sheet for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True)}
    for name in _chosen(list(sheets), wanted):
        sheets[name].reset_dimensions()
        rows = sheets[name].iter_rows()
        yield (
            name,
            (["" if cell.value is None or cell.data_type == "e" else cell.value for cell in row] for row in rows),
        )


def _chosen(names: list[str], wanted: str | None) -> list[str]:
    return [wanted] if wanted is not None and wanted in names else names


def _without_margins(rows: Iterable[Sequence[object]]) -> Rows:
    """From the first row with a cell to the last. An empty row holds nothing, and long runs of them are cut short."""
    kept: Rows = []
    n_empty = 0
    for row in rows:
        if row.count("") == len(row):
            n_empty += bool(kept)
        else:
            kept += [()] * min(n_empty, MAX_EMPTY_ROWS) + [row]
            n_empty = 0
    return kept


def _used_columns(rows: Rows) -> list[list[object]]:
    """Without the empty ones, and without those that hold a note away from the table."""
    counts = Counter[int]()
    for _, alike in groupby(sorted(rows, key=len), len):
        counts += Counter({index: len(cells) - cells.count("") for index, cells in enumerate(zip(*alike, strict=True))})
    is_long = len(rows) > limits.MIN_ROWS
    used = [
        index
        for index, count in sorted(counts.items())
        if count > MAX_STRAY_CELLS or counts[index - 1] or counts[index + 1] or not is_long
    ]
    limits.check_whole_shape(len(rows), len(used))
    return [[row[index] if index < len(row) else "" for row in rows] for index in used]


def _spell(cell: object) -> str:
    return without_mark(cell) if isinstance(cell, float) else str(cell)
