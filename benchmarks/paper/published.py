"""The paper's figures, by rule and loss."""

from dre.settings import LossName

LOSS_TITLES: dict[LossName, str] = {"kulsif": "KuLSIF", "exp": "Exp", "lr": "LR", "sq": "SQ"}


def _by_loss(select: list[float], aggregate: list[float]) -> dict[str, float]:
    rules = {"select": select, "aggregate": aggregate}
    return {f"{rule} {loss}": value for rule in rules for loss, value in zip(LOSS_TITLES, rules[rule], strict=True)}


MIXTURE_ERRORS = _by_loss([11.205, 13.392, 11.400, 11.810], [10.683, 11.529, 11.002, 11.348])
ACCURACIES = {
    "amazon-reviews": _by_loss([0.787, 0.771, 0.785, 0.781], [0.795, 0.783, 0.789, 0.789]),
    "hhar": _by_loss([0.737, 0.694, 0.772, 0.734], [0.780, 0.737, 0.785, 0.759]),
    "domainnet": _by_loss([0.528, 0.513, 0.523, 0.510], [0.535, 0.526, 0.530, 0.525]),
}
