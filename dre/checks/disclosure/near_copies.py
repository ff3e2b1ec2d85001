"""The share of a release that copies real rows, edited or not, with no holdout.

A copy matches one real row much better than the next. Rows are sorted into classes by how far their best match stands
out, and by how much it differs from them. Real rows, each left out in turn, show how a fresh sample would fill the
classes, and planted copies show how each kind of copy would. The release is then fitted as a mixture of these.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import nnls
from scipy.special import betainc, ndtri

from dre.checks.disclosure.chance import FALSE_ALARMS, Estimate
from dre.checks.disclosure.ledger import REAL, RELEASE
from dre.checks.disclosure.search import Matches, Queries
from dre.models.arrays import Flags, Floats, Ints

FIRST_PLANTED = 2  # The queries' groups are REAL, RELEASE, and from this number on each kind of planted copy.

LEAD_TAILS = (0.1, 0.03, 0.01, 0.002)  # By rare cells, the best match of so many real rows stands out this far or more.
LEAD_SOFTENING = 6.0  # In nats, this keeps a lead of one common value from counting as a large one.
TIED_LEAD = 0.002  # A lead this close to a limit is the same lead, and does not pass it.
MISSED_CELLS = (
    1e-6,
    1.0,
    2.0,
    3.5,
    6.0,
)  # These part the matches by the rarity that they lack, counted in average cells.
DISTANCE_RATIOS = (1.4, 1.8, 2.5, 4.0)  # The second nearest row is so many times as far as the nearest.
NOISE_SIZES = (0.01, 0.03, 0.05, 0.07, 0.09, 0.12, 0.16, 0.3)  # These part the nearest rows by their distance a number.
N_RARE_CLASSES = len(LEAD_TAILS) * (len(MISSED_CELLS) + 1)
N_CLASSES = N_RARE_CLASSES + len(DISTANCE_RATIOS) * len(NOISE_SIZES)  # This number also marks a row that is in none.

STRATA = 4
MIN_CONTRAST = 0.08  # A kind of copy is fitted only if it stands out this much more often than a fresh row.
LIKE_KINDS = 5  # So many kinds are alike enough that chance mostly passes or fails them together.
REWEIGHTINGS = 20
# A further kind must lower the fit's chi-square by this much.
TERM_COST = 8.0
# A few plain copies can look like many well-hidden ones. The fit then takes the few, by this cost of the share's log.
SHARE_COST, SMALL_SHARE = 6.0, 0.03
EVIDENT_EXCESS, EVIDENT_LEVEL = 2.0, 0.01  # A class surely holds copies if it is so many times fuller, at this level.
LISTED_CHANCE = 0.25  # A row is listed as a copy if the rows of its class are copies at least this often.


@dataclass(frozen=True, repr=False)
class Classifier:
    leads: Floats  # These are the limits of LEAD_TAILS.

    @classmethod
    def fit(cls, real: Queries, matches: Mapping[str, Matches]) -> Classifier:
        return cls(np.quantile(_leads(real, matches), 1 - np.array(LEAD_TAILS), method="higher"))

    def classes(self, queries: Queries, matches: Mapping[str, Matches]) -> Ints:
        """A large lead by rare cells decides a row's class, or else its distances do, or else a small lead does."""
        total, n_columns = queries.rarities.sum(axis=1, dtype=float), queries.rarities.shape[1]
        missed = (total - matches["rare cells"].scores[:, 0]) * n_columns / np.maximum(total, 1e-9)
        tier = np.searchsorted(self.leads + TIED_LEAD, _leads(queries, matches))
        by_rare_cells = (tier - 1) * (len(MISSED_CELLS) + 1) + np.searchsorted(MISSED_CELLS, missed)
        nearest, second = -matches["distance"].scores.T
        ratio = np.searchsorted(DISTANCE_RATIOS, (second + 1e-9) / (nearest + 1e-9))
        size = np.searchsorted(NOISE_SIZES, nearest / np.sqrt(max(queries.records.numbers.shape[1], 1)))
        by_distance = N_RARE_CLASSES + (ratio - 1) * len(NOISE_SIZES) + size
        is_near = (ratio > 0) & (size < len(NOISE_SIZES))
        return np.select([tier > 2, is_near, tier > 0], [by_rare_cells, by_distance, by_rare_cells], N_CLASSES)


def _leads(queries: Queries, matches: Mapping[str, Matches]) -> Floats:
    """How far the best match by rare cells is ahead of the second, against what it lacks to be the same row."""
    best, second = matches["rare cells"].scores.T
    return (best - second) / (queries.rarities.sum(axis=1, dtype=float) - best + LEAD_SOFTENING)


