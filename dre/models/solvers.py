"""Minimising risk + lambda/2 |f|^2 on a Nystrom basis, for all folds at once, through the array API."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs

from dre.models.arrays import Array, Floats, block_bytes, block_slices, like, namespace
from dre.models.bases import Basis, working_precision
from dre.models.losses import Loss
from dre.models.rows import Rows
from dre.models.samples import Sample

# A direct solve has converged if its squared residual is below this share of the squared right-hand side.
RESIDUAL_TOLERANCE = 1e-6
SILENT_GRADIENT = 1e-10  # Where the sides agree, the squared right-hand side is rounding error below this.
# Conjugate gradients stop once the preconditioned squared gradient is below this share of its first value.
GRADIENT_TOLERANCE = 1e-6
LINE_SEARCH_STEPS = 20
# While no entry of the whitening matrix reaches this size, float32 rounding stays far below the least lambda.
MILD_WHITENING = 30


@dataclass(frozen=True, repr=False)
class Solution:
    coefficients: Array  # The shape is (basis size, folds).
    converged: bool
    iterations: int
    residual: float


@dataclass(frozen=True, repr=False)
class QuadraticProblem:
    """Solves the SQ and KuLSIF losses directly. They need only sums over rows, so one pass serves every fit."""

    hessians: Array  # The shape is (folds, size, size).
    gradients: Array  # These are taken at the neutral score, in the shape (folds, size, 1).
    penalty: Array

    @classmethod
    def build(cls, basis: Basis, loss: Loss, sample: Sample, budget: int) -> QuadraticProblem:
        penalty = basis.penalty()
        xp = namespace(penalty)
        hessians, gradients = 0, 0
        for label, side in zip((1.0, -1.0), sample.sides, strict=True):
            slope, curvature = map(float, loss.derivatives(np.float64(label), np.asarray(loss.neutral_score)))
            groups = [side[sample.folds[side] == fold] for fold in range(sample.n_folds)]
            sums = [_moments(basis, sample, rows, penalty, budget, curvature > 0) for rows in groups]
            mass, first, second = (_sum_of_the_others(xp.stack(parts)) for parts in zip(*sums, strict=True))
            share = 0.5 / xp.clip(mass, 1e-12, None)
            hessians = hessians + curvature * share * second
            gradients = gradients + slope * share * first
        return cls(hessians, gradients, penalty)

    def solve(self, strength: float, max_iterations: int) -> Solution:
        xp = namespace(self.penalty)
        systems = self.hessians + strength * self.penalty
        coefficients = _solve_definite(systems, -self.gradients)
        misfit = xp.sum((systems @ coefficients + self.gradients) ** 2)
        residual = float(misfit) / max(float(xp.sum(self.gradients**2)), SILENT_GRADIENT)
        return Solution(coefficients[:, :, 0].T, residual < RESIDUAL_TOLERANCE, 1, residual)


def _solve_definite(systems: Array, targets: Array) -> Array:
    """Cholesky's factor takes half the time. The array API cannot use one, and rounding can leave a system without."""
    if isinstance(systems, np.ndarray):
        with suppress(np.linalg.LinAlgError):
            roots = (np.linalg.cholesky(system.T).T for system in systems)  # LAPACK reads by columns.
            return np.stack([dpotrs(root, target)[0] for root, target in zip(roots, targets, strict=True)])
    return namespace(systems).linalg.solve(systems, targets)


def _moments(
    basis: Basis, sample: Sample, rows: np.ndarray, model: Array, budget: int, needs_second: bool
) -> tuple[Array, Array, Array]:
    """The weighted sums of 1, of the features and of their outer products, with the type and device of `model`."""
    xp = namespace(model)
    weights, precision = sample.survey_weights[rows], working_precision(sample.rows)
    first, second = xp.zeros_like(model[:, :1]), xp.zeros_like(model)
    for block in block_slices(len(rows), 8 * (basis.size + sample.rows.width), block_bytes(model, budget)):
        features = like(basis.features(sample.rows[rows[block]].points(basis.view, precision)), model)
        root = like(np.sqrt(weights[block, None]), model)
        if (weights != 1).any():
            features *= root
        first += features.T @ root
        if needs_second:
            second += features.T @ features
    return like([[weights.sum()]], model), first, second


def _sum_of_the_others(parts: Array) -> Array:
    return namespace(parts).sum(parts, axis=0) - parts


