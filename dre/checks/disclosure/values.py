"""Real identifiers, names and texts, sought among all rows and in every column of the release."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre.checks.disclosure.chance import FALSE_ALARMS, MIN_EXCESS, expected_hits, is_beyond_chance, poisson_tail
from dre.checks.disclosure.ledger import REAL, Entries, Grouped, entries, once_a_unit
from dre.checks.disclosure.spellings import Spelled, crowding
from dre.checks.disclosure.tally import Tally, pairs_of
from dre.columns.identifiers import is_unique_to_a_person
from dre.columns.kinds import is_unnamed
from dre.columns.matching import as_words
from dre.columns.numbers import matches
from dre.columns.pairing import Column
from dre.columns.prose import is_named_personal
from dre.columns.raw import RawTable
from dre.models.arrays import Ints, first_of_each, hash_together
from dre.models.sums import Sums
from dre.rule_of_five import MIN_COUNT

MAX_CROWDING = 0.01  # Values that fill more of their range are a counter's, which any two tables share.
CROWDING_MARGIN = 2.0
PLACEHOLDERS, PLACEHOLDER_EXCESS = 5, 10  # So many values may be like none@none.org: this much commoner than is usual.
NAMESAKES = 0.25  # Of the full names or addresses in two tables of different people, under this share are in both.
MAX_COLUMNS = 2**16


@dataclass(frozen=True, repr=False)
class Sought:
    """A real column of identifiers, names or texts.

    Attributes
    ----------
    chance : How often another person's value would be among the real ones. It is None if the real rows' repeats tell.
    placeholders : The hashes of values that stand for no one.
    forms : Those of its values, as `Spelled` gives them.
    """

    name: str
    chance: float | None
    placeholders: Ints
    forms: Ints

    @classmethod
    def of(cls, name: str, spelled: Spelled, units: Ints, sampled_share: float) -> Self | None:
        held = spelled.hashes[spelled.cells]
        is_first = first_of_each(hash_together([held, units[spelled.rows]], len(held)))
        hashes, counts = np.unique(held[is_first], return_counts=True)
        if len(hashes) < MIN_COUNT:
            return None
        commonest = np.argsort(-counts, kind="stable")[:PLACEHOLDERS]
        is_placeholder = np.isin(np.arange(len(counts)), commonest) & (counts >= PLACEHOLDER_EXCESS * np.median(counts))
        counts, texts, chance = counts[~is_placeholder], spelled.originals, None
        is_code = matches(texts, r"\d").mean() > 0.9 and matches(texts, r"\s\pL{3}").mean() < 0.5
        is_own = is_unique_to_a_person(name, texts)
        # Identifiers are dealt out so that none repeats, or they repeat with their person. So repeats say nothing.
        if is_own or is_code:
            crowded = crowding(spelled.texts) / sampled_share
            if crowded > MAX_CROWDING and matches(texts, r"\d$").mean() > 0.9:
                return None
            chance = CROWDING_MARGIN * crowded if is_own or counts.max() == 1 else None
        elif is_named_personal(as_words(name)) and matches(texts, r"\s").mean() > 0.9 and np.mean(counts == 1) < 0.2:
            chance = NAMESAKES
        return cls(name, chance, hashes[is_placeholder], np.unique(spelled.forms))


@dataclass(frozen=True, repr=False)
class Leak:
    """Real values of `column` in the release's column number `place`, beyond chance.

    Attributes
    ----------
    n_values : So many distinct real values were found.
    excess_rows : So many more synthetic rows hold one than would in a fresh sample.
    pairs : All rows that hold one, each above a real row that has the value.
    """

    column: str
    place: int
    n_values: int
    excess_rows: float
    pairs: Ints


@dataclass(frozen=True, repr=False)
class ValueSearch:
    """`searched` gives, for each column of the release, the hashes that its real counterpart shows to be ordinary."""

    sought: tuple[Sought, ...]
    searched: Mapping[str, Ints]
    counterparts: Mapping[str, str]  # These are the real columns' names by the release's.

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        real: RawTable,
        release_names: Sequence[str],
        counterparts: Mapping[str, str],
        sampled_share: float,
    ) -> Self:
        names = [each.name for each in columns if each.kind in ("key", "text") and each.role != "extra"]
        named = [name for name in names if not is_unnamed(name)]
        planned = (Sought.of(name, Spelled.of(real, name), real.units, sampled_share) for name in named)
        search = cls(tuple(filter(None, planned)), {}, counterparts)
        if not search.sought:
            return search
        # A town may also be a surname. If the real table's own column has it as a label, it gives no one away.
        searched: dict[str, Ints] = {name: np.empty(0, np.uint64) for name in release_names}
        for name, own in counterparts.items():
            if own not in names:
                searched[name] = Spelled.of(real, own, search.forms).hashes
        return cls(search.sought, searched, counterparts)

    @property
    def forms(self) -> Ints:
        return np.unique(np.concatenate([each.forms for each in self.sought]))

    def entries(self, side: int, cells: RawTable) -> Entries:
        """An entry's key is a value's hash, and its detail is the number of its column."""
        found = [entries(side, np.empty(0, np.uint64), np.empty(0, int))]
        for place, (spelled, ignored) in enumerate(self._spelled(side, cells)):
            is_kept = ~np.isin(spelled.hashes, ignored)[spelled.cells]
            keys, rows = spelled.hashes[spelled.cells[is_kept]], spelled.rows[is_kept]
            units = None if cells.unit_keys is None else cells.unit_keys[rows]
            found.append(entries(side, keys, cells.row_numbers[rows], place, units))
        return np.concatenate(found)

    def _spelled(self, side: int, cells: RawTable) -> Iterator[tuple[Spelled, Ints]]:
        if side == REAL:
            return ((Spelled.of(cells, each.name), each.placeholders) for each in self.sought)
        sought = {each.name for each in self.sought}
        return (
            (Spelled.of(cells, name, self.forms, keeps_whole=self.counterparts.get(name) in sought), ordinary)
            for name, ordinary in self.searched.items()
        )

    def leaks(self, tally: Tally, size_ratio: float) -> Iterator[Leak]:
        names, n_tests = list(self.searched), max(len(self.sought), 1)
        for number, sought in enumerate(self.sought):
            if (found := tally.sums.get(f"found {number}")) is None:
                continue
            n_pairs = tally.sums["real pairs"].look_up(np.array([number]))[0]
            for place, (n_values, n_unique, n_rows) in zip(found.keys.tolist(), found.totals.T, strict=True):
                is_own = self.counterparts.get(names[place]) == sought.name
                tests = n_tests * (1 if is_own else 2 * len(names))
                if sought.chance is None:
                    by_chance = expected_hits(n_pairs, size_ratio) + n_values - n_unique
                    is_leak = is_beyond_chance(n_unique, n_pairs, size_ratio, tests)
                else:
                    by_chance = sought.chance * tally.sums["release values"].look_up(np.array([place]))[0]
                    is_leak = n_values > MIN_EXCESS * by_chance
                    is_leak = is_leak and poisson_tail(n_values, by_chance) < FALSE_ALARMS / tests
                if is_leak:
                    pairs = tally.pairs[f"found {number} in {place}"]
                    yield Leak(sought.name, place, int(n_values), n_rows * (1 - by_chance / n_values), pairs)


def tally_values(joined: Entries) -> Tally:
    is_real, places = joined["side"] == REAL, joined["detail"].astype(np.int64)
    everything = Grouped(joined)
    # These mark the first entry of each value in each column of the release.
    is_first = np.zeros(len(joined), bool)
    is_first[np.unique((everything.groups * MAX_COLUMNS + places) * 2 + is_real, return_index=True)[1]] = True
    sums, pairs, n_pairs = {"release values": Sums.of(places[is_first & ~is_real])}, {}, {}
    is_counted = once_a_unit(joined, "detail")
    for number in np.unique(places[is_real]).tolist():
        is_own = is_real & (places == number) & is_counted
        holders = np.bincount(everything.groups[is_own], minlength=everything.counts.shape[1])
        n_pairs[number], holders = np.count_nonzero(holders == 2), holders[everything.groups]
        is_found = ~is_real & (holders > 0)
        quantities = is_first, is_first & (holders == 1), np.ones(len(joined))
        sums[f"found {number}"] = Sums.of(places[is_found], *(each[is_found] for each in quantities))
        for place in np.unique(places[is_found]).tolist():
            pairs[f"found {number} in {place}"] = pairs_of(joined, everything, is_found & (places == place))
    sums["real pairs"] = Sums.of(np.array(list(n_pairs), int), np.array(list(n_pairs.values())))
    return Tally(sums, pairs)
