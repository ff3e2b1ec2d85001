"""Kernel models over the grid of lambda: the paper's one bandwidth, or several on two scales."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dre.models.arrays import Array, Floats, Ints, block_bytes, block_slices, generator, to_numpy
from dre.models.bases import (
    Bandwidths,
    Basis,
    Gaussian,
    median_distance,
    polynomials,
    several_bandwidths,
    working_precision,
)
from dre.models.devices import device_name, if_present, placed, shrinking
from dre.models.family import Candidates, Family, ModelInfo, held_out_scores, lambda_variants
from dre.models.losses import LOSSES, Loss
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.models.solvers import QuadraticProblem, SmoothProblem, Solution

BANDWIDTHS: Bandwidths = {"standard": (1, 0.5, 0.25), "ranks": (1, 0.4)}
CENTRE_BUDGET = 10_000_000  # On large samples, rows times centres stays near this for each bandwidth.

Problems = list[tuple[Basis, QuadraticProblem | SmoothProblem]]


@dataclass(frozen=True)
class KernelFit:
    strength: float
    solutions: list[tuple[Basis, Solution]]


class Kernel(Family[Problems, float, KernelFit]):
    """One Gaussian kernel whose bandwidth is the median distance."""

    runs_on_gpu = True

    @property
    def loss(self) -> Loss:
        return LOSSES[self.settings.loss]

    def variants(self) -> dict[str, float]:
        return lambda_variants()

    def bases(self, shuffled: Rows, n_rows: int) -> list[Basis]:
        # In 50 dimensions fewer centres cost accuracy; a direct solve grows with their cube.
        automatic = min(max(n_rows // 12, 400), 1_000) if self.loss.is_quadratic else 2_000
        points = shuffled[: self.settings.centres or automatic].points("standard")
        bandwidth = median_distance(shuffled[:1_000].points("standard"))
        return [Gaussian("gaussian", "standard", points, bandwidth)]

    def prepare(self, sample: Sample) -> Problems:
        order = generator(self.settings.seed, "centres").permutation(len(sample))
        bases = self.bases(sample.rows[order[:10_000]], len(sample))
        bases = [replace(basis, anchor=placed(basis.anchor, self.settings.device)) for basis in bases]
        problem: Any = QuadraticProblem if self.loss.is_quadratic else SmoothProblem
        budget = self.settings.memory_mb * 2**20 // len(bases)
        return [(basis, shrinking(partial(problem.build, basis, self.loss, sample), budget)) for basis in bases]

    def train(self, shared: Problems, variant: float) -> KernelFit:
        limit = self.settings.max_iterations
        return KernelFit(variant, [(basis, problem.solve(variant, limit)) for basis, problem in shared])

    def score(self, sample: Sample, fits: Sequence[KernelFit]) -> Candidates:
        models, infos = [], []
        for results in zip(*(fit.solutions for fit in fits), strict=True):
            basis, paths = results[0][0], [solution.coefficients for _, solution in results]
            models.append((replace(basis, anchor=to_numpy(basis.anchor)), np.stack(list(map(to_numpy, paths)), axis=1)))
            infos += [
                self._describe(basis, fit.strength, solution) for fit, (_, solution) in zip(fits, results, strict=True)
            ]
        predict = KernelModels(
            models, if_present(self.settings.device), self.settings.memory_mb * 2**20, working_precision(sample.rows)
        )
        return Candidates(tuple(infos), self.loss, held_out_scores(predict, sample, len(infos)), predict)

    def _describe(self, basis: Basis, strength: float, solution: Solution) -> ModelInfo:
        return ModelInfo(
            self.name,
            f"{basis.name} λ={strength:g}",
            {
                "lambda": strength,
                "loss": self.settings.loss,
                "scale": basis.view,
                **basis.settings,
            },
            solution.converged,
            solution.iterations,
            solution.residual,
            device_name(solution.coefficients),
        )


class Kernels(Kernel):
    """Gaussian kernels at several bandwidths, on standard scores and on ranks, and two quadratic ones."""

    def bases(self, shuffled: Rows, n_rows: int) -> list[Basis]:
        # Kernels lead on small and smooth tables. On large ones trees do, and more centres only cost time.
        automatic = min(max(n_rows // 8, 200), max(CENTRE_BUDGET // n_rows, 128), 500)
        return several_bandwidths(shuffled, self.settings.centres or automatic, BANDWIDTHS) + polynomials(shuffled)


@dataclass(frozen=True, repr=False)
class KernelModels:
    """Kept in NumPy, so that they can travel to a worker with no GPU."""

    models: list[tuple[Basis, Floats]]  # The coefficients have the shape (size, lambdas, folds).
    device: str
    budget: int
    precision: DTypeLike

    def __call__(self, rows: Rows, used: Ints | None = None, fold: int | None = None) -> Floats:
        n_lambdas, device = self.models[0][1].shape[1], self.device
        owners, lambdas = np.divmod(np.arange(len(self.models) * n_lambdas) if used is None else used, n_lambdas)
        work = []
        for index in np.unique(owners):
            basis, paths = self.models[index]
            chosen = (paths.mean(axis=2) if fold is None else paths[:, :, fold])[:, lambdas[owners == index]]
            work.append(
                (replace(basis, anchor=placed(basis.anchor, device)), placed(chosen.astype(self.precision), device))
            )
        return shrinking(partial(_scores, work, rows, self.precision), self.budget)


def _scores(work: list[tuple[Basis, Array]], rows: Rows, precision: DTypeLike, budget: int) -> Floats:
    scores = np.empty((len(rows), sum(chosen.shape[1] for _, chosen in work)), np.float32)
    row_bytes = 8 * (max(basis.size for basis, _ in work) + rows.width)
    for block in block_slices(len(rows), row_bytes, block_bytes(work[0][1], budget)):
        points = {view: rows[block].points(view, precision) for view in {basis.view for basis, _ in work}}
        scores[block] = np.hstack([to_numpy(basis.features(points[basis.view]) @ chosen) for basis, chosen in work])
    return scores
