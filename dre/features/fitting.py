"""Fitting every kind of block to the compared columns, and collecting the features of the sampled rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dre.columns.cells import Cells
from dre.columns.matching import canonical_order
from dre.columns.nested import Nesting
from dre.columns.pairing import ColumnPair
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.features.block import Block, ColumnReader, PooledColumn
from dre.features.derived import Derived, Feature, choose
from dre.features.encoding import Encoding
from dre.features.probe import Probe
from dre.features.registry import COLUMN_BLOCKS, DERIVED_BLOCKS
from dre.features.text import Length, text_blocks
from dre.models.arrays import Ints, evenly_spaced, generator, one_a_unit
from dre.models.rows import Rows

EXAMPLE_ROWS = 500
PROBE_ROWS = (4_000, 20_000)  # Between these limits, the probe has PROBE_CELLS cells a side.
PROBE_CELLS = 1_000_000


class Fitting:
    """Takes one column at a time, so that only a few are ever held in their wide form."""

    def __init__(self, samples: tuple[RawTable, RawTable], units: Ints, seed: int) -> None:
        self.units = units if units.max() + 1 < len(units) else None
        self.samples, self.readers, self.parts = samples, dict[str, ColumnReader](), list[tuple[Block, Rows]]()
        size, rng = int(np.clip(PROBE_CELLS // len(samples[0].names), *PROBE_ROWS)), generator(seed, "probe")
        real, other = (rng.permutation(one_a_unit(sample.units, rng))[:size] for sample in samples)
        self.probe = Probe((real, other), self._read)

    def add(self, pair: ColumnPair, real: Cells, other: Cells) -> PooledColumn:
        reader = self.readers[pair.column.name] = ColumnReader(
            pair.column, pair.recipes, pair.conventions, _example(real)
        )
        pooled = PooledColumn(pair.column, (reader.as_kind(real), reader.as_kind(other)), self.units)
        if pair.column.kind != "text":
            self.probe.add(pooled)
            self.parts += [_encoded(block, [pooled]) for kind in COLUMN_BLOCKS for block in kind.fit(pooled)]
        return pooled

    def finish(self, nesting: Nesting, derives: bool = True) -> tuple[Encoding, Rows]:
        if not self.readers:
            raise InputError(
                f"{self.samples[0].label} has no column left to compare: all are keys, names, excluded or absent "
                "from the release. Declare a column's kind with --types COLUMN=KIND."
            )
        # The order of the columns in a file must move no result.
        self.parts.sort(key=lambda part: canonical_order(part[0].columns[0]))
        self._add_texts()
        suspects = self._add_derived() if derives else []
        del self.probe  # It refers back to this object, and so would keep both samples alive.
        by_array = [
            [(block, place) for block, rows in self.parts for place in range(getattr(rows, name).shape[1])]
            for name in ("ranks", "derived", "codes")
        ]
        features = [feature for each in by_array for feature in each]
        places = {id(block): place for place, (block, _) in enumerate(features)}
        earlier = [place for place, (block, _) in enumerate(features) if not isinstance(block, Derived)]

        def place_of(feature: Feature) -> int:
            return earlier[feature] if isinstance(feature, int) else places[id(feature)]

        sources = tuple(block.sources(place) for block, place in features)
        blocks, rows = tuple(block for block, _ in self.parts), Rows.side_by_side([rows for _, rows in self.parts])
        self.parts.clear()
        makers = tuple(block for block, _ in features)
        encoding = Encoding(self.readers, blocks, makers, sources, tuple(self.samples[0].names), nesting)
        return encoding, replace(rows, suspects=tuple((place_of(one), place_of(other)) for one, other in suspects))

    def _add_texts(self) -> None:
        names = sorted(self.readers, key=canonical_order)
        others = [name for name in names if name in self.probe.cells]
        for text in (self._read(name) for name in names if name not in self.probe.cells):
            if not others:
                self.parts.append(_encoded(Length((text.column.name,)), [text]))
            for block in text_blocks(text, others, self._read):
                self.parts.append(_encoded(block, [text, *map(self._read, block.columns[1:])]))

    def _add_derived(self) -> list[tuple[Feature, Feature]]:
        scales = {name: self.probe.scales[name] for name in sorted(self.probe.scales, key=canonical_order)}
        cells = {name: self.probe.cells[name] for name in sorted(self.probe.cells, key=canonical_order)}
        probe, read = replace(self.probe, scales=scales, cells=cells), lru_cache(8)(self._read)
        members = probe.rows[0], len(self.samples[0]) + probe.rows[1]
        real, other = (Rows.side_by_side([rows[side] for _, rows in self.parts]) for side in members)
        kept, suspects = choose(
            [block for kind in DERIVED_BLOCKS for block in kind.propose(probe)], probe, (real, other)
        )
        self.parts += [_encoded(block, map(read, block.columns)) for block in kept]
        return suspects

    def _read(self, name: str) -> PooledColumn:
        reader = self.readers[name]
        sides = reader.read(self.samples[0], 0), reader.read(self.samples[1], 1)
        return PooledColumn(reader.column, sides, self.units)


def _encoded(block: Block, columns: Iterable[PooledColumn]) -> tuple[Block, Rows]:
    real, other = map(block.encode_sampled, zip(*(column.sides for column in columns), strict=True))
    return block, real.followed_by(other)


def _example(real: Cells) -> Cells:
    rows = evenly_spaced(np.arange(len(real.numbers)), EXAMPLE_ROWS)
    if len(real.number_counts[0]):
        rows = np.append(rows, [np.nanargmin(real.numbers), np.nanargmax(real.numbers)])
    example = real.taken(rows)
    return example.without_labels(example.label_counts == 0) if len(example.vocabulary) > EXAMPLE_ROWS else example
