"""What the models see of a row among its siblings and parents, of a step, and of a whole unit.

Nothing here looks at which table is real.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre.columns.cells import TIMES
from dre.models.arrays import Array, Flags, Floats, evenly_spaced, hash_together
from dre.models.rows import Rows
from dre.units.members import Member
from dre.units.runs import Runs, divided
from dre.units.traits import Trait

LAGS = (1, 2, 3)  # A step's numbers are compared with those so many steps before.
MAX_RELATIONS = 12
PROBE_ROWS = 5_000
MIN_EXCESS = 0.03  # A relation gets a feature if it holds in this much more of the rows than by chance.
SHOWN_LEVELS = 4  # A unit's summary has the shares of so many labels of each column.
RUNNING_TOLERANCE = 1e-3


class Feature(NamedTuple):
    """Numbers, or if `n_codes` is set, codes. `sources` are the columns that share the blame for it."""

    sources: tuple[str, ...]
    values: Array
    n_codes: int = 0


def as_rows(features: Iterable[Feature], n_rows: int, ranked: bool = False) -> tuple[Rows, list[tuple[str, ...]]]:
    """The features that vary, and their sources. Only trees can read numbers that are not `ranked`."""
    numbers, codes = list[Feature](), list[Feature]()
    for each in features:
        if each.n_codes:
            codes.append(each._replace(values=each.values.astype(np.int32)))
        elif (values := pd.Series(each.values, dtype=float)).min() < values.max() or 0 < values.count() < n_rows:
            values = (values.rank(pct=True) - 0.5) * np.sqrt(12) if ranked else values - values.iloc[::97].median()
            numbers.append(each._replace(values=values.clip(-1e30, 1e30).to_numpy(np.float32)))
    numbers = numbers or [Feature((), np.zeros(n_rows, np.float32))]
    matrix, counts = np.column_stack([each.values for each in numbers]), tuple(each.n_codes for each in codes)
    coded = np.column_stack([np.empty((n_rows, 0), np.int32), *(each.values for each in codes)])
    ranks, derived = (matrix, matrix[:, :0]) if ranked else (matrix[:, :0], matrix)
    return Rows(ranks, ranks, coded, counts, counts, derived), [each.sources for each in numbers + codes]


def _plain(traits: Iterable[Trait]) -> Iterator[Feature]:
    for trait in traits:
        if trait.numbers is not None:
            yield Feature((trait.name,), trait.numbers)
        if trait.codes is not None:
            yield Feature((trait.name,), trait.codes, trait.n_codes)


def among_relatives(member: Member) -> Iterator[Feature]:
    """Each row with its parents' columns, and against its siblings as a set."""
    runs = member.siblings
    yield from _plain([*member.traits, *member.context])
    yield from _relations(member)
    if not member.has_siblings:
        return
    yield Feature((), others := runs.sizes[runs.ids] - 1.0)
    for trait in member.traits:
        if trait.numbers is not None:
            yield Feature((trait.name,), trait.numbers - runs.means_of_others(trait.numbers))
        alike = pd.factorize(hash_together([runs.ids, trait.values], len(member)))[0]
        yield Feature((trait.name,), divided(np.bincount(alike)[alike] - 1.0, others))


def steps(member: Member) -> Iterator[Feature]:
    """Each row with what came before it."""
    runs = member.siblings
    yield from _plain([*member.traits, *(each for each in member.context if len(each.path) == 1)])
    yield Feature((), runs.positions)
    yield Feature((), runs.sizes[runs.ids] - runs.positions)
    for trait in member.traits:
        if (numbers := trait.numbers) is not None:
            yield from (Feature((trait.name,), numbers - runs.earlier(numbers, np.nan, lag)) for lag in LAGS)
            yield Feature((trait.name,), numbers - runs.means_so_far(numbers))
        if trait.codes is not None:
            yield Feature((trait.name,), runs.earlier(trait.codes, trait.n_codes), trait.n_codes + 1)
            is_same = [trait.values == runs.earlier(trait.values, 0, count) for count in (1, 2)]
            # This is 0 for a new value, 1 for an earlier one, and more if the last two steps had it.
            yield Feature((trait.name,), ~runs.are_new(trait.values) + 1.0 * is_same[1] + 2.0 * is_same[0])
    for total, amount, is_kept in running_totals(member):
        yield Feature((total.name, amount.name), is_kept)


