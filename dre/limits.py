"""The stated limits on input, each checked before the work that it bounds."""

from dre.errors import UnreadableError

MIN_ROWS = 20
MAX_ROWS = 10**10  # The rows' scores wait in a temporary file, at four bytes each.
MAX_COLUMNS = 5_000
MAX_COPIES = 50
MAX_TABLES = 100
MAX_CELL_BYTES = 100_000
MAX_ROW_BYTES = 2**20  # This is the longest line of text.
MAX_SHEET_CELLS = 10**8  # Calamine allows no more cells between the corners of a sheet.
MAX_PARTITION_BYTES = 16 * 2**30

# These bound the formats that are read whole, which are all but Parquet and delimited text.
MAX_WHOLE_BYTES = 2 * 2**30
MAX_WHOLE_CELLS = 2 * 10**9
# Compressed text may pass MAX_WHOLE_BYTES if it grows by no more than this factor. Real tables grow about tenfold.
MAX_EXPANSION = 50

LONG_CELL = f"has a cell longer than the limit of {MAX_CELL_BYTES:,} bytes"
LONG_LINE = f"has a line longer than the limit of {MAX_ROW_BYTES:,} bytes"


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise UnreadableError(
            f"has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save only the columns to compare."
        )
    if n_rows > MAX_ROWS:
        raise UnreadableError(f"has more than the limit of {MAX_ROWS:,} rows. Evaluate a random sample.")


def check_whole_shape(n_rows: int, n_columns: int) -> None:
    """Check a table whose format must be held in memory all at once."""
    check_shape(n_rows, n_columns)
    if n_rows * n_columns > MAX_WHOLE_CELLS:
        raise UnreadableError(f"has more than the limit of {MAX_WHOLE_CELLS:,} cells. Save it as Parquet or CSV.")


def check_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise UnreadableError(
            f"is larger than the limit of {limit / 2**30:.3g} GiB once decompressed. Save it as Parquet or plain CSV."
        )


def check_partition_size(n_bytes: float) -> None:
    if n_bytes > MAX_PARTITION_BYTES:
        raise UnreadableError(
            f"has rows so long that a partition of them passes the limit of {MAX_PARTITION_BYTES / 2**30:g} GiB. "
            "Save it without its longest columns."
        )
