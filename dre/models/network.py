"""The paper's neural model, DeepLR: a logistic network for each lambda of weight decay. Needs PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

from dre.errors import InputError
from dre.models.arrays import Array, Floats, Ints, block_slices, generator, like, namespace
from dre.models.devices import device_name, placed
from dre.models.family import Candidates, Family, ModelInfo, held_out_scores, lambda_variants
from dre.models.losses import LOGISTIC
from dre.models.rows import Rows
from dre.models.samples import Sample

HIDDEN = (64, 64)
EPOCHS = 125
BATCH_ROWS = 512
MAX_STEPS = 1_500  # Large tables need fewer epochs, so the steps are capped.
LEARNING_RATE = 3e-3

# A layer has weights of shape (folds, inputs, outputs), and biases of shape (folds, 1, outputs).
Layers = list[tuple[Array, Array]]


@dataclass(frozen=True, repr=False)
class NetworkInput:
    rows: Rows
    labels: Floats
    weights: Floats  # The shape is (n, folds).


@dataclass(frozen=True, repr=False)
class NetworkFit:
    strength: float
    layers: Layers
    steps: int
    device: str


class Network(Family[NetworkInput, float, NetworkFit]):
    runs_on_gpu = True

    def variants(self) -> dict[str, float]:
        if find_spec("torch") is None:
            raise InputError("The network family needs PyTorch. Install dre's torch extra, or drop that family.")
        return lambda_variants()

    def prepare(self, sample: Sample) -> NetworkInput:
        return NetworkInput(sample.rows, sample.labels[:, None], sample.training_weights())

    def train(self, shared: NetworkInput, variant: float) -> NetworkFit:
        """Adam on risk + lambda/2 |weights|^2, with the folds' networks as one batch."""
        import torch

        rng = generator(self.settings.seed, "network")
        n_rows, n_folds = shared.weights.shape

        def parameter(values: Floats) -> torch.Tensor:
            return torch.asarray(placed(values.astype(np.float32), self.settings.device)).requires_grad_()

        layers = [
            (
                parameter(rng.normal(0, inputs**-0.5, (n_folds, inputs, outputs))),
                parameter(np.zeros((n_folds, 1, outputs))),
            )
            for inputs, outputs in pairwise((shared.rows.width, *HIDDEN, 1))
        ]
        groups: list[dict[str, Array]] = [
            {"params": [w for w, _ in layers], "weight_decay": variant},
            {"params": [b for _, b in layers]},
        ]
        optimiser = torch.optim.Adam(groups, LEARNING_RATE, fused=True)
        batch_rows = min(BATCH_ROWS, n_rows)
        steps = min(MAX_STEPS, EPOCHS * n_rows // batch_rows)
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = optimiser.param_groups[1]["lr"] = LEARNING_RATE * (1 - step / steps)
            batch = rng.choice(n_rows, batch_rows, replace=False)
            scores = _forward(layers, shared.rows[batch].points("standard"))
            slopes, _ = LOGISTIC.derivatives(like(shared.labels[batch], scores), scores.detach())
            optimiser.zero_grad()
            scores.backward(slopes * like(shared.weights[batch] * n_rows / batch_rows, scores))
            optimiser.step()
        # Weights that decay drives towards zero would otherwise become slow denormal numbers.
        trained = [
            (torch.nn.functional.hardshrink(w.detach(), 1e-9).cpu().numpy(), b.detach().cpu().numpy())
            for w, b in layers
        ]
        return NetworkFit(variant, trained, steps, device_name(layers[0][0]))

    def score(self, sample: Sample, fits: Sequence[NetworkFit]) -> Candidates:
        predict = partial(_predict, [fit.layers for fit in fits])
        held_out = held_out_scores(predict, sample, len(fits))
        infos = tuple(
            ModelInfo(
                self.name,
                f"network λ={fit.strength:g}",
                {"lambda": fit.strength, "hidden": "-".join(map(str, HIDDEN))},
                converged=bool(np.isfinite(scores).all()),
                iterations=fit.steps,
                device=fit.device,
            )
            for fit, scores in zip(fits, held_out.T, strict=True)
        )
        return Candidates(infos, LOGISTIC, np.nan_to_num(held_out), predict)


def _forward(layers: Layers, points: Floats) -> Array:
    """Log-ratios (rows, folds)."""
    values = like(points, layers[0][0])
    for weights, biases in layers[:-1]:
        values = values @ weights + biases
        values = namespace(values).maximum(values, like(0.0, values))
    return (values @ layers[-1][0] + layers[-1][1])[:, :, 0].T


def _predict(networks: list[Layers], rows: Rows, used: Ints | None = None, fold: int | None = None) -> Floats:
    folds = slice(None) if fold is None else slice(fold, fold + 1)
    networks = networks if used is None else [networks[index] for index in used]
    networks = [[(weights[folds], biases[folds]) for weights, biases in layers] for layers in networks]
    scores = np.empty((len(rows), len(networks)), np.float32)
    for block in block_slices(len(rows), 8 * (rows.width + sum(HIDDEN) * len(networks[0][0][0]))):
        points = rows[block].points("standard")
        scores[block] = np.column_stack([_forward(layers, points).mean(axis=1) for layers in networks])
    return scores
