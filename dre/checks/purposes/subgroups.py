"""A score within each subgroup of one column."""

import numpy as np

from dre.checks.fidelity.distributions import side_shares
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.ratios import Ratios
from dre.features.bins import Binned
from dre.limits import MIN_ROWS
from dre.models.arrays import Floats
from dre.models.samples import Pooled
from dre.record import Record


class Subgroup(Record):
    label: str
    real_share: float
    synthetic_share: float
    utility: Utility | None
    """Of the rows within the subgroup, whatever its size on each side."""
    reason: str | None
    """Why the utility is null."""


class Subgroups(Record):
    column: str
    groups: list[Subgroup]


def subgroups(pooled: Pooled, log_ratios: Floats, column: str, binned: Binned) -> Subgroups:
    shares = side_shares(binned.ids, len(binned), pooled.balanced_weights(), pooled.n_real)
    groups = []
    for index, (label, real, synthetic) in enumerate(zip(binned.names, *shares, strict=True)):
        members = binned.ids == index
        group = pooled.without_columns().among(members)
        enough = min(group.effective_units()) >= MIN_ROWS
        groups.append(
            Subgroup(
                label=label,
                real_share=round(real, 5),
                synthetic_share=round(synthetic, 5),
                # p(x | g) / q(x | g) is the ratio over that of the subgroup's shares.
                utility=score(Ratios.of(group, log_ratios[members] - np.log(real / synthetic))) if enough else None,
                reason=None if enough else f"Fewer than {MIN_ROWS} rows on one side.",
            )
        )
    return Subgroups(column=column, groups=groups)
