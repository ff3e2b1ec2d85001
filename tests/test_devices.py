"""Every stage of matrix products runs on a device, and gives there what it gives on the host."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch

import dre
from dre.checks.disclosure import search
from dre.checks.fidelity import two_sample
from dre.models import devices, kernel
from dre.models.arrays import to_numpy
from tests.helpers import assert_close, results
from tests.stand_in import make_strict


@pytest.fixture
def device(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setenv(devices.STAND_IN_VARIABLE, "cpu")
        make_strict(monkeypatch.setattr)
    elif not torch.cuda.is_available():
        pytest.skip("no GPU")
    devices.own_gpu.cache_clear()
    yield
    devices.own_gpu.cache_clear()


@pytest.mark.parametrize("device", ["stand-in"], indirect=True)
def test_the_stand_in_refuses_what_a_gpu_would(device):
    array = np.ones((2, 2))
    tensor = devices.placed(array, "cuda")
    for fault in (
        lambda: tensor @ array,
        lambda: array + tensor,
        lambda: np.asarray(tensor),
        lambda: pickle.dumps(tensor),
    ):
        with pytest.raises(TypeError):
            fault()
    np.testing.assert_array_equal(to_numpy(tensor @ tensor), 2 * array)


@pytest.mark.parametrize("device", ["stand-in", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_kernels_search_and_test_give_the_same_report_on_a_device(device, monkeypatch, real, flawed, fresh):
    on_device = Counter()
    for module in (kernel, search, two_sample):

        def counted(values, setting, module=module):
            on_device[module] += isinstance(result := devices.placed(values, setting), torch.Tensor)
            return result

        monkeypatch.setattr(module, "placed", counted)
    options = {"holdout": fresh[:600], "training_rows": 500, "models": "kernels", "sensitive": "income"}
    expected = dre.evaluate(real[:800], flawed[:800], device="cpu", **options)
    assert on_device.total() == 0
    found = dre.evaluate(real[:800], flawed[:800], device="cuda", **options)
    assert all(on_device[module] for module in (kernel, search, two_sample))
    assert_close(results(found), results(expected))
    np.testing.assert_allclose(found.weights, expected.weights, rtol=1e-3)
