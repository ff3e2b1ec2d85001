"""The registry of model families, and their aggregate."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from dre.errors import ConvergenceWarning, InputError
from dre.models.aggregation import Combiner, held_out_risks
from dre.models.arrays import Floats, block_slices
from dre.models.family import Candidates, Family, ModelInfo, Predict
from dre.models.losses import LOGISTIC, LOSSES, Loss
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.settings import FamilyName, Settings

AnyFamily = Family[Any, Any, Any]

FAMILIES: dict[FamilyName, str] = {
    "kernel": "kernel.Kernel",
    "kernels": "kernel.Kernels",
    "trees": "trees.Trees",
    "tables": "crosstables.CrossTables",
    "network": "network.Network",
}


def families(settings: Settings) -> list[AnyFamily]:
    """A family's libraries are imported only when it is chosen."""
    places = {name: FAMILIES[name].split(".") for name in settings.models}
    return [
        getattr(import_module(f"dre.models.{module}"), cls)(name, settings) for name, (module, cls) in places.items()
    ]


def fit_family(family: AnyFamily, sample: Sample) -> Candidates:
    shared = family.prepare(sample)
    return family.score(sample, [family.train(shared, variant) for variant in family.variants().values()])


@dataclass(frozen=True)
class Member:
    """A model's part in the aggregate."""

    info: ModelInfo
    weight: float
    held_out_risk: float  # This is measured with the aggregate's loss.
    clipped_share: float  # This share of its scores lay outside the range of its link.


@dataclass(frozen=True, repr=False)
class Aggregate:
    loss: Loss
    members: tuple[Member, ...]
    held_out_log_ratios: Floats  # Each sampled row's comes from models and weights that were fitted on other rows.
    clipped_share: float
    # Each family has weights of shape (1 + folds, models): those fitted on all rows, then without each fold.
    parts: list[tuple[Predict, Loss, Floats]]

    def log_ratio(self, rows: Rows, fold: int | None = None) -> Floats:
        """From the models and weights that left one fold out, or from the mean of the folds' models."""
        offsets = np.zeros(len(rows))
        for block in block_slices(len(rows), 4 * len(self.members)):
            for predict, loss, all_weights in self.parts:
                weights = all_weights[0 if fold is None else 1 + fold]
                if len(used := np.flatnonzero(weights)):
                    offsets[block] += _on_scale(self.loss, loss, predict(rows[block], used, fold)) @ weights[used]
        return self.loss.log_ratio(offsets)


def aggregate(sample: Sample, candidates: Sequence[Candidates], settings: Settings) -> Aggregate:
    """The paper's model is aggregated under its own loss, and any other portfolio on the log-ratio scale."""
    loss = LOSSES[settings.loss].for_held_out_rows() if settings.models == ("kernel",) else LOGISTIC
    infos = [info for family in candidates for info in family.models]
    usable = _converged(infos)

    fitted = np.hstack([_on_scale(loss, family.loss, family.held_out) for family in candidates])
    labels, all_rows = sample.labels, sample.balanced_weights()
    combiner = Combiner(loss, fitted if usable.all() else fitted[:, usable], labels, settings)
    weights = np.zeros((1 + sample.n_folds, len(infos)))
    risks = held_out_risks(loss, fitted, labels, all_rows)
    weights[0, usable] = combiner.fit(all_rows, start=np.eye(usable.sum())[risks[usable].argmin()])
    for fold, others in enumerate(sample.training_weights().T.copy()):
        weights[1 + fold, usable] = combiner.fit(others, start=weights[0, usable])
    held_out = np.concatenate(
        [
            np.einsum("ij,ij->i", fitted[block], weights[1 + sample.folds[block]])
            for block in block_slices(len(sample), 8 * len(infos))
        ]
    )
    clipped = np.concatenate([family.loss.is_clipped(family.held_out).mean(axis=0) for family in candidates])
    members = zip(infos, weights[0].tolist(), risks.tolist(), clipped.tolist(), strict=True)
    by_family = np.hsplit(weights, np.cumsum([len(family.models) for family in candidates])[:-1])
    return Aggregate(
        loss,
        tuple(Member(*member) for member in members),
        loss.log_ratio(held_out),
        float(loss.is_clipped(held_out).mean()),
        [(family.predict, family.loss, own) for family, own in zip(candidates, by_family, strict=True)],
    )


def combined_scores(sample: Sample, scores: Floats, seed: int) -> Floats:
    """The held-out aggregate of some columns of held-out log-ratios."""
    # A column may be off by a constant, as a sum over rows is, which the last two candidates can take up.
    scores = np.column_stack([scores, np.ones(len(sample)), -np.ones(len(sample))])
    infos = tuple(ModelInfo("scores", str(number), {}) for number in range(scores.shape[1]))
    no_new_rows: Any = None
    candidates = Candidates(infos, LOGISTIC, scores.astype(np.float32), no_new_rows)
    return aggregate(sample, [candidates], Settings(seed=seed)).held_out_log_ratios


def _on_scale(target: Loss, source: Loss, offsets: Floats) -> Floats:
    """Another loss's scores enter as the first-order term of their log-ratio, which needs no clipping."""
    return offsets if isinstance(target, type(source)) else source.log_ratio_slope * offsets


def _converged(infos: Sequence[ModelInfo]) -> np.ndarray:
    usable = np.array([info.converged for info in infos])
    if not usable.any():
        raise InputError("No model converged. Raise the setting max_iterations, or choose the sq loss.")
    if not usable.all():
        names = ", ".join(info.name for info in infos if not info.converged)
        warnings.warn(f"Left out because they did not converge: {names}.", ConvergenceWarning, stacklevel=2)
    return usable
