"""The many ways to store a column, reduced to a few: numbers, truth values, times and text."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_CATEGORIES = pa.dictionary(pa.int32(), pa.large_string())
_CONTAINERS = (dict, list, tuple, set, frozenset, np.ndarray)


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) or kind in (pa.string(), pa.large_string())


def know_pandas_types() -> None:
    """Arrow takes periods for plain integers until pandas has converted one in this process."""
    pa.array(pd.array([], "period[D]"))


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Periods, intervals and nested values become the text that a CSV file would hold, and are read as that is."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if kind.value_type in (pa.string(), pa.large_string(), pa.string_view()):
            # Each part of a folder may have chosen the narrowest index that its own categories need.
            return column if kind.index_type == pa.int32() and is_text(kind.value_type) else column.cast(_CATEGORIES)
        chunks = column.chunks or [column.combine_chunks()]
        decoded = [plain(pa.chunked_array([chunk.dictionary])).take(chunk.indices) for chunk in chunks]
        return stacked(decoded)
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name.startswith("pandas."):
        positions, distinct = column.to_pandas().factorize()
        texts = pa.array(map(str, distinct), pa.large_string())
        return pa.chunked_array([texts.take(pa.array(positions, mask=positions < 0))])
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    is_time = pa.types.is_temporal(kind) and not pa.types.is_interval(kind)
    if is_number or is_time or is_text(kind) or kind in (pa.bool_(), pa.null()):
        return column
    if not isinstance(kind, pa.BaseExtensionType) and not pa.types.is_nested(kind):
        with suppress(pa.ArrowException):  # Bytes may not be text.
            return column.cast(pa.large_string())
    return pa.chunked_array([_printed(column.to_pylist(maps_as_pydicts="lossy"))])


def from_objects(values: Sequence[object] | pd.Series) -> pa.Array:
    """Python objects of one type keep it. Mixed and nested ones are read as they would be from text."""
    if not any(issubclass(kind, _CONTAINERS) for kind in set(map(type, values))):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values, from_pandas=True)
    return _printed(values)


def stacked(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One column from pieces that may be stored in different ways."""
    kinds = {column.type for column in columns if column.null_count < len(column)} or {columns[0].type}
    kind = next(iter(kinds)) if len(kinds) == 1 else pa.large_string()
    return pa.chunked_array([chunk for column in columns for chunk in _as_type(column, kind).chunks], kind)


def _as_type(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), kind)])
    return pa.chunked_array(map(as_text, column.chunks), kind)


def as_text(values: pa.Array) -> pa.Array:
    """Text that reads back as the same values."""
    if pa.types.is_duration(values.type):  # Arrow would print a count of ticks without their unit.
        return _printed(values.to_pandas())
    return values.cast(pa.large_string())


def _printed(values: Sequence[object] | pd.Series) -> pa.Array:
    return pa.array(map(_print, values), pa.large_string())


def _print(value: Any) -> str | None:
    if not isinstance(value, _CONTAINERS):
        return None if pd.isna(value) is True else str(value)
    try:
        return json.dumps(value, default=_for_json, ensure_ascii=False)
    except TypeError:  # JSON has no keys such as dates.
        return str(value)


def _for_json(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, np.ndarray | np.generic):
        return value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    return _print(value)
