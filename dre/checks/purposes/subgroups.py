"""A score within each subgroup of one column."""

import numpy as np
from scipy.special import bdtr, ndtri

from dre.checks.evidence import Evidence
from dre.checks.fidelity.distributions import side_shares
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.ratios import Ratios
from dre.limits import MIN_ROWS
from dre.models.arrays import Flags, Floats, generator
from dre.models.crosstables import Screened, training_rows
from dre.models.samples import Sample
from dre.record import Z_95, Record

CHANCE = 0.004  # Fresh real data has any subgroup fail this often at most.


class Subgroup(Record):
    label: str
    real_share: float
    synthetic_share: float
    utility: Utility | None
    """Of the rows within the subgroup, whatever its size on each side."""
    reason: str | None
    """Why the utility is null."""
    fails: bool = False
    """Its score is surely below the mark, or the release has lost it."""


class Subgroups(Record):
    column: str
    groups: list[Subgroup]


def subgroups(evidence: Evidence, column: str) -> Subgroups:
    sample, binned = evidence.sample, evidence.descriptions.bins[column]
    shares = side_shares(binned.ids, len(binned), sample.balanced_weights(), sample.n_real)
    groups, chance, sizes = [], CHANCE / len(binned), sample.effective_units()
    for index, (label, real, synthetic) in enumerate(zip(binned.names, *shares, strict=True)):
        members = binned.ids == index
        group = sample.without_columns().among(members)
        if min(group.effective_units()) >= MIN_ROWS:
            # p(x | g) / q(x | g) is the ratio over that of the subgroup's shares.
            of_all = evidence.log_ratios[members] - np.log(real / synthetic)
            own = _own_log_ratios(sample, members, evidence.settings.seed)
            utility = min((score(Ratios.of(group, each)) for each in (of_all, own)), key=lambda each: each.interval[1])
            highest = utility.score + (utility.interval[1] - utility.score) * -ndtri(chance / 2) / Z_95
            fails = utility.interval[1] < 1 and highest < evidence.settings.min_score
        else:
            in_real, in_release = round(real * sizes[0]), round(synthetic * sizes[1])
            utility, fails = None, bdtr(in_release, in_release + in_real, sizes[1] / sum(sizes)) < chance
        groups.append(
            Subgroup(
                label=label,
                real_share=round(real, 5),
                synthetic_share=round(synthetic, 5),
                utility=utility,
                reason=None if utility else f"Fewer than {MIN_ROWS} rows on one side.",
                fails=fails,
            )
        )
    return Subgroups(column=column, groups=groups)


def _own_log_ratios(sample: Sample, members: Flags, seed: int) -> Floats:
    """Held out, from cross-tables of the subgroup alone. The models of all rows may have passed over a small group."""
    trains = sample.subsample(training_rows(sample), generator(seed, "subgroups"), members)
    screened = Screened.of(sample.among(trains), sample.folds[trains], sample.n_folds)
    rows, folds, log_ratios = sample.rows[members], sample.folds[members], np.zeros(members.sum())
    for fold in range(sample.n_folds):
        log_ratios[folds == fold] = screened.fit(fold=fold).log_ratios(rows[folds == fold])
    return log_ratios
