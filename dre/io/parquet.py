"""Parquet, whose footer says where each group of rows lies."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.parquet as parquet

from dre import limits
from dre.columns.arrow_types import know_pandas_types
from dre.columns.raw import RawTable
from dre.io.frames import without_pandas_index
from dre.io.partitions import partition_rows
from dre.settings import Settings

PIECE_CELLS = 2_000_000
BUFFER_BYTES = 32 * 2**20  # All the columns share this, and each fetches its part at a time.
_ENDING_BYTES = 8  # A file ends with its footer's length and the letters PAR1.

type Footer = parquet.FileMetaData


@dataclass(frozen=True)
class RowGroups:
    indices: Sequence[int]

    def read(self, stream: IO[bytes], footer: Footer) -> Iterator[RawTable]:
        know_pandas_types()
        # As dictionaries, repeated text takes no more room in memory than it does in the file.
        texts = [
            field.name for field in footer.schema.to_arrow_schema() if field.type in (pa.string(), pa.large_string())
        ]
        file = parquet.ParquetFile(
            stream,
            metadata=footer,
            read_dictionary=texts,
            buffer_size=max(2**16, BUFFER_BYTES // max(1, footer.num_columns)),
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # In nanoseconds, Spark's timestamps would wrap around after 2262.
        )
        schema = file.schema_arrow
        if not any(footer.row_group(index).num_rows for index in self.indices):
            yield RawTable(without_pandas_index(schema.empty_table()))
            return
        for batch in file.iter_batches(PIECE_CELLS // max(1, len(schema)), list(self.indices), use_threads=False):
            yield RawTable(without_pandas_index(pa.Table.from_batches([batch], schema)))


def footer_bytes(stream: IO[bytes]) -> bytes:
    """The end of a file from where its footer starts, and not a byte more. A damaged file gives only its last bytes."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(max(0, size - _ENDING_BYTES))
    ending = stream.read(_ENDING_BYTES)
    length = int.from_bytes(ending[:4], "little")
    if not ending.endswith(b"PAR1") or length > size - _ENDING_BYTES:
        return ending
    stream.seek(size - _ENDING_BYTES - length)
    return stream.read(length) + ending


def read_footer(stream: IO[bytes], settings: Settings) -> Footer:
    """Read a file's footer, and check the limits against what it says."""
    footer = parquet.read_metadata(pa.BufferReader(footer_bytes(stream)))
    limits.check_shape(footer.num_rows, len(footer.schema.to_arrow_schema()))
    n_bytes = sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
    limits.check_partition_size(n_bytes * min(1, partition_rows(settings) / max(1, footer.num_rows)))
    return footer


def read_parquet(stream: IO[bytes], settings: Settings) -> Iterator[RawTable]:
    footer = read_footer(stream, settings)
    return RowGroups(range(footer.num_row_groups)).read(stream, footer)
