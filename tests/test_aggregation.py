import numpy as np
import pytest
from scipy.optimize import minimize

from dre.models.aggregation import Combiner
from dre.models.folds import find_twins
from dre.models.losses import LOSSES
from dre.settings import Settings
from tests.helpers import encode

ROWS = 20_000


@pytest.fixture
def scored(rng):
    """Two informative models and one that learned the wrong sign."""
    labels = np.repeat([1.0, -1.0], ROWS // 2)
    offsets = 0.1 * (rng.normal(size=(ROWS, 3)) + np.outer(labels, [0.3, 0.15, -0.2]))
    return offsets, labels, np.full(ROWS, 1 / ROWS)


def test_free_sq_weights_are_the_papers_formula(scored):
    offsets, labels, weights = scored
    found = Combiner(LOSSES["sq"], offsets, labels, Settings(nonnegative=False)).fit(weights)
    np.testing.assert_allclose(found, np.linalg.solve(offsets.T @ offsets, offsets.T @ labels), rtol=1e-4)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("nonnegative", [True, False])
def test_weights_minimise_the_held_out_risk(scored, loss, nonnegative):
    offsets, labels, weights = scored
    bounds = [(0 if nonnegative else None, None)] * 3
    best = minimize(
        lambda alpha: weights @ loss.value(labels, loss.neutral_score + offsets @ alpha),
        np.ones(3),
        bounds=bounds,
        tol=1e-12,
    )
    found = Combiner(loss, offsets, labels, Settings(nonnegative=nonnegative)).fit(weights)
    np.testing.assert_allclose(found, best.x, rtol=0.04 if nonnegative else 1e-3)
    assert found[2] == 0 if nonnegative else found[2] < 0


def test_selection_and_averaging(scored):
    offsets, labels, weights = scored
    select, average = (Combiner(LOSSES["lr"], offsets, labels, Settings(combine=how)) for how in ("select", "average"))
    assert select.fit(weights).tolist() == [1, 0, 0]
    assert average.fit(weights).tolist() == [1 / 3] * 3


def test_near_copies_share_a_fold_with_their_originals(rng):
    real = rng.normal(size=(3_000, 6))
    folds = encode(real, real + rng.normal(0, 0.01, real.shape)).sample.folds
    assert np.mean(folds[:3_000] == folds[3_000:]) > 0.99


def test_identical_rows_pair_up_and_never_form_larger_groups(rng):
    sample = encode(rng.integers(2, size=(500, 2)), rng.integers(2, size=(500, 2))).sample
    twins = find_twins(sample.rows, rng)
    assert (twins[twins] == np.arange(1_000)).all()
    assert len(set(sample.folds[sample.rows.hashes() == sample.rows.hashes()[0]])) == 5


def test_sq_scores_that_overshoot_their_label_do_not_shrink_the_aggregate(rng):
    """A score that is right once clipped to [-1, 1] has weight 1, where plain least squares gives about a half."""
    scores = rng.normal(size=(ROWS, 1)) * 1.2
    labels, weights = np.where(rng.uniform(-1, 1, ROWS) < scores[:, 0], 1.0, -1.0), np.full(ROWS, 1 / ROWS)
    found = Combiner(LOSSES["sq"].for_held_out_rows(), scores, labels, Settings()).fit(weights)
    assert found == pytest.approx([1], abs=0.04)
    assert Combiner(LOSSES["sq"], scores, labels, Settings()).fit(weights) < 0.6
