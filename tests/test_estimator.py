import pickle

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import dre
from dre.models.losses import LOSSES

GRID = np.linspace(-1, 1.5, 11)[:, None]


def normals(rng, sizes=(4_000, 4_000)):
    return rng.normal(0.5, 1, (sizes[0], 1)), rng.normal(0, 1, (sizes[1], 1))


@pytest.mark.parametrize("sizes", [(4_000, 4_000), (1_500, 12_000), (12_000, 1_500)])
@pytest.mark.parametrize(("models", "loss"), [("default", "sq"), *(("kernel", loss) for loss in LOSSES)])
def test_the_ratio_of_two_gaussians_matches_the_closed_form(rng, models, loss, sizes):
    model = dre.DensityRatio(models, loss, centres=100).fit(*normals(rng, sizes))
    expected = norm.pdf(GRID[:, 0], 0.5) / norm.pdf(GRID[:, 0])
    assert np.abs(model.ratio(GRID) / expected - 1).mean() < 0.08


@pytest.mark.parametrize(("models", "loss"), [("default", "sq"), *(("kernel", loss) for loss in LOSSES)])
@pytest.mark.parametrize("combine", ["aggregate", "select", "average"])
def test_an_exact_copy_gives_ratio_one(real, models, loss, combine):
    table = real[:300]
    model = dre.DensityRatio(models, loss, combine).fit(table, table.sample(frac=1, random_state=0))
    np.testing.assert_allclose(model.ratio(table), 1, atol=1e-3)


def test_the_network_family_learns_the_ratio(rng):
    model = dre.DensityRatio("network", folds=2).fit(*normals(rng, (500, 500)))
    assert len(model.models_) == 11
    np.testing.assert_allclose(model.log_ratio(GRID), GRID[:, 0] / 2 - 1 / 8, atol=0.25)


def test_a_model_that_did_not_converge_is_announced_and_left_out(rng):
    with pytest.warns(dre.ConvergenceWarning, match="λ=1e-06"):
        model = dre.DensityRatio("kernel", "lr", options={"max_iterations": 3}).fit(
            *rng.normal([[[1]], [[0]]], 1, (2, 200, 4))
        )
    failed = [member for member in model.models_ if not member.info.converged]
    assert failed
    assert all(member.weight == 0 for member in failed)


def test_scikit_learn_conventions(real, flawed):
    model = dre.DensityRatio(models="kernel", seed=3, centres=50)
    with pytest.raises(NotFittedError):
        model.ratio(real)
    assert clone(model).get_params() == model.get_params()
    assert model.fit(real, flawed) is model
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).ratio(real[:5]), model.ratio(real[:5]))


def test_new_rows_may_be_few_reordered_or_hold_what_was_never_seen(real, flawed):
    model = dre.DensityRatio().fit(real[:800], flawed[:800])
    expected = model.ratio(real[:10])
    np.testing.assert_allclose(model.ratio(real[3:4][real.columns[::-1]]), expected[3:4], rtol=1e-5)
    strange = real[:3].assign(region="moon", age=[np.nan, 1e300, -np.inf], income="n/a")
    assert (model.ratio(strange) > 0).all()
    assert np.isfinite(model.ratio(strange)).all()
    assert model.ratio(real[:0]).shape == (0,)
    with pytest.raises(dre.InputError, match="age"):
        model.ratio(real.drop(columns="age"))


@pytest.mark.parametrize("parameters", [{"loss": "hinge"}, {"models": "forest"}, {"folds": 1}, {"options": {"foo": 1}}])
def test_a_bad_setting_is_named(real, parameters):
    with pytest.raises(dre.InputError, match=r"loss|models|folds|foo"):
        dre.DensityRatio(**parameters).fit(real, real)
