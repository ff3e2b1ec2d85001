"""The eleven adaptation methods. Training minimises `method.anchor(step) + multiplier * method(step)`."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.paper.adaptation import distances
from benchmarks.paper.adaptation.networks import FEATURES, Network, dense_layers

ADVERSARY_WIDTH = 64


class Sides(NamedTuple):
    source: Tensor
    target: Tensor


@dataclass(frozen=True)
class Step:
    """One batch from each domain. Only the source has labels."""

    network: Network
    inputs: Sides
    features: Sides
    logits: Sides
    labels: Tensor
    progress: float  # of the training, from 0 to 1

    @property
    def ramp(self) -> float:
        """Ganin et al.'s schedule, 2 / (1 + e^(-10 progress)) - 1, which mutes an untrained adversary."""
        return math.tanh(5 * self.progress)


class Method(nn.Module):
    def __init__(self, n_classes: int) -> None:
        super().__init__()

    def anchor(self, step: Step) -> Tensor:
        return functional.cross_entropy(step.logits.source, step.labels)


class Ddc(Method):
    """Tzeng et al. 2014: match the means."""

    def forward(self, step: Step) -> Tensor:
        return distances.mean_discrepancy(*step.features)


class DeepCoral(Method):
    """Sun and Saenko 2016: match the covariances."""

    def forward(self, step: Step) -> Tensor:
        return distances.covariance_discrepancy(*step.features)


class Cmd(Method):
    """Zellinger et al. 2017: match five central moments of each feature."""

    def forward(self, step: Step) -> Tensor:
        return distances.central_moment_discrepancy(*step.features)


class Homm(Method):
    """Chen et al. 2020: match the third-order moment tensors."""

    def forward(self, step: Step) -> Tensor:
        return distances.third_moment_discrepancy(*step.features)


class Mmda(Method):
    """Rahman et al. 2020: MMD, CORAL and the entropy of the target's predictions."""

    def forward(self, step: Step) -> Tensor:
        alignment = distances.gaussian_discrepancy(*step.features) + distances.covariance_discrepancy(*step.features)
        return alignment + distances.entropy(step.logits.target)


class Dsan(Method):
    """Zhu et al. 2021: MMD within each class, with predictions in place of the target's labels."""

    def forward(self, step: Step) -> Tensor:
        predicted = step.logits.target.detach().softmax(1)
        known = functional.one_hot(step.labels, predicted.shape[1]).to(predicted.dtype)
        return step.ramp * distances.local_discrepancy(step.features.source, step.features.target, known, predicted)


class Dann(Method):
    """Ganin et al. 2016: an adversary learns to tell the domains apart, and its reversed gradient undoes that."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.adversary = self.make_adversary(n_classes)

    def make_adversary(self, n_classes: int) -> nn.Module:
        return _small_adversary(FEATURES)

    def shown(self, step: Step) -> Tensor:
        """What the adversary sees, the source's rows first."""
        return torch.cat(step.features)

    def forward(self, step: Step) -> Tensor:
        scores = self.adversary(distances.reverse_gradient(self.shown(step), step.ramp))[:, 0]
        is_target = torch.arange(len(scores), device=scores.device) >= len(step.labels)
        return functional.binary_cross_entropy_with_logits(scores, is_target.to(scores.dtype))


class Codats(Dann):
    """Wilson et al. 2020: with one source, DANN with a wider, normalised adversary."""

    def make_adversary(self, n_classes: int) -> nn.Module:
        return nn.Sequential(dense_layers([FEATURES, 500, 500], dropout=0.3), nn.Linear(500, 1))


class Cdan(Dann):
    """Long et al. 2018: the adversary sees the outer product of predictions and features."""

    def make_adversary(self, n_classes: int) -> nn.Module:
        return _small_adversary(FEATURES * n_classes)

    def shown(self, step: Step) -> Tensor:
        predicted = torch.cat(step.logits).detach().softmax(1)
        return (predicted[:, :, None] * super().shown(step)[:, None, :]).flatten(1)


class DirtT(Dann):
    """Shu et al. 2018. First VADA: DANN, the target's entropy, and smoothness on both domains.

    Then the source is dropped, and a copy of the network from a few steps before takes the place of its labels.
    """

    REFINE_FROM = 0.8  # of the training
    TEACHERS = 4
    RADIUS = 0.06  # of a row's length

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.teachers: dict[int, Network] = {}

    def anchor(self, step: Step) -> Tensor:
        if step.progress < self.REFINE_FROM:
            return super().anchor(step)
        term = int(self.TEACHERS * (step.progress - self.REFINE_FROM) / (1 - self.REFINE_FROM))
        if term not in self.teachers:
            self.teachers = {term: deepcopy(step.network).requires_grad_(False)}
        with self.teachers[term].probing():  # on the student's whole batch, so that both normalise alike
            taught = self.teachers[term](torch.cat(step.inputs))[len(step.labels) :]
        return distances.divergence(taught, step.logits.target)

    def forward(self, step: Step) -> Tensor:
        def roughness(inputs: Tensor) -> Tensor:
            with step.network.probing():
                return distances.virtual_adversarial_loss(step.network, inputs, self.RADIUS)

        on_target = distances.entropy(step.logits.target) + roughness(step.inputs.target)
        if step.progress >= self.REFINE_FROM:
            return on_target
        return on_target + super().forward(step) + roughness(step.inputs.source)


class AdvSkm(Method):
    """Liu and Xue 2021: the MMD of a learned kernel, half cosine and half ReLU layers, that tries to maximise it."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.branches = nn.ModuleList(_kernel_branch(activation) for activation in (_Cosine(), nn.ReLU()))

    def forward(self, step: Step) -> Tensor:
        # Reversed twice for the features, which descend, and once for the kernel, which ascends.
        features = distances.reverse_gradient(torch.cat(step.features))
        mapped = distances.reverse_gradient(torch.cat([branch(features) for branch in self.branches], dim=1))
        return distances.mean_discrepancy(*mapped.tensor_split([len(step.labels)])) / mapped.shape[1]


class _Cosine(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values.cos()


def _kernel_branch(activation: nn.Module) -> nn.Module:
    """Normalised without a learned scale, which the kernel would grow without limit."""
    return nn.Sequential(
        *(
            nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs, affine=False), activation)
            for inputs, outputs in [(FEATURES, ADVERSARY_WIDTH), (ADVERSARY_WIDTH, ADVERSARY_WIDTH // 2)]
        )
    )


def _small_adversary(inputs: int) -> nn.Module:
    width = ADVERSARY_WIDTH
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))


METHODS: dict[str, type[Method]] = {
    "MMDA": Mmda,
    "CoDATS": Codats,
    "DANN": Dann,
    "CDAN": Cdan,
    "DSAN": Dsan,
    "DIRT-T": DirtT,
    "AdvSKM": AdvSkm,
    "HoMM": Homm,
    "DDC": Ddc,
    "Deep CORAL": DeepCoral,
    "CMD": Cmd,
}
