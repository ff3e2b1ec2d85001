"""An intruder holds a person's record, and guesses from the release whether that person is in the real table.

The people are real and holdout units, each known by one of their rows. The rest of the holdout is the intruder's
reference: it shows how close a table would come to a person who is not in it. Several attacks score each person, and a
model that never saw that person combines them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp
lazy import lightgbm

from dre.checks.disclosure.rarity import Rarity
from dre.checks.disclosure.records import Records, count_in
from dre.checks.disclosure.search import Matches, Queries
from dre.models.arrays import Flags, Floats, Ints, at_most

PEOPLE = 5_000  # At most so many real people are attacked, and as many outsiders.
REFERENCE_ROWS = 25_000
NEIGHBOURS = 3
FOLDS = 5
UNUSUAL_SHARE = 0.1
MAX_VALUE_COLUMNS = 30
_TREES = {
    "objective": "binary",
    "num_leaves": 8,
    "learning_rate": 0.1,
    "min_data_in_leaf": 30,
    "max_bin": 255,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
ROUNDS = 80


@dataclass(frozen=True, repr=False)
class Targets:
    """The people who are attacked, and what the reference and the release's sample say about them.

    Attributes
    ----------
    in_reference : Their best matches in the holdout, other than themselves.
    value_ratios : For each of their cells, the log of its value's frequency in the release over that in the reference.
    """

    queries: Queries
    is_member: Flags
    folds: Ints
    in_reference: Mapping[str, Matches]
    value_ratios: Floats

    @classmethod
    def of(cls, real: Records, release: Records, holdout: Records, rng: np.random.Generator, device: str) -> Self:
        reference = holdout[at_most(np.arange(len(holdout)), REFERENCE_ROWS, rng)]
        independent = [table.one_a_unit(rng) for table in (real, reference)]
        members, outsiders = (table[at_most(np.arange(len(table)), PEOPLE, rng)] for table in independent)
        people = Records.joined([members, outsiders])
        is_member = np.arange(len(people)) < len(members)
        # Rarities are counted in both tables together, so they say nothing about which one a person is in.
        rarities = Rarity.of(Records.joined(independent), rarest_share=0).of_cells(people.values, True)
        queries = Queries(people, rarities, ~is_member)
        folds, value_ratios = _balanced_folds(is_member, rng), np.empty(people.values.shape, np.float32)
        in_release, in_reference = (count_in(table.values, people.values) for table in (release, reference))
        for is_own in folds == np.arange(FOLDS)[:, None]:
            # A whole fold is left out of the counts. If only the person were, one count would mark the outsiders.
            left_out = reference.values[np.isin(reference.units, people.units[is_own & ~is_member])]
            others = in_reference[is_own] - count_in(left_out, people.values[is_own])
            scale = (len(reference) - len(left_out)) / len(release)
            value_ratios[is_own] = np.log((in_release[is_own] * scale + min(1, scale) / 2) / (others + 0.5))
        matches = queries.search(reference, NEIGHBOURS, device)
        return cls(queries.as_strangers(), is_member, folds, matches, value_ratios)

    @property
    def is_unusual(self) -> Flags:
        """The people whose values are rarest."""
        rarities = self.queries.rarities.sum(axis=1)
        return rarities >= np.quantile(rarities, 1 - UNUSUAL_SHARE)

    def attacks(self, in_release: Mapping[str, Matches]) -> dict[str, Floats]:
        """Each attack's score of each person. The higher it is, the likelier the person is in the real table."""
        near, near_reference = (np.log(1e-3 - each["distance"].scores) for each in (in_release, self.in_reference))
        shared, shared_reference = (each["rare cells"].scores for each in (in_release, self.in_reference))
        return {
            "distance to the closest record": -near[:, 0],
            "distance against the reference": near_reference[:, 0] - near[:, 0],
            # A density at a point falls with a power of the distance to its neighbours.
            "density ratio to the reference": (near_reference - near).mean(axis=1),
            "rare cells shared": shared[:, 0] - shared_reference[:, 0],
            "rare values present": self.value_ratios.sum(axis=1, dtype=float),
        }

    def combined(self, in_release: Mapping[str, Matches]) -> Floats:
        """The attacks' aggregate, with each person scored by trees that were fitted on the others."""
        shared, shared_reference = (each["rare cells"].scores for each in (in_release, self.in_reference))
        distances, distances_reference = (-each["distance"].scores for each in (in_release, self.in_reference))
        varied = np.argsort(-self.value_ratios.var(axis=0), kind="stable")[:MAX_VALUE_COLUMNS]
        evidence = np.column_stack(
            [
                *self.attacks(in_release).values(),
                shared[:, 0] - self.queries.rarities.sum(axis=1),
                shared.mean(axis=1) - shared_reference.mean(axis=1),
                shared[:, 0] - shared_reference.mean(axis=1),
                logsumexp(shared, axis=1) - logsumexp(shared_reference, axis=1),
                distances_reference[:, 0] - distances[:, 0],
                self.value_ratios[:, varied],
            ]
        )
        # Trees that may only rise with each piece of evidence cannot learn much from the chance make-up of the groups.
        context = np.column_stack([self.queries.rarities.sum(axis=1), self.queries.rarities.max(axis=1)])
        rising = _TREES | {"monotone_constraints": [1] * evidence.shape[1] + [0] * context.shape[1]}
        evidence = np.hstack([evidence, context])
        folds, scores = self.folds, np.empty(len(evidence))
        for fold in range(FOLDS):
            training = lightgbm.Dataset(evidence[folds != fold], self.is_member[folds != fold], params=rising)
            trees = lightgbm.train(rising, training, ROUNDS)
            scores[folds == fold] = trees.predict(evidence[folds == fold], raw_score=True, num_threads=1)
        return scores


def _balanced_folds(is_member: Flags, rng: np.random.Generator) -> Ints:
    order = np.lexsort((rng.random(len(is_member)), is_member))
    return np.argsort(order) % FOLDS
