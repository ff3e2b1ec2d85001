"""For each format, a copy of some of a file's rows that keeps their cells as they are."""

import csv
import io
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from dre.io.delimited import read_delimited, style_of
from dre.io.parquet import PIECE_CELLS
from dre.io.statistical import read_described
from dre.io.text import as_text
from dre.models.arrays import Flags
from dre.settings import Settings

Opener = Callable[[], IO[bytes]]  # This gives the file's content from its start, decompressed.
Next = Callable[[int], Flags]  # This says which of so many further rows are kept.

_NOT_A_NUMBER = r"\s*[-+]?(0\d|\d{16}|inf|nan)"  # Codes such as 007 would lose digits as numbers.
_MOMENT = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?"


def copy_delimited(opened: Opener, out: IO[bytes], keeps: Next, delimiter: str | None = None) -> None:
    """With the file's own encoding, line ends and delimiter. Titles and totals around the table are left out."""
    with opened() as stream:
        style = style_of(stream)
    delimiter = delimiter or style.delimiter
    out.write(style.byte_order_mark)
    with opened() as stream:
        for index, piece in enumerate(read_delimited(stream, Settings())):
            header = [] if index else [pa.table([pa.array([name]) for name in piece.names], names=piece.names)]
            for table in [*header, piece.cells.filter(keeps(len(piece)))]:
                cells = [_quoted(column, delimiter, table.num_columns == 1) for column in table.columns]
                lines = pc.binary_join_element_wise(*cells, delimiter).to_pylist()
                out.write(style.line_end.join([*lines, ""]).encode(style.encoding, "replace"))


def _quoted(cells: pa.ChunkedArray, delimiter: str, is_alone: bool) -> pa.ChunkedArray:
    """Arrow's own writer would put every cell of text in quotes."""
    pattern = f'["\r\n{delimiter}]' + "|^$" * (is_alone or delimiter == " ")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, pattern), quoted, cells)


def copy_parquet(opened: Opener, out: IO[bytes], keeps: Next) -> None:
    with opened() as stream:
        file = parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        with parquet.ParquetWriter(pa.PythonFile(out, "w"), schema := file.schema_arrow) as writer:
            for batch in file.iter_batches(PIECE_CELLS // max(1, len(schema))):
                writer.write_batch(batch.filter(keeps(len(batch))))


def copy_json_lines(opened: Opener, out: IO[bytes], keeps: Next) -> None:
    with opened() as stream:
        for line in as_text(stream):
            if line.strip() and keeps(1)[0]:
                out.write(line.rstrip("\r\n").encode() + b"\n")


def copy_statistical(package: str, opened: Opener, out: IO[bytes], keeps: Next) -> None:
    """With the labels, display formats and missing codes."""
    import pyreadstat

    with opened() as stream:
        frame, facts = read_described(package, stream.read())
    formats = {name: each for name, each in facts.original_variable_types.items() if each}
    options: dict[str, Any] = {"column_labels": facts.column_names_to_labels, "file_label": facts.file_label or ""}
    labels = {"variable_value_labels": facts.variable_value_labels}
    if package == "sav":
        options |= labels | {
            "missing_ranges": _ranges(facts.missing_ranges),
            "variable_measure": facts.variable_measure,
        }
    elif package == "dta":
        options |= labels | {"missing_user_values": facts.missing_user_values}
    else:
        options |= {"table_name": facts.table_name}
    with TemporaryDirectory() as folder:  # pyreadstat writes only to a path.
        path, kept = Path(folder, "table"), frame[keeps(len(frame))].reset_index(drop=True)
        getattr(pyreadstat, f"write_{package}")(kept, path, variable_format=formats, **options)
        with path.open("rb") as written:
            shutil.copyfileobj(written, out)


def _ranges(missing: dict[str, list[dict[str, Any]]]) -> dict[str, list[Any]]:
    """SPSS allows one range of missing codes, but three single ones."""
    return {name: [each["lo"] if each["lo"] == each["hi"] else each for each in own] for name, own in missing.items()}


def write_workbook(frame: pd.DataFrame, out: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    sheet = (book := Workbook(write_only=True)).create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        (text := WriteOnlyCell(sheet, value)).data_type = "s"  # Otherwise a text that starts with = is a formula.
        return text

    columns = [_with_moments(column).astype(object) for _, column in frame.items()]
    for row in [list(map(str, frame.columns)), *zip(*columns, strict=True)]:
        sheet.append(list(map(cell, row)))
    book.save(content := io.BytesIO())
    out.write(content.getvalue())


def _with_moments(column: pd.Series) -> pd.Series:
    are_moments = pd.api.types.is_string_dtype(column) and column.dropna().str.fullmatch(_MOMENT).all()
    moments = pd.to_datetime(column, format="ISO8601", errors="coerce") if are_moments else column
    return moments if moments.count() == column.count() else column


def typed(texts: pd.Series, decimal: str | None) -> pd.Series:
    """A column of a text file as numbers or truth values, as pandas reads them, wherever that loses nothing."""
    cells = texts.mask(texts == "")
    if cells.str.match(_NOT_A_NUMBER, case=False, na=False).any() or not len(cells):
        return cells
    content = texts.to_csv(index=False, header=False, quoting=csv.QUOTE_ALL)
    options: dict[str, Any] = {"keep_default_na": False, "na_values": ["", "NA"]}
    read = pd.read_csv(
        io.StringIO(content),
        sep=";",
        header=None,
        decimal=decimal or ".",
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )[0]
    return read.set_axis(texts.index) if pd.api.types.is_numeric_dtype(read) and read.count() else cells
