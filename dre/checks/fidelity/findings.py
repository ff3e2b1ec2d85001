"""Faults that counting shows: absent, empty and constant columns, lost and invented levels, missing values."""

from collections.abc import Callable, Iterator
from itertools import product
from operator import attrgetter
from typing import Literal

from scipy.special import bdtr

from dre.checks.evidence import Evidence
from dre.checks.fidelity.distributions import side_shares
from dre.features.bins import MISSING_NAME, shortened
from dre.features.profiles import Content, Profile, SideProfile
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, percent, rounded
from dre.settings import Settings

Fault = Literal["absent", "empty", "constant", "lost levels", "invented levels", "missing values", "unrounded"]

CHANCE = 1e-3  # A sample of the real population would show a reported fault less often than this.
MIN_MISSING_GAP = 0.01
MIN_KEPT_SHARE = 0.5  # A key or text column must keep this share of its values.


class Finding(Record):
    column: str
    fault: Fault
    severe: bool
    """A severe finding fails the release."""
    share: float | None
    """Of the rows that it concerns, where that may be shown."""
    description: str


def findings(evidence: Evidence) -> list[Finding]:
    comparison, descriptions, settings = evidence.comparison, evidence.descriptions, evidence.settings
    found = [
        Finding(
            column=column.name,
            fault="absent",
            severe=True,
            share=None,
            description=f"The release lacks the column {column.name}.",
        )
        for column in comparison.columns
        if column.role == "absent"
    ]
    for name, (real, synthetic) in descriptions.contents.items():
        found += _emptied(name, real, synthetic, comparison.n_rows)
    pooled = evidence.sample
    weights, sizes = pooled.balanced_weights(), pooled.effective_units()
    for name, profile in descriptions.profiles.items():
        # The histogram's shares honour survey weights, and give nothing away when set beside it.
        binned = descriptions.bins[name]
        shares = dict(
            zip(
                binned.names,
                side_shares(binned.ids, len(binned), weights, pooled.n_real).T.round(5).tolist(),
                strict=True,
            )
        )
        found += list(_degenerate(name, profile)) or [
            *_levels(name, profile, shares, descriptions.quotable[name], settings),
            *_missing_rate(name, shares.get(MISSING_NAME, [0, 0]), sizes),
            *_unrounded(name, profile),
        ]
    return sorted(found, key=lambda finding: (not finding.severe, -(1 if finding.share is None else finding.share)))


def _beyond_chance(count: int, own: int, others: int) -> bool:
    """Whether so many units would hardly all fall among the `own` ones in a random split."""
    chance = 1.0
    for drawn in range(count):
        chance *= (own - drawn) / (own + others - drawn)
        if chance < CHANCE:
            return count >= MIN_COUNT
    return False


def _degenerate(name: str, profile: Profile) -> Iterator[Finding]:
    sides = (
        (profile.synthetic, profile.real, "the release"),
        (profile.real, profile.synthetic, "the real table"),
    )
    for side, other, where in sides:
        fault: Fault | None = None
        own, theirs = side.content, other.content
        if side.is_empty:
            fault = "empty" if _beyond_chance(theirs.filled, theirs.units, own.units) else None
        elif side.only_value is not None:
            # A rare value among few known ones is compared with the known ones only.
            fault = "constant" if _beyond_chance(theirs.off_mode, theirs.filled, own.filled) else None
        if fault:
            yield Finding(
                column=name,
                fault=fault,
                severe=True,
                share=None,
                description=f"{name} is {fault} in {where} only.",
            )
            return


def _emptied(name: str, real: Content, synthetic: Content, n_rows: tuple[int, int]) -> Iterator[Finding]:
    """The score does not see keys and names, so nothing else would notice that they have lost their values."""
    counts: dict[Fault, Callable[[Content], int]] = {"empty": attrgetter("filled"), "constant": attrgetter("off_mode")}
    sides = (synthetic, real, "the release"), (real, synthetic, "the real table")
    for (fault, count), (side, other, where) in product(counts.items(), sides):
        kept, expected = count(side), count(other)
        has_lost_most = side is synthetic and kept / side.units < MIN_KEPT_SHARE * expected / other.units
        chance = bdtr(kept, kept + expected, side.units / (side.units + other.units))
        if (has_lost_most or not kept) and expected >= MIN_COUNT and chance < CHANCE:
            is_whole = not kept and side.rows == n_rows[side is synthetic]
            extent = fault if is_whole else f"wholly or largely {fault}"
            description = f"{name} is {extent} in {where} only."
            yield Finding(column=name, fault=fault, severe=True, share=None, description=description)
            return


def _levels(
    name: str, profile: Profile, shares: dict[str, list[float]], quotable: set[str], settings: Settings
) -> Iterator[Finding]:
    real, synthetic = profile.real, profile.synthetic
    sizes = real.content.units, synthetic.content.units
    if real.own_levels and _beyond_chance(real.own_units, *sizes):
        share, listed = _own_share(real, shares, 0), _listed(real, quotable)
        yield Finding(
            column=name,
            fault="lost levels",
            severe=real.own_levels[0][1] >= settings.max_lost_share * real.rows,
            share=share,
            description=f"The release has no row with {name} {listed}: {percent(share)} of real rows.",
        )
    if synthetic.own_levels and _beyond_chance(synthetic.own_units, *sizes[::-1]):
        share, listed = _own_share(synthetic, shares, 1), _listed(synthetic, quotable)
        yield Finding(
            column=name,
            fault="invented levels",
            severe=False,
            share=share,
            description=f"No real row has {name} {listed}: {percent(share)} of synthetic rows do.",
        )


def _missing_rate(name: str, shares: list[float], sizes: tuple[float, float]) -> Iterator[Finding]:
    pooled = (shares[0] * sizes[0] + shares[1] * sizes[1]) / sum(sizes)
    error = (max(0, pooled * (1 - pooled)) * (1 / sizes[0] + 1 / sizes[1])) ** 0.5
    if (gap := abs(shares[0] - shares[1])) > max(MIN_MISSING_GAP, 4 * error, MIN_COUNT / min(sizes)):
        in_real = percent(shares[0]) if 0 < shares[0] < 1 else "all or nearly all" if shares[0] else "few or none"
        description = f"{name} is missing in {in_real} of the real rows and {percent(shares[1])} of the synthetic."
        yield Finding(column=name, fault="missing values", severe=False, share=gap, description=description)


def _unrounded(name: str, profile: Profile) -> Iterator[Finding]:
    real, synthetic = profile.real, profile.synthetic
    share = rounded(synthetic.fractions / synthetic.rows, 2)
    is_whole = real.numbers >= 4 * MIN_COUNT and real.fractions < MIN_COUNT
    if is_whole and share > max(0.1, 20 / real.numbers):
        description = f"{name} holds whole numbers, but {percent(share)} of the synthetic rows have decimals."
        yield Finding(column=name, fault="unrounded", severe=False, share=share, description=description)


def _own_share(side: SideProfile, shares: dict[str, list[float]], index: int) -> float:
    own = (shares[label][index] if label in shares else count / side.rows for label, count in side.own_levels)
    return min(1, round(sum(own), 4))


def _listed(side: SideProfile, quotable: set[str]) -> str:
    labels = [f"“{shortened(label)}”" for label, _ in side.own_levels if label in quotable][:3]
    if not labels:
        return "at a level that is not quoted" if len(side.own_levels) == 1 else "at some levels that are not quoted"
    return " or ".join(labels) + (" or some other levels" if len(side.own_levels) > len(labels) else "")
