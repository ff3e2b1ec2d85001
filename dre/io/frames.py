"""Tables in memory: pandas, Polars, Arrow and arrays."""

import hashlib
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dre import limits
from dre.columns.arrow_types import from_objects
from dre.columns.raw import RawTable
from dre.errors import UnreadableError


def read_in_memory(source: Any) -> RawTable:
    if isinstance(source, pd.Series):
        source = source.to_frame() if source.name is not None else source.to_numpy()
    if isinstance(source, pd.DataFrame):
        table = RawTable(from_pandas(source))
    elif hasattr(source, "__arrow_c_stream__"):
        table = RawTable(without_pandas_index(pa.table(source)))
    else:
        array = np.asarray(source)
        if array.ndim not in (1, 2):
            raise UnreadableError("is not a table. Pass a path, a data frame or an array of rows by columns.")
        table = RawTable(from_pandas(pd.DataFrame(array)), has_names=False)
    return table


def from_pandas(frame: pd.DataFrame) -> pa.Table:
    limits.check_shape(*frame.shape)
    return pa.table([from_series(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def without_pandas_index(table: pa.Table) -> pa.Table:
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return table.drop_columns([name for name in index if name in table.column_names])


def from_series(column: pd.Series) -> pa.Array:
    if column.dtype != object:
        with suppress(pa.ArrowException, OverflowError, TypeError):  # Arrow has no sparse or complex numbers.
            return pa.array(column, from_pandas=True)
    return from_objects(column.astype(object))


def digest_of(table: pa.Table) -> str:
    digest = hashlib.sha256()
    for index in range(table.num_columns):
        column = table.select([index]).combine_chunks()
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, column.schema) as writer:
            writer.write_table(column)
        digest.update(sink.getvalue())
    return digest.hexdigest()
