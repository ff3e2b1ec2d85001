"""CSV and TSV, as programs and spreadsheets save them."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
from bs4 import UnicodeDammit

from dre import limits
from dre.columns.raw import RawTable
from dre.errors import UnreadableError
from dre.io import grids
from dre.io.dialects import Dialect
from dre.settings import Settings

BLOCK_SIZE = 16 * 2**20  # bytes or characters
PREVIEW_CHARACTERS = 4 * 2**20
SCAN_BYTES = 4 * limits.MAX_ROW_BYTES  # In any encoding, so many bytes hold the end of a line.
MAX_PLAIN_COLUMNS = 200
LAST_CELL = "\0"  # no text file holds it


def as_text(file: Any) -> IO[str]:
    """In the encoding of the first block that is not ASCII. Text past a limit is refused before any is kept."""
    stream, sample = io.BufferedReader(file), b"\n"
    for block in iter(partial(stream.read, SCAN_BYTES), b""):
        if len(block) == SCAN_BYTES and b"\n" not in block and b"\r" not in block:
            raise UnreadableError(f"{limits.LONG_LINE}. Save one record a line.")
        if sample == b"\n" and not block.isascii():
            sample = block + stream.readline(limits.MAX_ROW_BYTES)  # The rest of the line completes a character.
        limits.check_size(stream.tell(), limits.MAX_TEXT_BYTES)
    guess = UnicodeDammit(sample + bytes(len(sample) % 2), user_encodings=["utf-8", "windows-1252"])
    stream.seek(0)
    text = io.TextIOWrapper(stream, guess.original_encoding, "replace", newline="")
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def _next_lines(stream: IO[str], size: int) -> str:
    text = stream.read(size) + stream.readline(2 * limits.MAX_ROW_BYTES)
    if LAST_CELL in text:
        raise UnreadableError("is not a text file. Give it the suffix of its format, or save it as UTF-8 CSV.")
    return text


def read_delimited(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    more = partial(_next_lines, as_text(stream))
    text = more(BLOCK_SIZE)
    dialect = Dialect.of(_first_lines(text))
    text = dialect.standard(text)
    lines = _first_lines(text)
    preview = dialect.preview(lines)
    position, header = _header([row for row, _ in preview])
    header_end = preview[position][1]
    limits.check_shape(0, len(header))
    body = text[sum(map(len, lines[:header_end])) :]
    blocks = _blocks(body, lambda size: dialect.standard(more(size)), dialect.delimiter, len(header), header_end)
    del text, body
    yield from grids.tidy(blocks, header, usual_decimal="." if dialect.delimiter == "," else None)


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
    if first_row[len(header) :] == [""]:  # a delimiter ends every row but the header
        return position, [*header, ""]
    return position, header[:-1] if header[len(first_row) :] == [""] else header


def _blocks(text: str, more: Callable[[int], str], delimiter: str, width: int, rows_above: int) -> Iterator[pa.Table]:
    """A block that ends within a quoted cell takes more lines, until it does not."""
    while True:
        table, is_complete = _parse(text, delimiter, width, rows_above)
        if is_complete:
            yield table
            rows_above += table.num_rows
            if not (text := more(BLOCK_SIZE)):
                return
        elif following := more(BLOCK_SIZE // 100):
            text += following
        else:
            raise UnreadableError(
                f"has a quote in row {table.num_rows + rows_above + 1} that is never closed; it may be truncated. "
                "Mend that row or save the file again."
            )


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
