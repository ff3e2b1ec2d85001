"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from bs4 import UnicodeDammit
from clevercsv import Detector

from dre.settings import Settings
from dre.tables import grids, limits
from dre.tables.raw import RawTable, UnreadableError

PREVIEW_CHARACTERS = 4 * 2**20
SNIFF_CHARACTERS = 8_000


def decode(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_delimited(data: bytes, settings: Settings) -> RawTable:
    text = decode(data)
    if "\0" in text:
        raise UnreadableError("is not a text file. Give it the suffix of its format, or save it as UTF-8 CSV.")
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
    body = text[sum(map(len, lines[:header_end])) :].encode()
    del text
    table = grids.tidy(_parse(body, delimiter, len(header), header_end), header)
    return RawTable(table, usual_decimal="." if delimiter == "," else None)


def _parse(body: bytes, delimiter: str, width: int, lines_above: int) -> pa.Table:
    """Every cell as text. A last row of our own shows whether a quote swallowed the end of the file."""
    ragged: list[arrow_csv.InvalidRow] = []

    def on_invalid_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    try:
        batches = arrow_csv.open_csv(
            pa.BufferReader(body + b"\n" + delimiter.join(["end"] * width).encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_ROW_BYTES),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_invalid_row),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        # Each column of a batch reserves a whole block, until it is copied.
        table = pa.Table.from_batches([pa.concat_batches([batch, batch.slice(0, 0)]) for batch in batches])
    except pa.ArrowInvalid:
        if not ragged:
            raise UnreadableError(
                f"has a row over the limit of {limits.MAX_ROW_BYTES:,} bytes, or a quote that is never closed. Mend it."
            ) from None
        raise UnreadableError(
            f"is ragged: row {ragged[0].number + lines_above} has {ragged[0].actual_columns} cells and the "
            f"header has {width}. Mend or remove that row; if it is the last, the file may be truncated."
        ) from None
    if not pc.equal(table.column(width - 1)[-1], "end").as_py():
        raise UnreadableError(
            f"has a quote in row {table.num_rows + lines_above} that is never closed; it may be truncated. "
            "Mend that row or save the file again."
        )
    return table.slice(0, table.num_rows - 1)
