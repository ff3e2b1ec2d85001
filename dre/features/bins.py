"""Bins that are safe to name: for histograms, pairs, regions and subgroups.

A cut is a value that many real units share, or a round number among many. A label is named only if many real
units hold it, or none do, and never if it is an identifier or free text. The few real units that would be alone in a
bin are counted in the largest one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from dre.columns.cells import Cells
from dre.columns.durations import DAY, spell_duration
from dre.columns.numbers import EXACT_WHOLE
from dre.columns.pairing import Column
from dre.columns.quoting import STAND_IN, is_identifier, is_quotable, stand_in
from dre.features.hidden_edges import Edge, Tally, hidden_edges
from dre.features.levels import FIRST_LABEL_STATE, MISSING_STATE, NUMBER_STATE, Levels, states
from dre.features.scales import Scale
from dre.models.arrays import Floats, Ints, count_units
from dre.rule_of_five import MIN_COUNT
from dre.settings import Kind

RANGES = 12
SPIKE_SHARE = 0.08  # A value that this share of the real units hold gets a bin of its own.
MAX_POINTS = 24  # With no more distinct real numbers than this, each gets a bin.
MAX_NAMED = 30
MAX_LABEL_LENGTH = 60
MISSING_NAME, OTHER_NAME = "(missing)", "(other)"
_DURATION_STEPS = (DAY, 3_600.0, 60.0)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Cut:
    """Numbers below `text` lie to the left, and so does the value itself unless it `opens` the right side."""

    value: float
    opens: bool
    text: str
    is_date: bool


@dataclass(frozen=True, repr=False)
class Binned:
    ids: Ints  # This is the bin of every pooled row.
    names: tuple[str, ...]
    bounds: tuple[tuple[Cut | None, Cut | None], ...]  # The first bins are these ranges of numbers.

    def __len__(self) -> int:
        return len(self.names)

    def hiding(self, labels: set[str]) -> Binned:
        """With the rows of these labels counted among the other ones."""
        hidden, n_ranges = set(map(shortened, labels)), len(self.bounds)
        renamed = [OTHER_NAME if name in hidden else name for name in self.names[n_ranges:]]
        kept = list(dict.fromkeys(renamed))
        positions = np.array([*range(n_ranges), *(n_ranges + kept.index(name) for name in renamed)], np.uint8)
        return Binned(positions[self.ids], (*self.names[:n_ranges], *kept), self.bounds)

    def range_name(self, first: int, last: int) -> str:
        return _range_name(self.bounds[first][0], self.bounds[last][1])


def bin_column(
    real: Cells, synthetic: Cells, column: Column, scale: Scale | None, levels: Levels, real_units: Ints
) -> Binned:
    n_real, kind = len(real.numbers), column.kind
    ids, names, bounds = np.zeros(n_real + len(synthetic.numbers), np.int16), [], []
    if scale is not None:
        numbers = scale.rounded(np.concatenate([real.numbers, synthetic.numbers]))
        known = ~np.isnan(numbers[:n_real])
        distinct, positions = np.unique(numbers[:n_real][known], return_inverse=True)
        held, is_duration = (
            Tally(distinct, count_units(positions, real_units[known], len(distinct))),
            real.meaning == "duration",
        )
        roundest = partial(_roundest, steps=_DURATION_STEPS if is_duration else (DAY,) if kind == "date" else ())
        chosen = _usual_edges(held, roundest)
        if len(ends := _ends(numbers[:n_real][known], real_units[known])):
            values, counts = np.unique(numbers[n_real:][~np.isnan(numbers[n_real:])], return_counts=True)
            # The rows of one unit are no more evidence than one row, in the release as in the real table.
            chosen |= hidden_edges(
                held, Tally(values, counts * held.counts.sum() / known.sum()), ends, chosen, roundest
            )
        cuts = _cuts(
            chosen, kind == "date" and not is_duration, spell_duration if is_duration else _speller(kind), scale
        )
        # Otherwise 0.7 in float32 would count as under 0.7.
        values = scale.rounded(np.array([cut.value for cut in cuts]))
        edges = np.sort(np.where([cut.opens for cut in cuts], values, np.nextafter(values, np.inf)))
        ids[:] = np.searchsorted(edges, numbers, side="right")
        bounds = list(zip([None, *cuts], [*cuts, None], strict=True))
        names = [_range_name(*bound) for bound in bounds]
    if scale is None or levels.count > 1:
        pooled = np.concatenate([states(side, levels.vocabulary) for side in (real, synthetic)])
        bin_of_state, labels = _name_states(pooled, real_units, levels.vocabulary, column)
        ids = np.where(pooled == NUMBER_STATE, ids, len(names) + bin_of_state[pooled]).astype(np.int16)
        names += labels
    counts = np.array([count_units(ids[:n_real], real_units, len(names)), np.bincount(ids[n_real:], None, len(names))])
    largest = np.argmax(counts[0])
    shown = (counts >= MIN_COUNT).any(axis=0) | (np.arange(len(names)) == largest)
    ids[:n_real] = np.where(counts[0] < MIN_COUNT, largest, np.arange(len(names)))[ids[:n_real]]
    position = np.cumsum(shown) - 1
    kept = np.flatnonzero(shown)
    return Binned(
        np.where(shown, position, position[largest]).astype(np.uint8)[ids],
        tuple(names[index] for index in kept),
        tuple(bounds[index] for index in kept if index < len(bounds)),
    )


def _name_states(pooled: Ints, real_units: Ints, vocabulary: pa.Array, column: Column) -> tuple[Ints, list[str]]:
    size, n_real = len(vocabulary) + FIRST_LABEL_STATE, len(real_units)
    real = count_units(pooled[:n_real], real_units, size)[FIRST_LABEL_STATE:]
    synthetic = np.bincount(pooled[n_real:], minlength=size)[FIRST_LABEL_STATE:]
    safe = np.flatnonzero((real >= MIN_COUNT) | ((real == 0) & (synthetic >= MIN_COUNT)))
    # An identifier gets no bin even without its text, since that bin would count one person's rows.
    safe = safe[~is_identifier(column.name, column.secret, vocabulary.take(safe))]
    weight = real[safe] / n_real + synthetic[safe] / (len(pooled) - n_real)
    named = safe[np.argsort(-weight, kind="stable")[:MAX_NAMED]]
    bin_of_state = np.full(size, len(named))
    bin_of_state[named + FIRST_LABEL_STATE] = np.arange(len(named))
    bin_of_state[MISSING_STATE] = len(named) + 1
    labels = vocabulary.take(named)
    may_quote = is_quotable(column.name, column.secret, labels)
    names = [
        shortened(label) if may_quote[place] else stand_in(place) for place, label in enumerate(labels.to_pylist())
    ]
    return bin_of_state, [*names, OTHER_NAME, MISSING_NAME]


def quoted(name: str) -> str:
    """A bin of labels as part of a sentence. Only the users' own labels stand in quotes."""
    return {MISSING_NAME: "missing", OTHER_NAME: "some other label"}.get(name) or (
        name if name.startswith(STAND_IN) else f"“{name}”"
    )


