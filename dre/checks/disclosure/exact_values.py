"""The columns in which a release repeats the exact values that only a few real people have."""

import numpy as np
from scipy.special import ndtri

from dre.checks.disclosure.chance import FALSE_ALARMS
from dre.checks.disclosure.records import Records, count_in
from dre.models.arrays import evenly_spaced
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, rounded

PROBE_ROWS = 10_000
MIN_EXCESS_SHARE = 0.02


class ExactValues(Record):
    """A column whose exact values give people away."""

    column: str
    share: float
    """Of the synthetic rows, beyond chance, that hold a value of one to four real rows."""
    least_share: float
    """That share is surely at least this."""
    is_numeric: bool


def exact_values(real: Records, release: Records, names: tuple[str, ...]) -> list[ExactValues]:
    """The worst first. A fresh sample has as many new values as the real table has values that occur once."""
    probes = [evenly_spaced(table.values, PROBE_ROWS) for table in (real, release)]
    others, holders = count_in(real.values, probes[0]) - 1, count_in(real.values, probes[1])
    chance, seen = (((counts > 0) & (counts < MIN_COUNT)).mean(axis=0) for counts in (others, holders))
    # A smooth synthesizer meets rare whole numbers by accident, but it makes more new values too, not fewer.
    excess = np.minimum(seen - chance, (others == 0).mean(axis=0) - (holders == 0).mean(axis=0))
    error = np.sqrt(seen / len(holders) + 2 * (chance + 1 / len(others)) / len(others))
    least = excess + ndtri(FALSE_ALARMS / len(names)) * error
    is_sure = (least > 0) & (excess > max(MIN_EXCESS_SHARE, MIN_COUNT / len(holders)))
    is_numeric = ((probes[0] & 1 == 0) & (others < MIN_COUNT)).any(axis=0)
    return [
        ExactValues(
            column=names[place],
            share=rounded(excess[place], 2),
            least_share=rounded(least[place], 2),
            is_numeric=is_numeric[place],
        )
        for place in np.argsort(-excess, kind="stable")
        if is_sure[place]
    ]
