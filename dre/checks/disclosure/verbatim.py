"""Rows of the release that are identical to real ones, among all rows of both tables."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaln

from dre.checks.disclosure.chance import FALSE_ALARMS, Estimate, expected_hits, is_beyond_chance, poisson_tail
from dre.checks.disclosure.ledger import REAL, RELEASE, Entries, Grouped, once_a_unit, units_of
from dre.checks.disclosure.tally import Tally, pairs_of
from dre.models.arrays import Floats
from dre.models.sums import Sums

UNUSUAL_SHARES = (1.0, 0.5, 0.1)  # Chance matches are mostly of common rows, so the rarer rows are also tested alone.
ALIKE_ROWS = 50  # So many real rows, those most like another, show how much rarity two people can share.
MIN_DECAY, DECAY_MARGIN = 1.0, 1.5  # Shared rarity is taken to fall off this much more slowly than it is seen to.
# Some tables hold a few records twice, and a split may part each pair. So many copies are needed to rule that out if
# neither table holds such a record twice, and so many if only the release does.
COPIES_NEEDED = 5, 10
SURE_COPIES, SURE_MATCHES = 3, 0.01  # So few copies are enough, if chance would give under so many matches as rare.
DOUBTFUL_MATCHES = 1e-4  # A single copy is in doubt if chance would give under so many.
FEW_MATCHES = 5.0  # Two rows are the same record if chance would give fewer matches that are as rare.
REPEATED_COUNT = 4  # A row is repeated if both tables together hold it so often.
MIN_REPEATED_SHARE = 0.2


def tally_rows(joined: Entries) -> Tally:
    """An entry's key is a row's hash, and its detail is the row's rarity in whole nats."""
    grouped = Grouped(joined)
    real, release = grouped.counts[[REAL, RELEASE]]
    rarities = np.zeros(len(real), np.int64)
    rarities[grouped.groups] = joined["detail"]
    is_copied = (real == 1) & (release > 0)
    sums = {
        "by rarity": Sums.of(rarities, real == 1, is_copied, real == 2, (real == 0) & (release == 2)),
        "by counts": Sums.of(real + 1j * release),  # A complex number holds both counts as one key.
    }
    if joined["unit"].any():
        sources = joined[(joined["side"] == REAL) & is_copied[grouped.groups] & once_a_unit(joined)]
        sums["by source"] = Sums.of(units_of(sources))
    return Tally(sums, {"copies": pairs_of(joined, grouped, (joined["side"] == RELEASE) & is_copied[grouped.groups])})


@dataclass(frozen=True, repr=False)
class RowCounts:
    """So many distinct rows (`n_distinct`) occur so often in the `real` table and so often in the `release`."""

    real: Floats
    release: Floats
    n_distinct: Floats

    @classmethod
    def of(cls, tally: Tally) -> RowCounts:
        sums = tally.sums["by counts"]
        return cls(sums.keys.real, sums.keys.imag, sums.totals[0])

    @property
    def sizes(self) -> tuple[float, float]:
        return float(self.n_distinct @ self.real), float(self.n_distinct @ self.release)

    @property
    def size_ratio(self) -> float:
        return self.sizes[1] / self.sizes[0]

    @property
    def itself(self) -> RowCounts:
        """The counts that the real table would give as its own release."""
        return RowCounts(self.real, self.real, self.n_distinct)

    def would_be_recognised(self) -> bool:
        """Whether the real table would be flagged if it were its own release."""
        agreement = self.itself.agreement()
        n_unique, n_pairs = (float(self.n_distinct @ (self.real == times)) for times in (1, 2))
        return bool(agreement and agreement.is_certain) or is_beyond_chance(n_unique, n_pairs, 1)

    def agreement(self, level: float = FALSE_ALARMS) -> Estimate | None:
        """The share of copies, from how closely the counts of repeated rows agree. None if few rows repeat.

        Pearson's statistic has the mean 1 for each distinct row of a fresh sample. A share c of copies lowers that to
        1 - 2 c q, where q is the release's share of all rows.
        """
        totals = self.real + self.release
        is_repeated, (n_real, n_release) = totals >= REPEATED_COUNT, self.sizes
        counts, totals, release = self.n_distinct[is_repeated], totals[is_repeated], self.release[is_repeated]
        if counts.sum() < 2 or counts @ totals < MIN_REPEATED_SHARE * (n_real + n_release):
            return None
        share = n_release / (n_real + n_release)
        spreads = totals * share * (1 - share)
        statistic, mean = counts @ ((release - share * totals) ** 2 / spreads), counts.sum() - 1
        variance = counts @ (2 + (1 - 6 * share * (1 - share)) / spreads) * mean / counts.sum()
        # Counts are whole, so even perfect agreement has some chance, which matters when few rows are distinct.
        exactly = np.exp(counts @ _log_choose(totals, release) - _log_choose(counts @ totals, counts @ release))
        chance = max(gammainc(mean**2 / variance, statistic * mean / variance), exactly)
        error = np.sqrt(variance) / mean / (2 * share)
        is_certain = bool(chance < level / 2)
        # Once there are copies, the statistic varies that much less.
        return Estimate(
            (1 - statistic / mean) / (2 * share), error * (statistic / mean if is_certain else 1), is_certain
        )