@dataclass(frozen=True, repr=False)
class WhitenedFeatures:
    """Float32 features in blocks of rows. Blocks that fit the memory budget are kept, and the rest made when needed."""

    basis: Basis
    whitening: Array
    working_whitening: Array  # This is the same matrix, in float32 where that is precise enough.
    rows: Rows
    slices: list[slice]
    kept: list[Array]

    @classmethod
    def build(cls, basis: Basis, rows: Rows, budget: int) -> WhitenedFeatures:
        whitening = basis.whitening()
        slices = list(block_slices(len(rows), 8 * (basis.size + rows.width), block_bytes(whitening, budget)))
        xp = namespace(whitening)
        precision = xp.float32 if float(xp.max(xp.abs(whitening))) < MILD_WHITENING else xp.float64
        features = cls(basis, whitening, xp.astype(whitening, precision, copy=False), rows, slices, [])
        features.kept.extend(features._make(b) for b in slices if 4 * b.stop * whitening.shape[1] <= budget)
        return features

    def _make(self, block: slice) -> Array:
        xp = namespace(self.whitening)
        precision = np.float32 if self.working_whitening.dtype == xp.float32 else np.float64
        raw = self.basis.features(self.rows[block].points(self.basis.view, precision))
        return xp.astype(raw @ self.working_whitening, xp.float32, copy=False)

    def __iter__(self) -> Iterator[tuple[slice, Array]]:
        for index, block in enumerate(self.slices):
            yield block, self.kept[index] if index < len(self.kept) else self._make(block)

    def times(self, coefficients: Array) -> Array:
        xp = namespace(coefficients)
        single = xp.astype(coefficients, xp.float32)
        return like(xp.concat([features @ single for _, features in self]), coefficients)

    def transposed_times(self, values: Array) -> Array:
        xp = namespace(values)
        single = xp.astype(values, xp.float32)
        total: Array = sum(like(single[block].T @ features, values) for block, features in self)
        return total.T


@dataclass(frozen=True, repr=False)
class SmoothProblem:
    """Solves the LR and Exp losses by Polak-Ribiere conjugate gradients.

    In the eigenbasis of the centres' kernel the Hessian is close to diagonal, so its diagonal is a good
    preconditioner. Every lambda then converges from zero in few steps, and no task waits for another's warm start.
    """

    features: WhitenedFeatures
    variances: Array  # The shape is (rank, 1).
    loss: Loss
    labels: Array  # The shape is (n, 1).
    weights: Array  # The shape is (n, folds).
    first_gradient: Array  # Every lambda starts from the same scores.

    @classmethod
    def build(cls, basis: Basis, loss: Loss, sample: Sample, budget: int) -> SmoothProblem:
        features = WhitenedFeatures.build(basis, sample.rows, budget)

        def placed(values: Floats) -> Array:
            return like(values, features.whitening)

        balanced = sample.balanced_weights()
        variances: Array = sum(placed(like(balanced[block], part) @ (part * part)) for block, part in features)
        labels, weights = placed(sample.labels[:, None]), placed(sample.training_weights())
        gradient = features.transposed_times(weights * loss.derivatives(labels, 0 * weights)[0])
        return cls(features, variances[:, None], loss, labels, weights, gradient)

    def solve(self, strength: float, max_iterations: int) -> Solution:
        xp = namespace(self.weights)
        scores = xp.zeros_like(self.weights)
        coefficients = self.variances * scores[:1]
        direction, previous, previous_size, start = 0.0, 0.0, 1.0, None
        for iteration in range(max_iterations + 1):
            slopes, curvatures = self.loss.derivatives(self.labels, scores)
            gradient = self.features.transposed_times(self.weights * slopes) if iteration else self.first_gradient
            gradient = gradient + strength * coefficients
            step = gradient / (self.variances * xp.sum(self.weights * curvatures, axis=0) + strength)
            size = xp.clip(xp.sum(gradient * step, axis=0), 1e-300, None)
            # Where the sides agree, the first gradient is float32 rounding error and cannot be reduced.
            start = xp.clip(size, 1e-6 / (1 + strength), None) if start is None else start
            residual = float(xp.max(size / start))
            if residual < GRADIENT_TOLERANCE or iteration == max_iterations:
                break
            momentum = xp.clip(xp.sum((gradient - previous) * step, axis=0) / previous_size, 0.0, None)
            direction, previous, previous_size = momentum * direction - step, gradient, size
            change = self.features.times(direction)
            length = self._line_search(scores, change, strength, coefficients, direction)
            coefficients, scores = coefficients + length * direction, scores + length * change
        return Solution(self.features.whitening @ coefficients, residual < GRADIENT_TOLERANCE, iteration, residual)

    def _line_search(
        self, scores: Array, change: Array, strength: float, coefficients: Array, direction: Array
    ) -> Array:
        """Find each fold's step length by Newton's method, and bisect if a step overshoots. No features are read."""
        xp = namespace(scores)
        length = xp.zeros_like(scores[0])
        low, high = length, length + np.inf
        weighted, bend = self.weights * change, strength * xp.sum(direction**2, axis=0)
        penalty_slope = strength * xp.sum(coefficients * direction, axis=0)
        for _ in range(LINE_SEARCH_STEPS):
            slopes, curvatures = self.loss.derivatives(self.labels, scores + length * change)
            slope = xp.sum(weighted * slopes, axis=0) + penalty_slope + length * bend
            move = -slope / (xp.sum(weighted * change * curvatures, axis=0) + bend + 1e-300)
            low, high = xp.where(slope < 0, length, low), xp.where(slope > 0, length, high)
            is_inside = (length + move >= low) & (length + move <= high)
            length = xp.where(is_inside, length + move, (low + xp.minimum(high, low + 1e30)) / 2)
            if bool(xp.all(xp.abs(move) <= 0.05 * xp.abs(length))):
                break
        return length
