"""The aggregate of all views of whole units, and what each view adds to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dre.io.links import Link
from dre.models.arrays import Floats
from dre.models.losses import LOGISTIC
from dre.models.portfolio import combined_scores
from dre.models.samples import Sample
from dre.settings import Settings
from dre.units.census import Census
from dre.units.views import Kind, Seen, View

KINDS: tuple[Kind, ...] = (
    "rows",
    "relatives",
    "steps",
    "summary",
)  # Each is blamed only for what it adds to the earlier.


@dataclass(frozen=True, repr=False)
class Gain:
    """What a view adds, in bits: among all units, and among those with rows in its table, with the standard error."""

    view: View
    link: Link | None
    columns: Sequence[str]
    bits: float
    own_bits: float
    own_error: float


@dataclass(frozen=True, repr=False)
class Wholes:
    """`log_ratios` has the held-out log(p_real / p_synthetic) of each unit of the census."""

    census: Census
    log_ratios: Floats
    gains: Sequence[Gain]

    @classmethod
    def of(cls, census: Census, seen: Sequence[Seen]) -> Wholes:
        seen = [each for each in seen if each.scores.shape[1]]
        return cls(census, _combined(census.sample, seen, census.settings), list(_gains(census, seen)))


def _combined(units: Sample, seen: Sequence[Seen], settings: Settings) -> Floats:
    if not seen:
        return np.zeros(len(units))
    return combined_scores(units, np.column_stack([each.scores for each in seen]), settings.seed)


def _gains(census: Census, seen: Sequence[Seen]) -> Iterator[Gain]:
    units, sizes, links = census.sample, census.sizes(), {each.table: each.link for each in census.members}

    def losses(views: Sequence[Seen]) -> Floats:
        return LOGISTIC.value(units.labels, _combined(units, views, census.settings)) / np.log(2)

    for rank, kind in enumerate(KINDS):
        earlier, own = (
            [each for each in seen if each.view.kind in KINDS[:rank]],
            [each for each in seen if each.view.kind == kind],
        )
        before = losses(earlier) if own else 0
        for each in own:
            gains = before - losses([*earlier, each])
            weights = units.balanced_weights(None if kind == "summary" else sizes[each.view.table] > 0)
            own_bits = float(weights @ gains)
            # Each fold helps to train the models of the others, which doubles the variance of a weak signal.
            error = float(np.sqrt(2 * weights**2 @ (gains - own_bits) ** 2))
            link = None if kind == "summary" else links[each.view.table]
            yield Gain(each.view, link, each.columns, float(units.balanced_weights() @ gains), own_bits, error)