def _log_choose(total: Floats, count: Floats) -> Floats:
    return gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1)


@dataclass(frozen=True, repr=False)
class CopiedUniques:
    """How many unique real rows the release holds, how many a fresh sample would at most, and the judgement.

    It `is_doubtful` if a copy is too rare for chance, but may be a record that the source held twice.
    """

    count: int
    n_people: int
    by_chance: float
    is_beyond_chance: bool
    is_doubtful: bool


def copied_uniques(tally: Tally, shared: Floats, missed: Floats, n_tables: int) -> CopiedUniques:
    """Some real rows have so much rarity `shared` with their best other real row, and so much `missed` by it."""
    sums, counts = tally.sums["by rarity"], RowCounts.of(tally)
    # Each of these is of the rows that are at least as rare as each key.
    totals = np.cumsum(sums.totals[:, ::-1], axis=1)[:, ::-1]
    # Two people who are alike by chance may share many rows, so rows count only as much as their people do.
    by_source = tally.sums["by source"].totals[0] if "by source" in tally.sums else np.ones(int(totals[1, 0]))
    uniques, copied, pairs, release_pairs = totals / (by_source @ by_source / by_source.sum() if len(by_source) else 1)
    starts = [np.argmax(uniques <= share * uniques[0]) for share in UNUSUAL_SHARES]
    n_tests = len(starts) * n_tables
    is_too_many = any(is_beyond_chance(copied[each], pairs[each], counts.size_ratio, n_tests) for each in starts)
    # A handful of copies is no accident either, if no two real people share nearly as much.
    expected = _matches_by_chance(sums.keys, shared, missed) * counts.sizes[1]
    is_too_rare = min(map(poisson_tail, copied, expected, strict=True)) < FALSE_ALARMS / n_tables
    n_copied, n_pairs, n_release_pairs = (
        each[expected < FEW_MATCHES].max(initial=0) for each in (copied, pairs, release_pairs)
    )
    is_certain = is_too_rare and not n_pairs and n_copied >= COPIES_NEEDED[int(n_release_pairs > 0)]
    n_sure, n_doubtful = (
        0 if n_pairs else copied[expected < limit].max(initial=0) for limit in (SURE_MATCHES, DOUBTFUL_MATCHES)
    )
    is_certain = bool(is_too_many or is_certain or (n_sure >= SURE_COPIES and not n_release_pairs))
    by_chance = expected_hits(totals[2, 0], counts.size_ratio)
    return CopiedUniques(int(totals[1, 0]), len(by_source), by_chance, is_certain, bool(n_doubtful) and not is_certain)


def _matches_by_chance(rarities: Floats, shared: Floats, missed: Floats) -> Floats:
    """A bound on the chance that a fresh row is identical to a real one, and has at least each of these rarities."""
    gaps = missed / np.maximum(shared + missed, 1e-9)
    is_alike = gaps <= np.sort(gaps)[:ALIKE_ROWS].max()
    alike = np.sort(shared[is_alike])[-ALIKE_ROWS:]
    decay = DECAY_MARGIN * max(alike.mean() - alike[0], MIN_DECAY)
    return np.where(rarities > alike[0], len(alike) / len(shared) * np.exp(-np.abs(rarities - alike[0]) / decay), 1)
