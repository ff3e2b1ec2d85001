"""A permutation test of "both tables have one distribution", exact at every sample size.

Kernel fits and a screen of low moments use no labels until their last matrix product, so they are refitted
under every permutation. Trees and cross-tables learn on one half of the rows and are tested on the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from dre.models.arrays import Array, Floats, block_slices, generator, like, namespace, to_numpy
from dre.models.bases import Bandwidths, Basis, several_bandwidths, working_precision
from dre.models.crosstables import Screened, training_rows
from dre.models.devices import placed
from dre.models.rows import Rows
from dre.models.samples import Pooled
from dre.models.trees import quick_booster, tree_matrix
from dre.record import Record
from dre.rule_of_five import rounded
from dre.settings import Settings

CENTRES = 128
STRENGTHS = np.array([1, 4, 16, 64, 256])  # Each of these is lambda times the number of rows.
BANDWIDTHS: Bandwidths = {"standard": (1, 0.5, 0.25), "ranks": (1,)}
KERNEL_WEIGHT = 3  # The screen of moments has a weight of 1.
MAX_ORDERS = 10
MAX_PAIR_COLUMNS = 50
PAIR_BUDGET = 2e7  # Rows times pair features stay within this.
MOMENT_TEMPER = 0.4  # Below 1/2, exp(temper z^2) has a finite mean under the null.
TREE_ROUNDS = 40
TREE_ROWS = 100_000
TABLE_WEIGHT = 3  # Cross-tables are silent unless they find something, while trees always add noise.
SCORE_GROUPS = 64
PRODUCT_FEATURES = 200  # With fewer, reading the labelings would take longer than multiplying them.


class TwoSampleTest(Record):
    p_value: float
    permutations: int
    rows: tuple[int, int]
    """Real and synthetic rows in the kernel and moment parts. No two are of one unit."""
    moment_divergence: float
    """What the screen of low moments finds, in bits. It stays above 0, so it can order small tables."""
    pmse_ratio: float


def two_sample_test(pooled: Pooled, settings: Settings) -> TwoSampleTest:
    rng = generator(settings.seed, "test")
    pooled = pooled.among(pooled.thinned(rng))
    pooled = pooled.among(pooled.one_row_a_unit(generator(settings.seed, "test units")))
    part = pooled.among(pooled.subsample(settings.test_rows, rng))
    n_real, n_rows = part.n_real, len(part)
    labels = placed(_labelings(part, settings.permutations, rng), settings.device)
    bases = several_bandwidths(part.rows[rng.permutation(n_rows)[:1_000]], CENTRES, BANDWIDTHS)
    fits = [
        _kernel_fits(replace(basis, anchor=placed(basis.anchor, settings.device)), part.rows, labels) for basis in bases
    ]
    forms = np.vstack([form for form, _ in fits])
    kernels = logsumexp(_standardised(forms), axis=0)
    moments = _moment_evidence(part.rows, labels, rng)
    combined = KERNEL_WEIGHT / _p_values(kernels) + 1 / _p_values(moments)
    p_value = _p_values(combined)[0]
    # Trees need many rows, so their share of the error rate grows with the table.
    tree_share = 0.5 * n_rows / (n_rows + 8_000)
    p_value = min(1, p_value / (1 - tree_share), _tree_p_value(pooled, settings, rng) / tree_share)
    pmse = fits[0][1]
    return TwoSampleTest(
        p_value=p_value,
        permutations=settings.permutations,
        rows=(n_real, n_rows - n_real),
        moment_divergence=rounded(
            min(1, max(0, moments[0]) * n_rows / (4 * n_real * (n_rows - n_real) * np.log(2))), 4
        ),
        pmse_ratio=rounded(pmse[0] / pmse[1:].mean(), 4) if pmse[1:].mean() > 1e-12 else 1,
    )


def either(tests: Sequence[TwoSampleTest]) -> TwoSampleTest:
    """The first test, with the p-value for a difference in any of them."""
    return tests[0].model_copy(update={"p_value": min(1, len(tests) * min(each.p_value for each in tests))})


def _labelings(pooled: Pooled, permutations: int, rng: np.random.Generator) -> Floats:
    """(1 + permutations, n): the true labels, then shuffled ones; centred, with variance 1.

    A few shuffles are each put in a few orders, which is far quicker than shuffling every time. Under the null
    no place in that grid differs from another, so the test stays exact.
    """
    labels = ((pooled.labels - pooled.labels.mean()) / pooled.labels.std()).astype(np.float32)
    n_orders = next(count for count in range(MAX_ORDERS, 0, -1) if (1 + permutations) % count == 0)
    shuffles = np.stack([labels, *(rng.permutation(labels) for _ in range((1 + permutations) // n_orders - 1))])
    orders = np.stack([np.arange(len(labels)), *(rng.permutation(len(labels)) for _ in range(n_orders - 1))])
    return shuffles.take(orders, axis=1).reshape(-1, len(labels))


def _p_values(statistics: Floats) -> Floats:
    """For each, the share that are at least as large; rounding error counts as a tie."""
    slack = 1e-5 * (1 + np.abs(statistics))
    return 1 - np.searchsorted(np.sort(statistics), statistics - slack) / len(statistics)


def _standardised(statistics: Floats) -> Floats:
    return (statistics - statistics.mean(axis=1, keepdims=True)) / (statistics.std(axis=1, keepdims=True) + 1e-6)


def _kernel_fits(basis: Basis, rows: Rows, labels: Array) -> tuple[Floats, Floats]:
    """y' H y for the ridge operator H of each lambda, and |H y|^2 (the pMSE) for the least."""
    xp, whitening, precision = namespace(labels), basis.whitening(), working_precision(rows)
    blocks = block_slices(len(rows), 8 * (basis.size + rows.width))
    raw = (basis.features(rows[block].points(basis.view, precision)) for block in blocks)
    features = xp.concat([each @ like(whitening, each) for each in raw])
    features -= xp.mean(features, axis=0)
    variances, axes = np.linalg.eigh(to_numpy(features.T @ features).astype(float) / len(rows))
    energies = (to_numpy(labels @ like(features, labels)) @ axes).T ** 2 / len(rows)
    filters = 1 / (variances + STRENGTHS[:, None] / len(rows))
    return filters @ energies, (variances * filters[0] ** 2) @ energies