@dataclass(frozen=True, repr=False)
class NearCopies:
    """The outcome of the fit.

    Attributes
    ----------
    estimate : This is None if no kind of copy could be seen.
    is_telling : Which classes the copies explain.
    detectable : For each planted kind, about the least share that is found nine times in ten. It may exceed 1.
    unlisted_share : The share of the release that copies rows, but lies in no telling class.
    """

    estimate: Estimate | None
    classifier: Classifier
    is_telling: Flags
    detectable: Floats
    unlisted_share: float = 0

    def among(self, queries: Queries, matches: Mapping[str, Matches]) -> tuple[Ints, Ints]:
        """The row numbers of the queries that are likely copies, and of the real rows that they copy."""
        classes = self.classifier.classes(queries, matches)
        sources = np.where(classes < N_RARE_CLASSES, matches["rare cells"].rows[:, 0], matches["distance"].rows[:, 0])
        is_copy = np.append(self.is_telling, False)[classes]
        return queries.records.row_numbers[is_copy], sources[is_copy]


def near_copies(queries: Queries, groups: Ints, matches: Mapping[str, Matches], n_tables: int = 1) -> NearCopies:
    is_real = groups == REAL
    classifier = Classifier.fit(queries[is_real], {name: each[is_real] for name, each in matches.items()})
    classes = classifier.classes(queries, matches)
    weights = _matching_weights(matches, groups, classes == N_CLASSES)
    counts = np.array(
        [np.bincount(classes[groups == group], minlength=N_CLASSES + 1) for group in range(groups.max() + 1)]
    )
    sizes = counts.sum(axis=1).tolist()
    shares = (counts / counts.sum(axis=1, keepdims=True))[:, :N_CLASSES]
    seen, planted = shares[RELEASE], shares[FIRST_PLANTED:]
    chance = np.bincount(classes[is_real], weights, N_CLASSES + 1)[:N_CLASSES]
    is_visible = np.maximum(planted - 2 * chance, 0).sum(axis=1) >= MIN_CONTRAST
    detectable = np.full(len(planted), np.inf)
    if not is_visible.any():
        return NearCopies(None, classifier, np.zeros(N_CLASSES, bool), detectable)
    # Real rows are close in pairs, so they count half.
    samples = sizes[RELEASE], 0.5 / (weights @ weights), sizes[-1]
    mixture = _Mixture(seen, chance, planted[is_visible] - chance, *samples, FALSE_ALARMS / n_tables)
    estimate, copies = mixture.fit()
    detectable[is_visible] = mixture.detectable()
    is_telling = (copies >= LISTED_CHANCE * seen) & (seen > chance) & estimate.is_certain
    unlisted_share = max(0, float(estimate.share - copies @ is_telling)) * estimate.is_certain
    return NearCopies(estimate, classifier, is_telling, detectable, unlisted_share)


def _matching_weights(matches: Mapping[str, Matches], groups: Ints, is_plain: Flags) -> Floats:
    """Weights that make the real rows as crowded as the synthetic ones that are no copies.

    How far a best match stands out by chance depends on how crowded the region is. A release that favours some
    regions would otherwise look like a copy.
    """
    is_real, strata = groups == REAL, np.zeros(len(groups), int)
    count = int(np.clip(np.sqrt(is_real.sum() / 150), 1, STRATA))
    for second in (each.scores[:, 1] for each in matches.values()):
        strata = strata * count + np.searchsorted(np.quantile(second[is_real], np.arange(1, count) / count), second)
    real, release = (np.bincount(strata[is_plain & (groups == group)], minlength=count**2) for group in (REAL, RELEASE))
    # A stratum with few plain rows keeps the weight of an average one.
    prior = 0.1 * is_real.sum() / count**2
    weights = ((release * (real.sum() + 1) / (release.sum() + 1) + prior) / (real + prior))[strata[is_real]]
    return weights / weights.sum()


