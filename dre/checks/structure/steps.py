"""Pictures of how a column moves within a unit: from step to step, or between any two of its rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from dre.checks.fidelity.pictures import Picture, clearest, pictured
from dre.models.arrays import Flags, Ints
from dre.models.samples import Pooled
from dre.units.census import Census
from dre.units.features import LAGS
from dre.units.members import Member
from dre.units.traits import Trait

MAX_PICTURES = 3
MOVES = (0.0, 0.25, 1.0)  # These part the sizes of a move, in standard deviations of the real column.
_SIZES = ("a little", "some", "much")


def step_pictures(censuses: Iterable[Census]) -> list[Picture]:
    """The columns whose moves differ most."""
    found = [
        clearest(_pictures(census, member, trait))
        for census in censuses
        for member in census.members
        if member.has_siblings and member.n_real
        for trait in member.traits
    ]
    return sorted(filter(None, found), key=lambda each: -each.divergence)[:MAX_PICTURES]


def _pictures(census: Census, member: Member, trait: Trait) -> Iterator[Picture]:
    runs = member.siblings

    def among(rows: Flags, title: str, ids: Ints, labels: list[str]) -> Iterator[Picture]:
        units = member.units[rows]
        no_columns = census.sample.without_columns().rows[units]
        pooled = Pooled(no_columns, int(rows[: member.n_real].sum()), census.sample.survey_weights[units], units)
        return pictured(pooled, trait.name, "steps", title, ids[rows], labels)

    is_same = trait.values == runs.earlier(trait.values, 0)
    if member.has_steps:
        labels = ["as in the step before", "as in an earlier step", "new"]
        yield from among(runs.positions > 0, "Each step's value", 1 * ~is_same + runs.are_new(trait.values), labels)
    else:
        yield from among(runs.positions > 0, "Against another row of its unit", 1 * ~is_same, ["the same", "different"])
    if trait.numbers is None or not trait.is_known[: member.n_real].any():
        return
    numbers = trait.numbers.clip(-1e100, 1e100)
    spread = np.std(known) if len(known := (real := numbers[: member.n_real])[~np.isnan(real)]) else 0
    for lag in (LAGS if member.has_steps else LAGS[:1]) if spread else ():
        moves = (numbers - runs.earlier(numbers, np.nan, lag)) / spread
        sizes, is_known = np.searchsorted(MOVES, np.abs(moves)), ~np.isnan(moves)
        if member.has_steps:
            labels = [*(f"falls {size}" for size in _SIZES[::-1]), "stays", *(f"rises {size}" for size in _SIZES)]
            title = "Since the step before" if lag == 1 else f"Since {lag} steps before"
            yield from among(is_known, title, len(MOVES) + np.where(moves < 0, -sizes, sizes), labels)
        else:
            labels = ["the same", *(f"differs {size}" for size in _SIZES)]
            yield from among(is_known, "Against another row of its unit", sizes, labels)