def _moment_evidence(rows: Rows, labels: Array, rng: np.random.Generator) -> Floats:
    """log mean exp(temper z^2) over single columns, linear pairs and curved pairs: a few large z decide it."""
    groups = []
    for batches in _moment_groups(rows, rng):
        squares = []
        for features in _widened(batches):
            features -= features.mean(axis=0)
            power = features**2
            size = power.sum(axis=0)
            # A feature that a handful of rows carry has a z far from normal, and would drown the rest.
            usable = (size > 1e-6 * len(rows)) & (size**2 > 8 * np.einsum("nf,nf->f", power, power))
            squares.append(to_numpy(labels @ like(features, labels))[:, usable] ** 2 / size[usable])
        if count := sum(batch.shape[1] for batch in squares):
            groups.append(logsumexp(MOMENT_TEMPER * np.hstack(squares), axis=1) - np.log(count))
    return logsumexp(groups, axis=0) - np.log(len(groups)) if groups else np.zeros(len(labels))


def _widened(batches: Iterator[Floats]) -> Iterator[Floats]:
    waiting: list[Floats] = []
    for batch in batches:
        waiting.append(batch)
        if sum(each.shape[1] for each in waiting) >= PRODUCT_FEATURES:
            yield np.hstack(waiting)
            waiting.clear()
    if waiting:
        yield np.hstack(waiting)


def _moment_groups(rows: Rows, rng: np.random.Generator) -> list[Iterator[Floats]]:
    ranks = np.nan_to_num(rows.ranks)
    curved = ranks**2 - (ranks**2).mean(axis=0)

    def singles() -> Iterator[Floats]:
        for block in block_slices(ranks.shape[1], 16 * len(rows)):
            first, second = ranks[:, block], ranks[:, block] ** 2
            # The Legendre polynomials up to degree four, on a uniform scale with variance 1.
            yield np.hstack([first, second, first * (second - 1.8), second * (second - 18 / 7)])
        for codes, common in zip(rows.codes.T, rows.common_levels, strict=True):
            yield (codes[:, None] == np.arange(min(common, 12))).astype(np.float32)

    count = min(MAX_PAIR_COLUMNS, int(np.sqrt(PAIR_BUDGET / len(rows))))
    chosen = rng.permutation(ranks.shape[1])[:count]
    linear_pairs = (ranks[:, chosen[:index]] * ranks[:, [column]] for index, column in enumerate(chosen))
    curved_pairs = (ranks[:, chosen[chosen != column]] * curved[:, [column]] for column in chosen)
    return [singles(), linear_pairs, curved_pairs]


def _tree_p_value(pooled: Pooled, settings: Settings, rng: np.random.Generator) -> float:
    """The real rows' total score on the unseen half. With scores in groups, a permutation is one draw."""
    taken, halves = pooled.subsample(TREE_ROWS, rng), rng.random(len(pooled)) < 0.5
    trains, unseen = taken & halves, np.flatnonzero(taken & ~halves)
    if len(np.unique(pooled.is_real[trains])) < 2 or not len(unseen):
        return 1.0
    booster = quick_booster(pooled, trains, TREE_ROUNDS, settings.seed)
    tables = Screened.whole(pooled.among(pooled.subsample(training_rows(pooled), rng, trains))).fit()
    rows = pooled.rows[unseen]
    by_trees = np.asarray(booster.predict(tree_matrix(rows), raw_score=True, num_threads=1))
    scores = np.tanh(by_trees / 2) + TABLE_WEIGHT * np.tanh(tables.log_ratios(rows) / 2)
    groups = np.round(scores / (np.abs(scores).max() or 1) * SCORE_GROUPS).astype(int)
    values, sizes = np.unique(groups, return_counts=True)
    is_real = pooled.is_real[unseen]
    shuffled = rng.multivariate_hypergeometric(sizes, int(is_real.sum()), settings.permutations) @ values
    return (1 + np.count_nonzero(shuffled >= groups[is_real].sum())) / (1 + settings.permutations)