@dataclass(frozen=True, repr=False)
class _Mixture:
    """seen = chance + the sum of each kind's share times its excess over chance, for each class."""

    seen: Floats
    chance: Floats
    kinds: Floats  # The shape is (kinds, classes).
    n_release: float
    n_real: float
    n_planted: float
    false_alarms: float

    @property
    def needed_errors(self) -> float:
        """A kind is certain once its share is so many standard errors."""
        return float(-ndtri(self.false_alarms / max(1, len(self.kinds) / LIKE_KINDS)))

    def detectable(self) -> Floats:
        shares = np.zeros(len(self.kinds))
        for _ in range(REWEIGHTINGS):
            variances = self._without_copies(np.maximum(self.chance + shares[:, None] * self.kinds, 0))
            shares = (self.needed_errors + ndtri(0.9)) * (self.kinds**2 / variances).sum(axis=1) ** -0.5
        return shares

    def _pooled(self, seen: Floats) -> Floats:
        return (seen * self.n_release + self.chance * self.n_real + 1) / (self.n_release + self.n_real)

    def _without_copies(self, seen: Floats) -> Floats:
        """The variance of each class's excess if both tables are samples of one population."""
        return self._pooled(seen) * (1 / self.n_release + 1 / self.n_real)

    def fit(self) -> tuple[Estimate, Floats]:
        """The share of all copies, and the share of the release that they put in each class."""
        variances = self._without_copies(self.seen)
        # The noise in `chance` is part of the excess. Were it in the patterns too, every kind would seem to fit.
        patterns = self.kinds + self.chance - self._pooled(self.seen)
        errors = (patterns**2 / variances).sum(axis=1) ** -0.5
        shares = patterns @ ((self.seen - self.chance) / variances) * errors**2
        evident = self._evident()
        if evident[0].is_certain or (shares / errors).max() >= self.needed_errors:
            mixed = self._mix()
            return evident if evident[0].interval[0] > mixed[0].interval[0] else mixed
        # Nothing is found, so the kinds that could have been seen best speak.
        best = np.argmax(np.where(errors <= 2 * errors.min(), shares, -np.inf))
        return Estimate(shares[best], errors[best], False), np.zeros(N_CLASSES)

    def _evident(self) -> tuple[Estimate, Floats]:
        """The excess in the classes that chance cannot have filled. It shows edits that are like no planted one."""
        seen, chance = self.seen * self.n_release, self.chance * self.n_real
        odds = EVIDENT_EXCESS * self.n_release / self.n_real
        tails = betainc(seen + 1e-9, chance + 1, odds / (1 + odds))
        is_evident = tails < EVIDENT_LEVEL
        copies, error = (self.seen - self.chance) * is_evident, np.sqrt(self._deviations(self.seen) ** 2 @ is_evident)
        return Estimate(copies.sum(), error, bool(tails.min() < self.false_alarms / N_CLASSES)), copies

    def _mix(self) -> tuple[Estimate, Floats]:
        """Find the few kinds that explain the excess best."""
        # Most synthesizers' own rows stand out less often than fresh ones do. The last two terms allow for that.
        is_rare = np.arange(N_CLASSES) < N_RARE_CLASSES
        terms = np.vstack([self.kinds, -self.chance * is_rare, -self.chance * ~is_rare])
        is_copy = np.arange(len(terms)) < len(self.kinds)
        excess, expected = self.seen - self.chance, self.seen
        for _ in range(REWEIGHTINGS):
            # The weights follow the fit. Taken from what was seen, they would favour the classes that came out low.
            design = (terms / (deviations := self._deviations(expected))).T
            fitted = terms.T @ nnls(design, excess / deviations, maxiter=100 * len(terms))[0]
            expected = (expected + np.maximum(self.chance + fitted, 0)) / 2

        def cost(used: list[int]) -> float:
            amounts, misfit = nnls(design[:, used], excess / deviations)
            share = amounts @ is_copy[used]
            return misfit**2 + TERM_COST * len(used) + SHARE_COST * np.log(share + SMALL_SHARE) if share > 0 else np.inf

        used = _cheapest_subset(len(terms), cost)
        amounts = nnls(design[:, used], excess / deviations)[0] * is_copy[used]
        variance = is_copy[used] @ np.linalg.pinv(design[:, used].T @ design[:, used]) @ is_copy[used]
        return Estimate(amounts.sum(), np.sqrt(variance), True), amounts @ (terms[used] + self.chance)

    def _deviations(self, expected: Floats) -> Floats:
        """Of each class's excess. The release, the real rows and the planted ones are each a sample."""
        copies = np.maximum(expected - self.chance, 0)
        variances = (expected + 1 / self.n_release) / self.n_release + (self.chance + 1 / self.n_real) / self.n_real
        return np.sqrt(variances + copies.sum() * (copies + copies.sum() / self.n_planted) / self.n_planted)


def _cheapest_subset(count: int, cost: Callable[[list[int]], float]) -> list[int]:
    """Start from the best single term or pair, and add, drop or swap a term for as long as that lowers the cost."""
    best = min((list(each) for size in (1, 2) for each in combinations(range(count), size)), key=cost)
    while True:
        kept = [best, *map(list, combinations(best, len(best) - 1))]
        moves = [*filter(None, kept), *([*each, term] for each in kept for term in range(count) if term not in best)]
        if (better := min(moves, key=cost)) is best:
            return best
        best = better