def shortened(label: str) -> str:
    """Long labels tend to differ at one of their ends, so it is the middle that is left out."""
    half = MAX_LABEL_LENGTH // 2
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[:half]}…{label[1 - half :]}"


def _ends(numbers: Floats, units: Ints) -> Floats:
    """The least and the greatest number that five units reach, or nothing if there are too few units."""
    extremes = np.full((2, units.max(initial=0) + 1), -np.inf)
    np.maximum.at(extremes[0], units, -numbers)
    np.maximum.at(extremes[1], units, numbers)
    if np.isfinite(extremes[0]).sum() < 3 * MIN_COUNT:
        return np.empty(0)
    return np.partition(extremes, -MIN_COUNT)[:, -MIN_COUNT] * [-1, 1]


def _usual_edges(real: Tally, roundest: Callable[[float, float], float]) -> set[Edge]:
    """Those around the values that many real units share, and those that part the other numbers evenly."""
    distinct, counts, total = real.distinct, real.counts, real.counts.sum()
    few_values = np.count_nonzero(counts >= MIN_COUNT) <= MAX_POINTS and counts[counts < MIN_COUNT].sum() < total / 10
    is_point = counts >= max(MIN_COUNT, 0 if few_values else SPIKE_SHARE * total)
    edges = {(float(value), opens) for value in distinct[is_point] for opens in (True, False)}
    rest = np.repeat(distinct[~is_point], counts[~is_point])
    n_ranges = min(len(rest) // (3 * MIN_COUNT), max(4, round(RANGES * len(rest) / max(int(total), 1))))
    if n_ranges > 1 and not few_values:
        reach = max(MIN_COUNT // 2 + 1, len(rest) // (4 * n_ranges))
        for middle in np.arange(1, n_ranges) * len(rest) // n_ranges:
            edges.add((roundest(float(rest[middle - reach]), float(rest[middle + reach])), True))
    return edges


def _cuts(edges: set[Edge], is_date: bool, spell: Callable[[float], str], scale: Scale) -> list[Cut]:
    cuts = {
        (scale.rounded(np.array([value]))[0], not opens): Cut(value, opens, spell(value), is_date)
        for value, opens in sorted(edges)
    }
    return [cuts[edge] for edge in sorted(cuts)]


def _roundest(low: float, high: float, steps: Sequence[float]) -> float:
    """The number with the fewest digits between two, counted in the first of the steps that fits between them."""
    if low == high:
        return float(low)
    step = next((step for step in steps if high - low >= step), 1.0)
    middle = (low + high) / 2 / step
    for digits in range(-int(np.log10(max(abs(low), abs(high)) / step + 1)) - 1, 320):
        if low <= (candidate := round(float(middle), digits) * step) <= high:
            return candidate
    return float(middle * step)


def _speller(kind: Kind) -> Callable[[float], str]:
    def date(seconds: float) -> str:
        if not -6e10 < seconds < 2.5e11:
            return f"{seconds:g} s"
        text = (_EPOCH + timedelta(seconds=seconds)).isoformat(" ", "seconds").removesuffix("+00:00")
        return text.removesuffix(" 00:00:00")

    def number(value: float) -> str:
        if value == round(value) and abs(value) < EXACT_WHOLE:
            return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value + 0.0:.0f}"
        return f"{value:.6g}" if abs(value) > 1e30 or np.float32(value) == value else f"{value:.15g}"

    if kind == "boolean":
        return lambda value: {0.0: "false", 1.0: "true"}.get(value) or number(value)
    return date if kind == "date" else number


def _range_name(low: Cut | None, high: Cut | None) -> str:
    if low and high and low.value == high.value:
        return low.text
    is_date = any(cut and cut.is_date for cut in (low, high))
    over, under = ("after", "before") if is_date else ("over", "under")
    start = low and (low.text if low.opens else f"{over} {low.text}")
    end = high and (f"{under} {high.text}" if high.opens else high.text)
    if start and end:
        return f"{start} to {end}"
    if low:
        return f"{start} or {over}" if low.opens else str(start)
    if high:
        return str(end) if high.opens else f"{end} or {under}"
    return "any number"
