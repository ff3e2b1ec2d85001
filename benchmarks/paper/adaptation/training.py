"""The one training loop, for the source alone or with an adaptation method."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.paper.adaptation.methods import Method, Sides, Step
from benchmarks.paper.adaptation.networks import Network
from dre.models.arrays import Floats

LEARNING_RATE = 1e-3
WEIGHT_DECAY = 1e-4
SCORING_ROWS = 512


@dataclass(frozen=True)
class Adaptation:
    method: Method
    multiplier: float
    target: Tensor  # inputs only


def train(
    network: Network, inputs: Tensor, labels: Tensor, epochs: int, batch_rows: int, adaptation: Adaptation | None = None
) -> None:
    """Adam, on the device of `inputs`."""
    learners = nn.ModuleList([network, adaptation.method] if adaptation else [network]).to(inputs.device).train()
    optimiser = torch.optim.Adam(learners.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    steps = epochs * max(len(inputs) // batch_rows, 1)
    source_batches = _batches(len(inputs), batch_rows)
    target_batches = _batches(len(adaptation.target), batch_rows) if adaptation else source_batches
    for index in range(steps):
        rows = next(source_batches)
        if adaptation:
            batch = Sides(inputs[rows], adaptation.target[next(target_batches)])
            step = take_step(network, batch, labels[rows], index / steps)
            loss = adaptation.method.anchor(step) + adaptation.multiplier * adaptation.method(step)
        else:
            loss = functional.cross_entropy(network(inputs[rows]), labels[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    network.eval()


def take_step(network: Network, inputs: Sides, labels: Tensor, progress: float) -> Step:
    """Both domains pass as one batch, so that they are normalised in training as they will be in scoring."""
    features = network.features(torch.cat(inputs))
    by_side = [Sides(*values.tensor_split([len(labels)])) for values in (features, network.head(features))]
    return Step(network, inputs, by_side[0], by_side[1], labels, progress)


@torch.no_grad()
def outputs(module: nn.Module, inputs: Tensor) -> Floats:
    return torch.cat([module(block) for block in inputs.split(SCORING_ROWS)]).cpu().numpy()


def _batches(n_rows: int, batch_rows: int) -> Iterator[Tensor]:
    """Endless. Short batches are dropped, since one row cannot be normalised."""
    while True:
        yield from torch.randperm(n_rows).split(batch_rows)[: max(n_rows // batch_rows, 1)]
