"""Faults that counting shows: absent, empty and constant columns, lost and invented levels, missing values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from dre.disclosure import MIN_COUNT, is_safe, percent
from dre.measures.record import Record
from dre.settings import Settings
from dre.tables.encoded import Encoded
from dre.tables.profiles import Profile, SideProfile

Fault = Literal["absent", "empty", "constant", "lost levels", "invented levels", "missing values", "unrounded"]

CHANCE = 1e-4  # a sample of the real population would show the fault less often than this
MIN_MISSING_GAP = 0.01


class Finding(Record):
    column: str
    fault: Fault
    severe: bool
    """A severe finding fails the release."""
    share: float | None
    """Of the rows that it concerns, where that may be shown."""
    description: str


def findings(encoded: Encoded, settings: Settings) -> list[Finding]:
    found = [
        Finding(
            column=column.name,
            fault="absent",
            severe=True,
            share=None,
            description=f"The release lacks the column {column.name}.",
        )
        for column in encoded.columns
        if column.role == "absent"
    ]
    for name, profile in encoded.profiles.items():
        found += list(_degenerate(name, profile)) or [
            *_levels(name, profile, settings),
            *_habits(name, profile),
        ]
    return sorted(found, key=lambda finding: (not finding.severe, -(1 if finding.share is None else finding.share)))


def _beyond_chance(count: int, holder: SideProfile, other: SideProfile) -> bool:
    """Whether so many rows would hardly all fall on one side of a random split."""
    chance = 1.0
    for drawn in range(count):
        chance *= (holder.rows - drawn) / (holder.rows + other.rows - drawn)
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
        if side.missing == side.rows:
            fault = "empty" if _beyond_chance(other.rows - other.missing, other, side) else None
        elif not side.off_mode:
            # A rare value among few known ones is compared with the known ones only.
            known, other_known = (replace(each, rows=each.rows - each.missing) for each in (side, other))
            fault = "constant" if _beyond_chance(other.off_mode, other_known, known) else None
        if fault:
            yield Finding(
                column=name,
                fault=fault,
                severe=True,
                share=None,
                description=f"{name} is {fault} in {where} only.",
            )
            return


def _levels(name: str, profile: Profile, settings: Settings) -> Iterator[Finding]:
    real, synthetic = profile.real, profile.synthetic
    if real.own_levels and _beyond_chance(real.own_levels[0][1], real, synthetic):
        share = _share(real.own_level_rows, real)
        yield Finding(
            column=name,
            fault="lost levels",
            severe=real.own_levels[0][1] >= settings.max_lost_share * real.rows,
            share=share,
            description=f"The release has no row with {name} {_listed(real)}: {percent(share)} of real rows.",
        )
    if synthetic.own_levels and _beyond_chance(synthetic.own_levels[0][1], synthetic, real):
        share = _share(synthetic.own_level_rows, synthetic)
        yield Finding(
            column=name,
            fault="invented levels",
            severe=False,
            share=share,
            description=f"No real row has {name} {_listed(synthetic)}: {percent(share)} of synthetic rows do.",
        )


def _habits(name: str, profile: Profile) -> Iterator[Finding]:
    real, synthetic = profile.real, profile.synthetic
    shares = _share(real.missing, real), _share(synthetic.missing, synthetic)
    pooled = (real.missing + synthetic.missing) / (real.rows + synthetic.rows)
    error = (pooled * (1 - pooled) * (1 / real.rows + 1 / synthetic.rows)) ** 0.5
    if (gap := abs(shares[0] - shares[1])) > max(MIN_MISSING_GAP, 4 * error):
        in_real = percent(shares[0]) if 0 < shares[0] < 1 else "all or nearly all" if shares[0] else "few or none"
        description = f"{name} is missing in {in_real} of the real rows and {percent(shares[1])} of the synthetic."
        yield Finding(column=name, fault="missing values", severe=False, share=gap, description=description)
    share = _share(synthetic.fractions, synthetic)
    is_whole = real.numbers >= 4 * MIN_COUNT and real.fractions < MIN_COUNT
    if is_whole and share > max(0.1, 20 / real.numbers):
        description = f"{name} holds whole numbers, but {percent(share)} of the synthetic rows have decimals."
        yield Finding(column=name, fault="unrounded", severe=False, share=share, description=description)


def _share(count: int, side: SideProfile) -> float:
    """A count within four rows of none or all is shown as none or all."""
    return round(count / side.rows, 4 if is_safe(count, side.rows) else 0)


def _listed(side: SideProfile) -> str:
    labels = [f"“{label}”" for label, _ in side.own_levels[:3]]
    return " or ".join(labels) + (" or some other levels" if len(side.own_levels) > 3 else "")
