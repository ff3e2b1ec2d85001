"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv as arrow_csv
from bs4 import UnicodeDammit
from clevercsv import Detector

from dre.settings import Settings
from dre.tables import grids, limits
from dre.tables.raw import RawTable, UnreadableError

BLOCK_SIZE = 16 * 2**20  # bytes or characters
PREVIEW_CHARACTERS = 4 * 2**20
SNIFF_CHARACTERS = 8_000
LAST_CELL = "\0"  # no text file holds it


def as_text(file: Any) -> IO[str]:
    """In the encoding of the first block that is not ASCII, completed to whole characters."""
    stream = io.BufferedReader(file)
    blocks = iter(partial(stream.read, BLOCK_SIZE), b"")
    sample = next((block for block in blocks if not block.isascii()), b"\n") + stream.readline(limits.MAX_ROW_BYTES)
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
    lines = list(islice(io.StringIO(text[:PREVIEW_CHARACTERS], newline=""), 20 * grids.PREVIEW_ROWS))
    dialect = Detector().detect("".join(lines[: grids.PREVIEW_ROWS])[:SNIFF_CHARACTERS], delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        preview = [(row, reader.line_num) for row in islice(reader, grids.PREVIEW_ROWS)]
    except csv.Error:
        raise UnreadableError(f"{limits.LONG_CELL}, or a quote that is never closed. Mend it.") from None
    position = grids.find_header([row for row, _ in preview])
    header, header_end = preview[position]
    limits.check_shape(0, len(header))
    first_row = next((row for row, _ in preview[position + 1 :] if any(row)), header)
    if first_row[len(header) :] == [""]:  # a delimiter ends every row but the header
        header.append("")
    elif header[len(first_row) :] == [""]:
        header.pop()
    blocks = _blocks(text[sum(map(len, lines[:header_end])) :], more, delimiter, len(header), header_end)
    del text
    for table in grids.tidy(blocks, header):
        yield RawTable(table, usual_decimal="." if delimiter == "," else None)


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
    try:
        batches = arrow_csv.open_csv(
            pa.BufferReader(f"{text}\n{delimiter * (width - 1)}{LAST_CELL}".encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_ROW_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_invalid_row),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        # Each column of a batch reserves a whole block, until it is copied.
        copied = [pa.concat_batches([batch, batch.slice(0, 0)]) for batch in batches]
    except pa.ArrowInvalid:
        if not ragged:
            raise UnreadableError(
                f"has a row over the limit of {limits.MAX_ROW_BYTES:,} bytes, or a quote that is never closed. Mend it."
            ) from None
        raise UnreadableError(
            f"is ragged: row {ragged[0].number + rows_above} has {ragged[0].actual_columns} cells and the "
            f"header has {width}. Mend or remove that row; if it is the last, the file may be truncated."
        ) from None
    table = pa.Table.from_batches(copied, batches.schema)
    last = table.column(width - 1)[-1].as_py() if table.num_rows else ""
    return table.slice(0, table.num_rows - last.endswith(LAST_CELL)), last == LAST_CELL
