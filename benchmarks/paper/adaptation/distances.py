"""Distances between source and target features, each (rows, width), and other parts of the adaptation losses."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-12


def mean_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """|mean(source) - mean(target)|^2, the squared MMD of the linear kernel."""
    return (source.mean(0) - target.mean(0)).square().sum()


def covariance_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """CORAL: |cov(source) - cov(target)|_F^2 / (4 width^2)."""
    return (torch.cov(source.T) - torch.cov(target.T)).square().mean() / 4


def central_moment_discrepancy(source: Tensor, target: Tensor, moments: int = 5) -> Tensor:
    """CMD: the sum over k of |c_k(source) - c_k(target)| / span^k, c_1 the mean and the others central moments."""
    pooled = torch.cat([source, target]).detach()
    span = (pooled.max() - pooled.min()).clamp(min=TINY)

    def moments_of(rows: Tensor) -> Tensor:
        mean = rows.mean(0)
        return torch.stack([mean, *(((rows - mean) ** order).mean(0) for order in range(2, moments + 1))])

    return (moments_of(source / span) - moments_of(target / span)).norm(dim=1).sum()


def third_moment_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """HoMM: the mean squared difference between the mean tensors x (x) x (x) x, found without forming them."""
    pooled = torch.cat([source, target])
    signs = _signed_means(source, target)
    return signs @ (pooled @ pooled.T / pooled.shape[1]) ** 3 @ signs


def gaussian_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """The squared MMD under `gaussian_kernel`."""
    signs = _signed_means(source, target)
    return signs @ gaussian_kernel(torch.cat([source, target])) @ signs


def local_discrepancy(source: Tensor, target: Tensor, source_classes: Tensor, target_classes: Tensor) -> Tensor:
    """LMMD: the squared MMD within each class that both sides have, averaged. Memberships are (rows, classes)."""
    shared = (source_classes.sum(0) > 0) & (target_classes.sum(0) > 0)
    shares = [classes[:, shared] / classes[:, shared].sum(0) for classes in (source_classes, target_classes)]
    signs = torch.cat([shares[0], -shares[1]])
    return (signs * (gaussian_kernel(torch.cat([source, target])) @ signs)).sum() / shared.sum().clamp(min=1)


def gaussian_kernel(rows: Tensor) -> Tensor:
    """The sum of exp(-d^2 / (s m)) over s = 1/4, 1/2, 1, 2, 4, with m the mean of d^2 between different rows."""
    sizes = rows.square().sum(1)
    squares = (sizes[:, None] + sizes - 2 * rows @ rows.T).clamp(min=0)
    mean = (squares.detach().sum() / (len(rows) * (len(rows) - 1))).clamp(min=TINY)
    return torch.stack([torch.exp(squares / (-scale * mean)) for scale in (0.25, 0.5, 1, 2, 4)]).sum(0)


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def divergence(fixed_logits: Tensor, logits: Tensor) -> Tensor:
    """The mean KL(fixed || other), with no gradient for the fixed side."""
    fixed = fixed_logits.detach().log_softmax(1)
    return functional.kl_div(logits.log_softmax(1), fixed, reduction="batchmean", log_target=True)


def virtual_adversarial_loss(logits_of: Callable[[Tensor], Tensor], inputs: Tensor, radius: float) -> Tensor:
    """VAT: the divergence under the worst move of `radius` times each row's length, by one power iteration."""
    lengths = radius * inputs.flatten(1).norm(dim=1, keepdim=True)

    def scaled(moves: Tensor) -> Tensor:
        return (lengths * functional.normalize(moves.flatten(1), eps=1e-30)).view_as(inputs)

    with torch.no_grad():
        before = logits_of(inputs)
    probe = scaled(torch.randn_like(inputs)).requires_grad_()
    (slope,) = torch.autograd.grad(divergence(before, logits_of(inputs + probe)), probe)
    return divergence(before, logits_of(inputs + scaled(slope)))


def reverse_gradient(values: Tensor, strength: float = 1.0) -> Tensor:
    """The same values, with their gradient multiplied by -strength."""
    return values.detach() - strength * (values - values.detach())


def _signed_means(source: Tensor, target: Tensor) -> Tensor:
    """Row weights that take the source's mean less the target's."""
    return torch.cat([source.new_ones(len(source)) / len(source), -target.new_ones(len(target)) / len(target)])