def running_totals(member: Member) -> Iterator[tuple[Trait, Trait, Flags]]:
    """Pairs of which the first often moves by the second, as a balance does, and the rows in which it does."""
    numeric = [(each, each.numbers) for each in member.traits if each.numbers is not None and each.meaning != "boolean"]
    moves = {each.name: np.abs(numbers - member.siblings.earlier(numbers, np.nan)) for each, numbers in numeric}
    probe, found = evenly_spaced(np.arange(len(member)), PROBE_ROWS), []
    for (total, _), (amount, amounts) in permutations(numeric, 2):
        moved, sizes = moves[total.name][probe], np.abs(amounts[probe])
        excess = np.mean(_are_close(moved, sizes) & (sizes > 0)) - 2 * np.mean(_are_close(moved, np.roll(sizes, 9)))
        found.append((excess, total, amount, amounts))
    for excess, total, amount, amounts in sorted(found, key=lambda each: -each[0])[: MAX_RELATIONS // 4]:
        if excess > 3 * MIN_EXCESS:
            yield total, amount, _are_close(moves[total.name], np.abs(amounts))


def _are_close(first: Floats, second: Floats) -> Flags:
    return np.abs(first - second) <= RUNNING_TOLERANCE * second


def related_pairs(member: Member) -> Iterator[tuple[Trait, Trait]]:
    """Pairs of columns that no single parent holds together."""
    return (pair for pair in combinations([*member.traits, *member.context], 2) if pair[0].path[:1] != pair[1].path[:1])


def _relations(member: Member) -> Iterator[Feature]:
    """Whether two tables' columns are equal, or how far apart, where they go together far more than by chance."""
    probe = evenly_spaced(np.arange(len(member)), PROBE_ROWS)
    shifted, found = np.roll(probe, len(probe) // 3), list[tuple[float, Trait, Trait, bool]]()
    for one, other in related_pairs(member):
        together, apart = (np.mean(one.values[probe] == other.values[rows]) for rows in (probe, shifted))
        found.append((abs(together - apart), one, other, True))
        if one.numbers is not None and other.numbers is not None and one.meaning == other.meaning:
            together, apart = (np.mean(one.numbers[probe] < other.numbers[rows]) for rows in (probe, shifted))
            is_alike = one.meaning in TIMES or one.column == other.column
            found.append((abs(together - apart) + is_alike, one, other, False))
    for excess, one, other, is_equality in sorted(found, key=lambda each: -each[0])[:MAX_RELATIONS]:
        if excess > MIN_EXCESS:
            has_gap = not is_equality and one.numbers is not None and other.numbers is not None
            values = (
                np.subtract(np.asarray(one.numbers), np.asarray(other.numbers))
                if has_gap
                else one.values == other.values
            )
            yield Feature((one.name, other.name), values)


def summaries(members: Sequence[Member], n_units: int) -> Iterator[Feature]:
    """For each unit, what its rows in each table come to."""
    for member in filter(len, members):
        runs = Runs(member.units)
        yield Feature((member.table,), np.bincount(member.units, minlength=n_units))
        for each in _summary(member, runs):
            values = np.full(n_units, each.n_codes or np.nan)
            values[member.units[runs.starts]] = each.values
            yield Feature(each.sources, values, each.n_codes + bool(each.n_codes))


def _summary(member: Member, runs: Runs) -> Iterator[Feature]:
    if len(runs) == len(member):
        yield from _plain([*member.traits, *(member.context if member.link is None else ())])
        return
    if len(runs) < len(member.siblings):
        yield Feature((member.table,), np.maximum.reduceat(member.siblings.sizes[member.siblings.ids], runs.starts))
    for trait in member.traits:
        name, n_values = (trait.name,), runs.totals(runs.are_new(trait.values))
        yield Feature(name, n_values / runs.sizes)
        if (numbers := trait.numbers) is not None:
            yield Feature(name, means := runs.means(numbers))
            yield Feature(name, runs.means(np.abs(numbers - means[runs.ids])).round(9))
            yield from (Feature(name, extreme.reduceat(numbers, runs.starts)) for extreme in (np.fmin, np.fmax))
            if member.has_steps:
                changes = numbers - member.siblings.earlier(numbers, np.nan)
                yield from (Feature(name, runs.means(each)) for each in (changes, np.abs(changes)))
        if (codes := trait.codes) is not None:
            yield Feature(name, n_values)
            yield from (
                Feature(name, runs.means(1.0 * (codes == code))) for code in range(min(trait.n_codes - 2, SHOWN_LEVELS))
            )
            if trait.n_codes > SHOWN_LEVELS + 2:
                yield Feature(name, codes[runs.starts], trait.n_codes)
            if member.has_steps:
                yield Feature(name, runs.means(1.0 * (trait.values == member.siblings.earlier(trait.values, 0))))
