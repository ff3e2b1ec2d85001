"""CSV and TSV, as programs and spreadsheets save them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from dre import limits
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io import grids
from dre.io.dialects import Dialect
from dre.io.text import as_text, decoded, next_lines
from dre.settings import Settings

BLOCK_SIZE = 16 * 2**20  # This many characters are parsed at a time.
PREVIEW_CHARACTERS = 4 * 2**20
MAX_PLAIN_COLUMNS = 200
LAST_CELL = "\0"  # No text file holds this character.


@dataclass(frozen=True, repr=False)
class Layout:
    """What the start of a file says about all of it."""

    encoding: str
    dialect: Dialect
    grid: grids.Grid
    header_rows: int
    header_characters: int

    def blocks(self, text: str, stream: IO[str]) -> Iterator[pa.Table]:
        """The rows of `text`, and then those of the stream. A block that ends within a quoted cell takes more lines."""
        rows_above = self.header_rows
        while True:
            table, is_complete = _parse(text, self.dialect.delimiter, len(self.grid.header), rows_above)
            if is_complete:
                yield table
                rows_above += table.num_rows
                if not (text := self.dialect.standard(next_lines(stream, BLOCK_SIZE))):
                    return
            elif following := self.dialect.standard(next_lines(stream, BLOCK_SIZE // 100)):
                text += following
            else:
                raise UnreadableError(
                    f"has a quote in row {table.num_rows + rows_above + 1} that is never closed; it may be truncated. "
                    "Mend that row or save the file again."
                )


@dataclass(frozen=True, repr=False)
class ByteRange:
    """Whole rows of a file, which an earlier pass over it has found."""

    layout: Layout
    start: int
    end: int
    has_header: bool

    def read(self, stream: IO[bytes], footer: None) -> Iterator[RawTable]:
        layout = self.layout
        stream.seek(self.start)
        lines = decoded(io.BytesIO(stream.read(self.end - self.start)), layout.encoding)
        text = layout.dialect.standard(next_lines(lines, BLOCK_SIZE))
        blocks = layout.blocks(text[layout.header_characters * self.has_header :], lines)
        yield layout.grid.records_again(pa.concat_tables(blocks), is_first=self.has_header)


def read_delimited(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    """Read a file from its start. Each piece names the bytes that it came from."""
    lines = as_text(stream)
    offsets = [lines.tell()]
    layout, body = _layout(next_lines(lines, BLOCK_SIZE), lines.encoding)
    blocks = layout.blocks(body, lines)
    del body

    def noting_offsets() -> Iterator[pa.Table]:
        for block in blocks:
            offsets.append(lines.tell())
            yield block
        if len(offsets) > 2:
            del offsets[-2]  # The grid joins the last two blocks.

    for index, piece in enumerate(layout.grid.records(noting_offsets())):
        start, end = offsets[index : index + 2]
        # Python's position in a text is a plain offset in bytes, unless the decoder's state fills the bits above 64.
        yield replace(piece, extent=ByteRange(layout, start, end, not index)) if max(start, end) < 2**64 else piece


class Style(NamedTuple):
    """How a file is written, apart from its cells."""

    encoding: str
    byte_order_mark: bytes
    delimiter: str
    line_end: str


def style_of(stream: IO[bytes]) -> Style:
    lines = as_text(stream)
    mark = "\ufeff".encode(lines.encoding) if lines.tell() else b""
    first = _first_lines(next_lines(lines, PREVIEW_CHARACTERS))
    return Style(lines.encoding, mark, Dialect.of(first).delimiter, "\r\n" if first[0].endswith("\r\n") else "\n")


def _layout(text: str, encoding: str) -> tuple[Layout, str]:
    """The layout that the first block of a file shows, and that block's text under the header."""
    dialect = Dialect.of(_first_lines(text))
    text = dialect.standard(text)
    lines = _first_lines(text)
    preview = dialect.preview(lines)
    position, header = _header([row for row, _ in preview])
    limits.check_shape(0, len(header))
    header_rows = preview[position][1]
    header_characters = sum(map(len, lines[:header_rows]))
    grid = grids.Grid(header, usual_decimal="." if dialect.delimiter == "," else None)
    return Layout(encoding, dialect, grid, header_rows, header_characters), text[header_characters:]


def _first_lines(text: str) -> list[str]:
    return list(islice(io.StringIO(text[:PREVIEW_CHARACTERS], newline=""), 20 * grids.PREVIEW_ROWS))


def _header(preview: list[list[str]]) -> tuple[int, list[str]]:
    """Its position, and a name for each cell of the rows under it."""
    position = grids.find_header(preview)
    for above in range(position + 1):
        if grids.has_row_names(preview[above], [row for row in preview[above + 1 :] if any(row)]):
            return above, ["", *preview[above]]
    header = preview[position]
    first_row = next((row for row in preview[position + 1 :] if any(row)), header)
    if first_row[len(header) :] == [""]:  # A delimiter ends every row but the header.
        return position, [*header, ""]
    return position, header[:-1] if header[len(first_row) :] == [""] else header


def _parse(text: str, delimiter: str, width: int, rows_above: int) -> tuple[pa.Table, bool]:
    """Every cell as text. A last row of our own shows whether a quote swallowed the end."""
    ragged: list[arrow_csv.InvalidRow] = []

    def on_invalid_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip() or row.text.endswith(LAST_CELL):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    # Each column of plain text reserves a whole block until it is copied, which a dictionary does not.
    kind = pa.string() if width <= MAX_PLAIN_COLUMNS else pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    try:
        batches = arrow_csv.open_csv(
            pa.BufferReader(f"{text}\n{delimiter * (width - 1)}{LAST_CELL}".encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_ROW_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_invalid_row),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, kind)),
        )
        copied = [
            pa.concat_batches([batch, batch[:0]]) if kind == pa.string() else batch.cast(schema) for batch in batches
        ]
    except pa.ArrowInvalid:
        if not ragged:
            raise UnreadableError(
                f"has a row over the limit of {limits.MAX_ROW_BYTES:,} bytes, or a quote that is never closed. Mend it."
            ) from None
        raise UnreadableError(
            f"is ragged: row {ragged[0].number + rows_above} has {ragged[0].actual_columns} cells and the "
            f"header has {width}. Mend or remove that row; if it is the last, the file may be truncated."
        ) from None
    table = pa.Table.from_batches(copied, schema)
    last = table.column(width - 1)[-1].as_py() if table.num_rows else ""
    return table.slice(0, table.num_rows - last.endswith(LAST_CELL)), last == LAST_CELL
