"""Faults of structure that counting shows, as sentences that obey the rule of five."""

from collections.abc import Iterator, Sequence

import numpy as np

from dre.checks.rules.shares import Share
from dre.models.arrays import Ints
from dre.models.sums import Sums
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, is_safe, percent, rounded
from dre.settings import Settings
from dre.units.habits import Habit

CHANCE = 0.001  # Fresh real data shows a broken habit at most this often, and likewise a wrong number of rows.
MIN_COUNT_GAP = 0.03  # The shares of parents with over so many children may differ by this, if neither is near 0 or 1.
COUNT_QUANTILES = np.array([0, 0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])


class StructureFinding(Record):
    fault: str
    """One of: orphans, no parent, repeated key, count, constant, distinct, monotone, even steps, running total,
    agreement, order, lookup, and for what only the models show, relatives, steps or summary."""
    table: str | None
    link: str | None = None
    columns: list[str] = []
    real_share: float | None = None
    """Of the units, parents or rows that the description speaks of. 0 stands for fewer than five."""
    synthetic_share: float | None = None
    description: str


def _shares(counts: Ints, sizes: Ints) -> tuple[Share, Share]:
    real, synthetic = (
        Share(int(np.ceil(count)), count / size, size) for count, size in zip(counts, sizes.clip(1), strict=True)
    )
    return real, synthetic


def _shown(share: Share) -> float:
    return rounded(share.value, 2) if is_safe(share.n_units, share.size) else float(round(share.value))


def _is_above(higher: Share, lower: Share, chance: float, margin: float) -> bool:
    if higher.value <= lower.value or higher.p_value_above(lower) > chance:
        return False
    return bool(higher.sure_excess_over(lower) > margin)


def _of_real(share: Share) -> str:
    """None and a few get the same words, which would otherwise show whether one real unit does it."""
    shown = _shown(share)
    return (
        f"{percent(shown)} of the real ones"
        if 0 < shown < 1
        else "nearly all real ones"
        if shown
        else "few or no real ones"
    )


def broken_habits(habits: Sequence[Habit], n_tried: int, noun: str, settings: Settings) -> Iterator[StructureFinding]:
    for habit in habits:
        real, synthetic = _shares(habit.broken, habit.eligible)
        is_forbidden = habit.is_strict and synthetic.n_units and not real.n_units
        if is_forbidden or _is_above(synthetic, real, CHANCE / max(n_tried, 1), settings.max_breach_share):
            yield StructureFinding(
                fault=habit.kind,
                table=habit.table or None,
                link=habit.link,
                columns=list(habit.columns),
                real_share=_shown(real),
                synthetic_share=rounded(synthetic.value, 3),
                description=f"{habit.breach} {percent(synthetic.value)} of synthetic {habit.noun or noun}, and in "
                f"{_of_real(real)}.",
            )


def wrong_count(
    counts: Sequence[Sums], parents: str, children: str, n_tried: int, settings: Settings
) -> StructureFinding | None:
    """Each side's `counts` say how many parents have each number of children. Only the plainest gap is given."""
    sizes, real = np.array([each.totals[0].sum() for each in counts]), counts[0]
    if not sizes.all():
        return None
    # A limit is published, so at least five real parents must lie at it or beyond it, on either side.
    ranks = np.append(COUNT_QUANTILES * sizes[0], sizes[0]).clip(MIN_COUNT, max(sizes[0] - MIN_COUNT + 1, 1))
    usual = real.keys[np.searchsorted(np.cumsum(real.totals[0]), ranks).clip(max=len(real.keys) - 1)]
    limits = np.unique(np.append(usual, usual[0] - 1).clip(0))
    best, chance = None, CHANCE / (2 * len(limits) * n_tried)
    for limit in limits.tolist():
        above = np.array([each.totals[0] @ (each.keys > limit) for each in counts])
        fewer = f"at most {limit:,}" if limit else "none"
        for words, counted in ((f"more than {limit:,}" if limit else "some", above), (fewer, sizes - above)):
            in_real, in_release = _shares(counted, sizes)
            is_bound = in_real.n_units < MIN_COUNT
            if _is_above(in_release, in_real, chance, settings.max_breach_share if is_bound else MIN_COUNT_GAP):
                gap = in_release.value - in_real.value + is_bound
                best = (gap, words, in_real, in_release) if best is None or gap > best[0] else best
    if best is None:
        return None
    _, words, in_real, in_release = best
    return StructureFinding(
        fault="count",
        table=None,
        real_share=_shown(in_real),
        synthetic_share=rounded(in_release.value, 3),
        description=f"The number of {children} is wrong: {percent(in_release.value)} of synthetic {parents} have "
        f"{words}, against {_of_real(in_real)}.",
    )
