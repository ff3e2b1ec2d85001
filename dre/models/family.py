"""What a model family provides. The pipeline makes one task of each call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from dre.models.arrays import Floats, Ints
from dre.models.losses import Loss
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.settings import Settings

LAMBDAS = tuple(float(f"1e{power}") for power in range(-6, 5))


@dataclass(frozen=True)
class ModelInfo:
    family: str
    name: str
    settings: dict[str, float | int | str]
    converged: bool = True
    iterations: int = 0
    residual: float | None = None  # This is the solver's last residual, relative to its first.
    device: str = "cpu"


class Predict(Protocol):
    def __call__(self, rows: Rows, used: Ints | None = None, fold: int | None = None) -> Floats:
        """Scores (rows, used models) from the models that left one fold out, or their mean over the folds."""


@dataclass(frozen=True)
class Candidates:
    """A family's k models, as offsets from the neutral score of their loss."""

    models: tuple[ModelInfo, ...]
    loss: Loss
    # Each row is scored by the models that did not train on it. The shape is (rows, models).
    held_out: Floats = field(repr=False)
    predict: Predict = field(repr=False)


@dataclass(frozen=True)
class Family[Shared, Variant, Fit](ABC):
    name: str
    settings: Settings

    runs_on_gpu: ClassVar[bool] = False

    @abstractmethod
    def variants(self) -> dict[str, Variant]:
        """The hyperparameter settings that train apart, by a name for their task."""

    @abstractmethod
    def prepare(self, sample: Sample) -> Shared:
        """The work that all variants share."""

    @abstractmethod
    def train(self, shared: Shared, variant: Variant) -> Fit:
        """One variant, for every fold."""

    @abstractmethod
    def score(self, sample: Sample, fits: Sequence[Fit]) -> Candidates:
        """Every row under every variant."""


def held_out_scores(predict: Predict, sample: Sample, n_models: int) -> Floats:
    scores = np.empty((len(sample), n_models), np.float32)
    for fold in range(sample.n_folds):
        scores[sample.folds == fold] = predict(sample.rows[sample.folds == fold], fold=fold)
    return scores


def lambda_variants() -> dict[str, float]:
    return {f"λ={strength:g}": strength for strength in LAMBDAS}
