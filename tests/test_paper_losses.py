"""Each adaptation method against an answer worked out by hand or by a slow, obvious route."""

from copy import deepcopy
from math import exp, log, sqrt, tanh

import pytest
import torch
from torch import nn

from benchmarks.paper.adaptation import distances
from benchmarks.paper.adaptation.methods import METHODS, Sides, Step
from benchmarks.paper.adaptation.networks import FEATURES, Network, text_features
from benchmarks.paper.adaptation.training import Adaptation, take_step, train


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tensor(values):
    return torch.as_tensor(values, dtype=torch.float32)


def step_of(source, target, labels=None, logits=None, progress=1.0):
    features = Sides(tensor(source), tensor(target))
    logits = Sides(*(torch.zeros(len(side), 2) for side in features)) if logits is None else Sides(*map(tensor, logits))
    return Step(None, features, features, logits, torch.tensor(labels or [0] * len(source)), progress)


def value(name, *args, **options):
    return METHODS[name](2)(step_of(*args, **options)).item()


def kernel(square, mean_square):
    return sum(exp(-square / (scale * mean_square)) for scale in (0.25, 0.5, 1, 2, 4))


def test_ddc():
    assert value("DDC", [[0, 0], [2, 0]], [[4, 3], [4, 5]]) == pytest.approx(3**2 + 4**2)


def test_deep_coral():
    # The covariances are [[2, 2], [2, 2]] and [[8, 0], [0, 0]].
    assert value("Deep CORAL", [[0, 0], [2, 2]], [[0, 7], [4, 7]]) == pytest.approx((36 + 4 + 4 + 4) / (4 * 2**2))


def test_cmd():
    # Over the span of 4, the source is Bernoulli(1/4) and the target is constant at 1/2.
    central = [0.25 * 0.75**order + 0.75 * (-0.25) ** order for order in range(2, 6)]
    assert value("CMD", [[0], [0], [0], [4]], [[2], [2]]) == pytest.approx(0.25 + sum(central))


def test_homm():
    source, target = torch.randn(5, 4), torch.randn(7, 4)
    first, second = (torch.einsum("ni,nj,nk->ijk", rows, rows, rows) / len(rows) for rows in (source, target))
    assert value("HoMM", source, target) == pytest.approx((first - second).square().mean().item(), rel=1e-4)


def test_mmda():
    mean = 2 * 4 / 12 + 8 * 1 / 12  # of the twelve ordered pairs among 0, 2, 1, 1
    mmd = (kernel(0, mean) + kernel(4, mean)) / 2 + kernel(0, mean) - 2 * kernel(1, mean)
    assert value("MMDA", [[0], [2]], [[1], [1]]) == pytest.approx(mmd + 2**2 / 4 + log(2), rel=1e-5)


def test_dsan_sees_swapped_classes_where_the_domains_agree():
    points, first, second = [[0], [3]], [99, 0], [0, 99]
    agreeing, swapped = (
        value("DSAN", points, points, [0, 1], [[first, second], predicted])
        for predicted in ([first, second], [second, first])
    )
    assert agreeing == pytest.approx(0, abs=1e-5)
    assert swapped == pytest.approx(tanh(5) * 2 * (kernel(0, 6) - kernel(9, 6)), rel=1e-5)


def linear(weights):
    layer = nn.Linear(len(weights), 1, bias=False)
    layer.weight.data = tensor([weights])
    return layer


@pytest.mark.parametrize("name", ["DANN", "CoDATS"])
def test_the_adversary_descends_and_the_features_ascend(name):
    method, step = METHODS[name](2), step_of([[-log(3)]], [[log(3)]], progress=0.1)
    method.adversary = linear([1])  # gives each row's own domain 3/4
    step.features.source.requires_grad_()
    loss = method(step)
    loss.backward()
    assert loss.item() == pytest.approx(-log(3 / 4))
    assert method.adversary.weight.grad.item() == pytest.approx(-log(3) / 4)
    assert step.features.source.grad.item() == pytest.approx(-(2 / (1 + exp(-1)) - 1) / 8)


def test_cdan():
    method = METHODS["CDAN"](2)
    method.adversary = linear([1, 0, 0, 2])
    step = step_of([[4, 8]], [[2, 2]], logits=[[[log(3), 0]], [[0, 0]]])  # shown: 3, 6, 1, 2 and 1, 1, 1, 1
    assert method(step).item() == pytest.approx((log(1 + exp(7)) + log(1 + exp(-3))) / 2)


def test_advskm_kernel_ascends_and_the_features_descend():
    method, step = METHODS["AdvSKM"](2), step_of([[3]], [[1]])
    method.branches = nn.ModuleList([linear([2]), linear([1])])
    step.features.source.requires_grad_()
    loss = method(step)
    loss.backward()
    assert loss.item() == pytest.approx((4**2 + 2**2) / 2)
    assert step.features.source.grad.item() == pytest.approx(4 * 2 + 2 * 1)
    assert method.branches[0].weight.grad.item() == pytest.approx(-4 * 2)


def test_virtual_adversarial_loss_finds_the_worst_direction():
    def logits(inputs):
        return inputs @ tensor([[3, 0], [4, 0], [0, 0]])

    # A move of length 0.1 * 2 along (3, 4, 0) shifts the logit from 0 to 1 or -1.
    found = distances.virtual_adversarial_loss(logits, tensor([[0, 0, 2]]), 0.1).item()
    assert found == pytest.approx(log(0.5) - log(sqrt(exp(1)) / (1 + exp(1))), rel=1e-4)


def test_dirt_t():
    """A network that gives 3/4 and 1/4 for any input is perfectly smooth."""
    network, method = Network(nn.Identity(), 2), METHODS["DIRT-T"](2)
    network.head.weight.data, network.head.bias.data = torch.zeros(2, FEATURES), tensor([log(3), 0])
    method.adversary = linear([0] * FEATURES)

    def at(progress):
        step = take_step(network, Sides(*torch.randn(2, 3, FEATURES)), torch.ones(3, dtype=int), progress)
        return [method.anchor(step).item(), method(step).item()]

    entropy = -(0.75 * log(0.75) + 0.25 * log(0.25))
    assert at(0.5) == pytest.approx([log(4), entropy + log(2)])
    assert at(0.8) == pytest.approx([0, entropy], abs=1e-6)
    network.head.bias.data = torch.zeros(2)
    assert at(0.81) == pytest.approx([log(2) - entropy, log(2)], abs=1e-6)  # the teacher stayed
    assert at(0.9) == pytest.approx([0, log(2)], abs=1e-6)  # a new teacher


def test_probing_is_repeatable_and_leaves_no_trace():
    network, inputs = Network(text_features(4), 2), torch.randn(8, 4)
    before = deepcopy(network.state_dict())
    with network.probing():
        assert network(inputs).equal(network(inputs))
    assert all(values.equal(before[name]) for name, values in network.state_dict().items())
    assert not network(inputs).equal(network(inputs))


@pytest.mark.parametrize("name", METHODS)
def test_each_multiplier_reaches_the_features(name):
    def trained(multiplier):
        torch.manual_seed(0)
        network, (source, target) = Network(text_features(4), 2), torch.randn(2, 16, 4)
        train(network, source, (source[:, 0] > 0).long(), 3, 8, Adaptation(METHODS[name](2), multiplier, target + 1))
        return next(network.parameters())

    adapted = trained(1.0)
    assert adapted.isfinite().all()
    assert not adapted.equal(trained(0.0))
