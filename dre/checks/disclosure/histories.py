"""People whose whole history is in the release, under whatever key. Each of their rows alone may be a common one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array

from dre.checks.disclosure.chance import FALSE_ALARMS, expected_hits, is_beyond_chance
from dre.checks.disclosure.ledger import Entries, Ledger, entries
from dre.checks.disclosure.tally import Tally
from dre.checks.disclosure.verbatim import RowCounts, tally_rows
from dre.columns.raw import RawTable
from dre.models.arrays import Floats, Ints, hash_together
from dre.record import Record
from dre.rule_of_five import is_safe, rounded

# The ledger has each row by its unit under the first topic. Joining it gives the others: the units' rows as a set, and
# as they follow each other in the file.
MEMBER_ROWS, HISTORIES, SEQUENCES = "rows by unit", "histories", "sequences"
# Shifting a person's dates is a common disguise, so the same is done without the dates and the column of the order.
UNDATED_ROWS, UNDATED_HISTORIES = "undated rows by unit", "undated histories"
UNUSUAL_SHARES = (1.0, 0.75, 0.5, 0.25, 0.1)  # Short histories meet by chance, so the rarer ones are also tested alone.
_RARITY = np.uint64(2**12 - 1)  # These bits of an entry's detail hold the row's rarity, and the others its hash.


class CopiedHistories(Record):
    """Units whose rows, all together, are those of one real unit and of no other, perhaps but for dates."""

    count: int | None
    """Null from one to four."""
    by_chance: float | None
    """At most so many would be in a fresh sample. Null when that rests on fewer than five real units."""
    flagged: bool


def member_entries(side: int, cells: RawTable, hashes: Ints, rarities: Floats) -> Entries:
    details = (hashes & ~_RARITY) | np.minimum(rarities.clip(0).astype(np.uint64), _RARITY)
    return entries(side, hash_array(cells.units), cells.row_numbers, details)


def history_entries(members: Entries, is_ordered: bool) -> Entries:
    """One for each unit, with the hash of its history, its first row and its rarity."""
    members = members[np.lexsort((members["row"], members["side"], members["key"]))]
    is_first = np.append(True, (members["key"][1:] != members["key"][:-1]) | (np.diff(members["side"]) != 0))
    starts = np.flatnonzero(is_first[: len(members)])
    steps = np.arange(len(members)) - np.repeat(starts, np.diff(starts, append=len(members)))
    hashes = hash_array(hash_together([members["detail"] & ~_RARITY, steps * is_ordered], len(members)))
    histories = members[starts]
    histories["key"], histories["detail"] = (
        np.add.reduceat(each, starts) for each in (hashes, members["detail"] & _RARITY)
    )
    return histories


def tally_histories(parts: Iterable[Entries], is_dated: bool, is_ordered: bool) -> dict[str, Tally]:
    """Each of the `parts` has all the entries of its units."""
    ledger, topics = Ledger(), [HISTORIES if is_dated else UNDATED_HISTORIES]
    if is_dated and is_ordered:
        topics.append(SEQUENCES)
    for members in parts:
        ledger.add({topic: history_entries(members, topic == SEQUENCES) for topic in topics})
    return {topic: Tally.merged([tally_rows(each) for each in ledger.parts(topic)]) for topic in topics}


@dataclass(frozen=True, repr=False)
class Histories:
    """`pairs` has a row of each copy above one of its source. `are_telling` if the real table would be flagged."""

    copied: CopiedHistories
    pairs: Ints
    are_telling: bool

    @classmethod
    def of(cls, tally: Tally, allowed_share: float, n_tests: int, is_dated: bool) -> Histories:
        counts, by_rarity = RowCounts.of(tally), tally.sums["by rarity"].totals
        uniques, copied, pairs, _ = np.cumsum(by_rarity[:, ::-1], axis=1)[:, ::-1]
        starts = [np.argmax(uniques <= share * uniques[0]) for share in UNUSUAL_SHARES]
        n_tests, ratio = n_tests * len(starts), counts.size_ratio
        is_too_many = any(is_beyond_chance(copied[each], pairs[each], ratio, n_tests) for each in starts)
        # Without their dates many histories are alike, and a release may match their counts on purpose.
        agreement = counts.agreement(FALSE_ALARMS / n_tests) if is_dated else None
        by_chance, n_real = expected_hits(pairs[0], ratio), counts.sizes[0]
        share = max((copied[0] - by_chance) / counts.sizes[1], agreement.share if agreement else 0)
        is_flagged = (is_too_many or bool(agreement and agreement.is_certain)) and not share <= allowed_share > 0
        figures = CopiedHistories(
            count=int(copied[0]) if is_safe(copied[0], n_real) else None,
            by_chance=rounded(by_chance, 2) if is_safe(2 * pairs[0], n_real) else None,
            flagged=is_flagged,
        )
        return cls(figures, tally.pairs["copies"], counts.would_be_recognised())
