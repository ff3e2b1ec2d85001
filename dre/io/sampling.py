"""The sample of a table that the models learn from.

Each unit's number is hashed to a draw between 0 and 1, and the rows with the least draws are kept. So partitions can be
sampled apart and in any order, and the sample does not depend on how the table was stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pandas.util import hash_array

from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError
from dre.io.grouping import Grouping, in_canonical_order
from dre.io.partitions import Partition, Span, into_partitions, joined, partition_rows, taken
from dre.io.sources import Source
from dre.models.arrays import Floats, Ints, generator
from dre.settings import Settings

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64 spreads consecutive numbers by this before it hashes them.


@dataclass(frozen=True)
class Outline:
    """What one pass has learned about a table, or about some of its partitions."""

    n_rows: int
    partitions: tuple[Partition, ...] | None  # This is None if the table can only be read from its start.


@dataclass(frozen=True)
class Sampled:
    rows: RawTable = field(repr=False)
    outline: Outline
    grouping: Grouping | None = None  # This is set once the rows are in the order of their units.

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.outline.n_rows


def sample_table(source: Source, settings: Settings) -> Sampled:
    """Read a table from its start, and note on the way where its partitions lie."""
    spans: list[Span | None] = []
    kept: list[RawTable] = []
    n_rows = 0
    for batch in source.batches(settings, spans.append):
        kept, n_rows = [_with_least_draws([*kept, batch], settings)], n_rows + len(batch)
    found = [span for span in spans if span]
    has_addresses = source.is_shareable and len(found) == len(spans)
    rows = _with_least_draws(kept, settings, _ceiling(n_rows, settings)) if source.grouping else kept[0]
    return Sampled(rows, Outline(n_rows, into_partitions(found, settings) if has_addresses else None))


def sample_partition(source: Source, partition: Partition, table_rows: int, settings: Settings) -> Sampled:
    """Keep only the rows that stand a chance in the whole table, so that all partitions together hold one sample."""
    ceiling = _ceiling(table_rows, settings)
    kept = [_with_least_draws([batch], settings, ceiling) for batch in source.batches_of(partition, settings)]
    return Sampled(_with_least_draws(kept, settings), Outline(partition.n_rows, (partition,)))


def merge_samples(parts: Sequence[Sampled], settings: Settings) -> Sampled:
    partitions = tuple(partition for part in parts for partition in part.outline.partitions or ())
    outline = Outline(sum(part.outline.n_rows for part in parts), partitions)
    return Sampled(_with_least_draws([part.rows for part in parts], settings), outline)


def grouped(sampled: Sampled, grouping: Grouping, settings: Settings, role: str) -> Sampled:
    """A table that is larger than its sample must have been sampled by this grouping already."""
    rows = sampled.rows if sampled.rows.unit_keys is not None else grouping.marked(sampled.rows, settings.copies)
    if role != "real" and (rows.units == rows.units[:1]).all():
        rows = replace(
            rows, unit_keys=None
        )  # A key with one value says nothing, and a finding says that it is constant.
    keys = [*grouping.keys, *(name for name, kind in settings.types.items() if kind == "key")]
    ordered = in_canonical_order(TableReader(rows, settings), {grouping.counterpart(rows, name) or "" for name in keys})
    return Sampled(ordered, sampled.outline, grouping)


def draws_of(units: Ints, seed: int) -> Floats:
    """A unit has the same draw in every table, so the samples of linked tables hold the same people."""
    salt = generator(seed, "sample").integers(2**64, dtype=np.uint64)
    return hash_array(units.astype(np.uint64) * _GOLDEN_STEP + salt) / 2.0**64


def _ceiling(table_rows: int, settings: Settings) -> float:
    """The chance that this leaves a sample of single rows short is under 1 in 10^15. One of units may fall short."""
    return (settings.training_rows + 8 * settings.training_rows**0.5 + 50) / max(table_rows, 1)


def _with_least_draws(parts: Sequence[RawTable], settings: Settings, ceiling: float = 1) -> RawTable:
    """The rows keep their order. A unit's rows share one draw, so they are kept or dropped together."""
    table, limit = joined(parts), settings.training_rows
    draws = draws_of(table.units, settings.seed)
    if len(draws) > limit:
        ceiling = min(ceiling, np.partition(draws, limit - 1)[limit - 1])
    is_kept = draws <= ceiling
    if is_kept.sum() > limit + partition_rows(settings):
        raise InputError(
            f"{table.label} has a unit with more than {partition_rows(settings):,} rows. If its key stands for "
            '"unknown", leave those cells empty. Otherwise raise --training-rows, or choose another --unit.'
        )
    return table if is_kept.all() else taken(table, np.flatnonzero(is_kept))
