"""The best matches of some query rows among all rows of a table, sought a batch at a time.

Two measures are needed. The distance finds a copy whose numbers were jittered. The rare cells that two rows share find
one with some cells replaced.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from dre.checks.disclosure.forest import Forest, Leaves
from dre.checks.disclosure.pairs import NO_PAIRS, Pairs
from dre.checks.disclosure.records import Records
from dre.checks.disclosure.sketch import Sketch
from dre.models.arrays import (
    Array,
    Flags,
    Floats,
    Ints,
    block_slices,
    evenly_spaced,
    first_of_each,
    namespace,
    rows_at,
    to_numpy,
)
from dre.models.devices import placed

MEASURES = "distance", "rare cells"
BLOCK_PAIRS = 2**18  # The scores of so many pairs stay in the processor's cache.
CHUNK_BYTES = 2**27  # The coordinates of so many rows are held at once.
HELD_PAIRS = 1_000_000  # Once so many pairs are in the running, all but the best are dropped.
SPARE = 3  # So many matches more than are wanted get an exact score, since rough scores may misorder them.
PILOT_ROWS, STAND_BY_ROWS = 512, 32
ROUNDING = 1e-6  # A rough score must beat a floor by this share of it, or it may be a tie.


@dataclass(frozen=True, repr=False)
class Matches:
    """Each query's best matches under one measure, the best first. All arrays have the shape (queries, matches).

    Attributes
    ----------
    scores : Higher is closer. It is minus infinity where the table has too few rows.
    rows : The matches' row numbers.
    units : Whose those rows are. No two matches of a query are one person's.
    """

    scores: Floats
    rows: Ints
    units: Ints

    def __getitem__(self, queries: slice | Ints | Flags) -> Matches:
        return Matches(self.scores[queries], self.rows[queries], self.units[queries])

    @classmethod
    def merged(cls, parts: Sequence[Matches]) -> Matches:
        """The best of those that were found in several batches."""
        found = [np.hstack([getattr(part, name) for part in parts]) for name in ("scores", "rows", "units")]
        order = np.lexsort((found[1], found[2], -found[0]))
        scores, rows, units = (np.take_along_axis(each, order, axis=1) for each in found)
        for place in range(1, scores.shape[1]):
            scores[(units[:, :place] == units[:, [place]]).any(axis=1), place] = -np.inf
        order = np.argsort(-scores, axis=1, kind="stable")[:, : parts[0].scores.shape[1]]
        return cls(*(np.take_along_axis(each, order, axis=1) for each in (scores, rows, units)))


@dataclass(frozen=True, repr=False)
class Queries:
    """Rows whose matches are sought.

    Attributes
    ----------
    rarities : What a match in each cell is worth, as -log of its value's frequency.
    is_own : Which queries are rows of the table that is searched. No row of their own unit is their match.
    """

    records: Records
    rarities: Floats
    is_own: Flags

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: slice | Ints | Flags) -> Queries:
        return Queries(self.records[index], self.rarities[index], self.is_own[index])

    def as_strangers(self) -> Queries:
        """For a table that none of them belongs to."""
        return replace(self, is_own=np.zeros(len(self), bool))

    def search(self, table: Records, count: int, device: str = "cpu") -> dict[str, Matches]:
        """The `count` best matches under each measure, in a table that is all at hand."""
        return Finder.started(self, table, len(table), count, device)[1]


@dataclass(frozen=True, repr=False)
class Finder:
    """Seeks the queries' matches in the further batches of a table, after its sample.

    A pair gets an exact score if it shares one of the rarest cells, or else shares a leaf and has a rough score above
    the query's floor. The sample sets the floors, so what is found does not depend on how the other rows are batched.
    """

    queries: Queries
    count: int
    forest: Forest
    sketch: Sketch
    floors: Floats  # The shape is (measures, queries).

    @classmethod
    def started(
        cls, queries: Queries, sample: Records, n_rows: int, count: int, device: str
    ) -> tuple[Finder, dict[str, Matches]]:
        """The finder for a table of `n_rows`, and the matches in its sample."""
        forest = Forest.of(queries.records, n_rows, np.random.default_rng(0))
        sketch = Sketch.of(queries.records, queries.rarities, n_rows)
        finder = cls(queries, count, forest, sketch, np.full((len(MEASURES), len(queries)), -np.inf, np.float32))
        return finder, _Scan(finder, sample, device).of_sample()

    def search(self, batch: Records, device: str) -> dict[str, Matches]:
        return _Scan(self, batch, device).of_batch()


class _Scan:
    """One batch against all the queries."""

    def __init__(self, finder: Finder, table: Records, device: str) -> None:
        self.finder, self.table, self.device, queries = finder, table, device, finder.queries
        self.units, distinct = pd.factorize(table.units)
        self.own_units = np.where(queries.is_own, pd.Index(distinct).get_indexer(queries.records.units), -1)
        self.factors = [placed(each, device) for each in finder.sketch.of_queries(queries.records, queries.rarities)]

    def of_sample(self) -> dict[str, Matches]:
        """A pilot on some rows of the first tree sets low floors, which rise as better matches turn up."""
        held, count = [NO_PAIRS for _ in MEASURES], self.finder.count
        found: list[list[Pairs]] = [[] for _ in MEASURES]

        def keep_the_best(count: int) -> None:
            for measure, floors in enumerate(self.finder.floors):
                held[measure], ranks = self._allowed(Pairs.joined([held[measure], *found[measure]])).best(
                    count, self.units
                )
                last, found[measure] = held[measure].taken(ranks == count - 1), []
                floors[last.queries] = np.maximum(floors[last.queries], last.scores + ROUNDING * np.abs(last.scores))

        for number, (start, points, leaves) in enumerate(self._trees()):
            if number == 0:
                for measure, pairs in self._pilot(points, leaves):
                    found[measure].append(pairs)
                keep_the_best(count)
            for measure, pairs in self._above_floors(start, points, leaves):
                found[measure].append(pairs)
            if sum(len(pairs.rows) for pairs in chain(*found)) > HELD_PAIRS:
                keep_the_best(count + SPARE)
        keep_the_best(count + SPARE)
        return self._matches(held)

    def of_batch(self) -> dict[str, Matches]:
        return self._matches([pairs for tree in self._trees() for _, pairs in self._above_floors(*tree)])

    def _trees(self) -> Iterator[tuple[int, Array, Leaves]]:
        """Where a chunk of rows starts, its coordinates, and its leaves in one tree after another."""
        sketch = self.finder.sketch
        for chunk in block_slices(len(self.table), 4 * sketch.width(self.table), CHUNK_BYTES):
            points = placed(sketch.of_rows(self.table[chunk]), self.device)
            yield from ((chunk.start, points, leaves) for leaves in self.finder.forest.leaves(self.table[chunk]))

    def _rough(self, points: Array, leaves: Leaves) -> Iterator[tuple[int, Ints, Ints, Array]]:
        """A measure, some queries and rows that share a leaf, and their rough scores."""
        xp = namespace(points)
        for queries, rows in leaves:
            columns = xp.take(points, placed(rows, self.device), axis=0).T
            parts = columns[: self.factors[0].shape[1]], columns[len(columns) - self.factors[1].shape[1] :]
            for block in block_slices(len(queries) if len(rows) else 0, len(rows), BLOCK_PAIRS):
                taken = placed(queries[block], self.device)
                for measure, (factors, part) in enumerate(zip(self.factors, parts, strict=True)):
                    yield measure, queries[block], rows, xp.take(factors, taken, axis=0) @ part

    def _above_floors(self, start: int, points: Array, leaves: Leaves) -> Iterator[tuple[int, Pairs]]:
        xp = namespace(points)
        for measure, queries, rows, scores in self._rough(points, leaves):
            is_above = scores > placed(self.finder.floors[measure, queries, None], self.device)
            (places,) = xp.nonzero(is_above.reshape(-1))
            across, down = np.divmod(to_numpy(places), len(rows))
            yield measure, Pairs(queries[across], start + rows[down], to_numpy(scores.reshape(-1)[places]))

    def _pilot(self, points: Array, leaves: Leaves) -> Iterator[tuple[int, Pairs]]:
        """Each query's best few among some rows of its leaf. A few rows join every leaf, since one may have none."""
        xp = namespace(points)
        stand_by = evenly_spaced(np.flatnonzero(first_of_each(self.units[: len(points)])), STAND_BY_ROWS)
        tried = [(queries, np.append(evenly_spaced(rows, PILOT_ROWS), stand_by)) for queries, rows in leaves]
        for measure, queries, rows, scores in self._rough(points, tried):
            units = placed(self.units[rows].astype(np.int32), self.device)
            ruled_out = placed(self.own_units[queries].astype(np.int32), self.device)
            for _ in range(self.finder.count):
                scores[units == ruled_out[:, None]] = -np.inf
                best = xp.argmax(scores, axis=1)
                ruled_out, values = units[best], to_numpy(xp.take_along_axis(scores, best[:, None], axis=1))[:, 0]
                yield measure, Pairs(queries, rows[to_numpy(best)], values).taken(values > -np.inf)

    def _allowed(self, pairs: Pairs) -> Pairs:
        return pairs.taken(self.units[pairs.rows] != self.own_units[pairs.queries])

    def _matches(self, found: Sequence[Pairs]) -> dict[str, Matches]:
        """Give these pairs, and those that share a rare cell, their exact scores. A distance counts as negative."""
        finder, table, own = self.finder, self.table, self.finder.queries.records
        looked_up = finder.sketch.looked_up(own, table)
        parts = [queries.astype(np.int64) * len(table) + rows for queries, rows, *_ in (looked_up, *found)]
        keys = np.sort(np.concatenate(parts))
        queries, rows = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(table))
        queries, rows, _ = self._allowed(Pairs(queries, rows, np.empty(len(rows))))
        exact = np.empty((len(MEASURES), len(rows)))
        for block in block_slices(len(rows), 32 * own.values.shape[1]):
            left, right = rows_at(own.values, queries[block]), rows_at(table.values, rows[block])
            gaps = rows_at(own.numbers, queries[block]).astype(float) - rows_at(table.numbers, rows[block])
            # Two labels lie sqrt(2) apart, as two draws of a scaled number do.
            labels = np.einsum("pc,pc->p", (left & 1) + (right & 1), left != right)
            exact[0, block] = -np.sqrt(np.einsum("pc,pc->p", gaps, gaps) + labels)
            exact[1, block] = np.einsum("pc,pc->p", rows_at(finder.queries.rarities, queries[block]), left == right)
        matches, units = {}, self.units if self.units[-1] + 1 < len(table) else None
        for name, scores in zip(MEASURES, exact, strict=True):
            best, ranks = Pairs(queries, rows, scores).best(finder.count, units)
            top, places = np.full((len(own), finder.count), -np.inf), np.zeros((len(own), finder.count), int)
            top[best.queries, ranks], places[best.queries, ranks] = best.scores, best.rows
            matches[name] = Matches(top, table.row_numbers[places], table.units[places])
        return matches
