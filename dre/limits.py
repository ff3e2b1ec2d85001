"""The stated limits on input, each checked before the work that it bounds."""

from dre.errors import UnreadableError

MIN_ROWS = 20
MAX_COLUMNS = 5_000
MAX_COPIES = 50
MAX_CELL_BYTES = 100_000
MAX_ROW_BYTES = 2**20  # of a line of text
MAX_TEXT_BYTES = 2 * 2**30  # of a file that is not Parquet, decompressed
MAX_PARQUET_BYTES = 16 * 2**30
MAX_SHEET_CELLS = 10**8  # between the corners of a sheet; the limit is calamine's
MAX_CELLS = 2 * 10**9

LONG_CELL = f"has a cell longer than the limit of {MAX_CELL_BYTES:,} bytes"
LONG_LINE = f"has a line longer than the limit of {MAX_ROW_BYTES:,} bytes"


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise UnreadableError(
            f"has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save only the columns to compare."
        )
    if n_rows * n_columns > MAX_CELLS:
        raise UnreadableError(f"has more than the limit of {MAX_CELLS:,} cells. Evaluate a random sample.")


def check_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise UnreadableError(
            f"is larger than the limit of {limit / 2**30:g} GiB once decompressed. "
            "Save it as Parquet, or evaluate a random sample."
        )
