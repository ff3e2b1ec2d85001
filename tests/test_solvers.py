"""The fast solvers against a slow, obvious one."""

import json
from dataclasses import replace
from subprocess import CompletedProcess

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist

from dre.models import devices
from dre.models.bases import ColumnPairs, Gaussian, polynomials
from dre.models.kernel import Kernel
from dre.models.losses import LOSSES
from dre.models.portfolio import fit_family
from dre.models.solvers import QuadraticProblem
from dre.settings import Settings
from tests.helpers import encode


def gaussians(dimensions, sizes=(90, 130)):
    rng = np.random.default_rng(dimensions)
    return encode(rng.normal(0.4, 0.8, (sizes[0], dimensions)), rng.normal(size=(sizes[1], dimensions))).sample


def dense_held_out(sample, loss, strength, fold):
    """Newton's method on the full kernel matrix of the training rows."""
    points, trains = sample.rows.points("standard"), sample.folds != fold
    kernel = np.exp(-cdist(points, points[trains], "sqeuclidean") / (2 * np.median(pdist(points)) ** 2))
    values, vectors = np.linalg.eigh(kernel[trains])
    features = kernel @ (vectors[:, values > 1e-11] / np.sqrt(values[values > 1e-11]))
    own, labels = features[trains], sample.labels[trains]
    weights = np.where(labels > 0, 0.5 / np.sum(labels > 0), 0.5 / np.sum(labels < 0))

    def objective(w):
        scores = loss.neutral_score + own @ w
        slopes = loss.derivatives(labels, scores)[0]
        return weights @ loss.value(labels, scores) + strength / 2 * w @ w, own.T @ (weights * slopes) + strength * w

    def hessian(w):
        curvatures = loss.derivatives(labels, loss.neutral_score + own @ w)[1]
        return (own.T * weights * curvatures) @ own + strength * np.eye(len(w))

    best = minimize(objective, np.zeros(own.shape[1]), jac=True, hess=hessian, method="trust-exact", tol=1e-11)
    return features[~trains] @ best.x


@pytest.mark.parametrize("dimensions", [2, 5, 20])
@pytest.mark.parametrize("loss", LOSSES)
def test_all_rows_as_centres_match_the_dense_solution(loss, dimensions):
    sample = gaussians(dimensions)
    fitted = fit_family(Kernel("kernel", Settings(loss=loss)), sample)
    for index, model in enumerate(fitted.models):
        expected = dense_held_out(sample, LOSSES[loss], model.settings["lambda"], fold=0)
        error = fitted.held_out[sample.folds == 0, index] - expected
        assert model.converged
        assert np.linalg.norm(error) < 0.02 * np.linalg.norm(expected), model.name


@pytest.mark.parametrize("loss", ["sq", "lr"])
def test_the_memory_budget_changes_no_result(loss):
    sample, settings = gaussians(3, (900, 900)), Settings(loss=loss, centres=200)
    roomy, tight = (
        fit_family(Kernel("kernel", settings.model_copy(update={"memory_mb": budget})), sample) for budget in (500, 1)
    )
    np.testing.assert_allclose(tight.held_out, roomy.held_out, atol=0.03)


@pytest.fixture
def torch_device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setenv(devices.STAND_IN_VARIABLE, "cpu")
    elif not torch.cuda.is_available():
        pytest.skip("no GPU")
    devices.own_gpu.cache_clear()
    yield request.param
    devices.own_gpu.cache_clear()


@pytest.mark.parametrize("torch_device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("loss", LOSSES)
def test_pytorch_gives_what_numpy_gives(loss, torch_device):
    sample, family = gaussians(5), Kernel("kernel", Settings(loss=loss, device="cpu"))
    expected = fit_family(family, sample)
    found = fit_family(replace(family, settings=Settings(loss=loss, device="cuda")), sample)
    assert found.models[0].device == {"cpu": "cpu (torch)", "cuda": "cuda:0"}[torch_device]
    np.testing.assert_allclose(found.held_out[:, 2:], expected.held_out[:, 2:], atol=0.01)
    np.testing.assert_allclose(found.predict(sample.rows)[:, 2:], expected.predict(sample.rows)[:, 2:], atol=0.01)


def test_running_out_of_memory_shrinks_the_budget_with_one_warning(recwarn):
    def work(budget):
        if budget > 2**22:
            raise torch.OutOfMemoryError
        return budget

    assert devices.shrinking(work, 2**22) == 2**22
    assert not recwarn
    with pytest.warns(UserWarning, match="Memory ran out") as caught:
        assert devices.shrinking(work, 2**26) == 2**22
    assert len(caught) == 1


@pytest.mark.parametrize("torch_device", ["cpu"], indirect=True)
def test_working_gpus_are_named_as_the_user_listed_them_and_faults_are_told(torch_device, monkeypatch):
    def probe_ends_with(code, output):
        monkeypatch.setattr("subprocess.run", lambda command, **_: CompletedProcess(command, code, output, ""))

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    trials = [{"device": "cuda:0", "error": "RuntimeError"}, {"device": "cuda:1", "error": None}]
    probe_ends_with(0, f"A library's greeting\n{json.dumps(trials)}\n")
    with pytest.warns(UserWarning, match="cuda:0 is listed but cannot be used"):
        assert devices.usable_gpus() == ["5"]
    probe_ends_with(-11, "")
    with pytest.warns(UserWarning, match="No GPU is used.*-11"):
        assert devices.usable_gpus() == []


def test_a_basis_wider_than_the_table_is_solved_in_the_span_of_its_rows():
    sample = gaussians(12, (20, 25))
    small, whole = polynomials(sample.rows)[1], ColumnPairs("", "standard", sample.rows.points("standard").mean(axis=0))
    points = sample.rows.points("standard")
    fitted = [
        basis.features(points) @ QuadraticProblem.build(basis, LOSSES["sq"], sample, 2**20).solve(0.01, 1).coefficients
        for basis in (small, whole)
    ]
    assert (small.size, whole.size) == (45, 67)
    np.testing.assert_allclose(*fitted, atol=1e-9)


@pytest.mark.parametrize("dimensions", [2, 30])
def test_whitening_in_two_parts_gives_the_identity_penalty(dimensions, rng, monkeypatch):
    monkeypatch.setattr("dre.models.bases.LEADING_CENTRES", 60)
    basis = Gaussian("", "standard", rng.normal(size=(200, dimensions)), (2 * dimensions) ** 0.5)
    whitening = basis.whitening()
    assert (whitening.shape[1] == 200) == (dimensions == 30)
    np.testing.assert_allclose(whitening.T @ basis.penalty() @ whitening, np.eye(whitening.shape[1]), atol=1e-6)
