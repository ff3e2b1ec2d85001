"""The four losses. Real rows have label +1, synthetic rows -1, and the ratio is p_real / p_synthetic."""

from abc import ABC, abstractmethod
from math import log

from dre.models.arrays import Array, namespace
from dre.settings import LossName

MAX_LOG_RATIO = 30.0  # This keeps every ratio finite and positive in float32.
# SQ and KuLSIF scores can leave the range of their links, so their ratios are clipped to this.
MAX_QUADRATIC_RATIO = 99.0


class Loss(ABC):
    """A margin loss l(y, f) with its link ratio = g(f) and its Bregman generator F."""

    neutral_score = 0.0  # This score stands for a ratio of 1. Models and penalties measure the offset from it.
    is_quadratic = False
    score_range: tuple[float, float]
    log_ratio_slope: float  # This is d log g / df at the neutral score.

    @abstractmethod
    def value(self, labels: Array, scores: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        """The first and second derivative in the score."""

    @abstractmethod
    def link(self, scores: Array) -> Array: ...

    @abstractmethod
    def inverse_link(self, ratios: Array) -> Array: ...

    @abstractmethod
    def bregman_generator(self, ratios: Array) -> tuple[Array, Array]:
        """F and F'."""

    def for_held_out_rows(self) -> Loss:
        """The loss by which models are chosen and combined. It has this one's minimiser and link."""
        return self

    def log_ratio(self, offsets: Array) -> Array:
        """log g(f) for f = neutral_score + offsets, clipped to the link's range."""
        xp = namespace(offsets)
        return xp.log(self.link(xp.clip(offsets + self.neutral_score, *self.score_range)))

    def is_clipped(self, offsets: Array) -> Array:
        scores = offsets + self.neutral_score
        return (scores < self.score_range[0]) | (scores > self.score_range[1])

    def bregman(self, true_ratios: Array, ratios: Array) -> Array:
        """F(b) - F(r) - F'(r) (b - r) by row; its mean over synthetic rows is twice the excess risk."""
        at_estimate, slope = self.bregman_generator(ratios)
        return self.bregman_generator(true_ratios)[0] - at_estimate - slope * (true_ratios - ratios)


class Kulsif(Loss):
    """l = -f on real rows and f^2 / 2 on synthetic ones; ratio = f."""

    neutral_score = 1.0
    is_quadratic = True
    score_range = (1 / MAX_QUADRATIC_RATIO, 1e13)
    log_ratio_slope = 1.0

    def value(self, labels: Array, scores: Array) -> Array:
        return namespace(scores).where(labels > 0, -scores, scores**2 / 2)

    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        synthetic = (1 - labels) / 2 * namespace(scores).ones_like(scores)
        return synthetic * scores - (1 - synthetic), synthetic

    def link(self, scores: Array) -> Array:
        return scores

    def inverse_link(self, ratios: Array) -> Array:
        return ratios

    def bregman_generator(self, ratios: Array) -> tuple[Array, Array]:
        return (ratios - 1) ** 2 / 2, ratios - 1


class Logistic(Loss):
    """l = log(1 + e^(-yf)); ratio = e^f."""

    score_range = (-MAX_LOG_RATIO, MAX_LOG_RATIO)
    log_ratio_slope = 1.0

    def value(self, labels: Array, scores: Array) -> Array:
        xp = namespace(scores)
        size = xp.abs(scores)  # This form is several times faster than logaddexp.
        return xp.log1p(xp.exp(-size)) + (size - labels * scores) / 2

    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        expected_label = namespace(scores).tanh(scores / 2)
        return (expected_label - labels) / 2, (1 - expected_label**2) / 4

    def link(self, scores: Array) -> Array:
        return namespace(scores).exp(scores)

    def inverse_link(self, ratios: Array) -> Array:
        return namespace(ratios).log(ratios)

    def bregman_generator(self, ratios: Array) -> tuple[Array, Array]:
        xp = namespace(ratios)
        slope = -xp.log1p(1 / ratios)
        return ratios * slope - xp.log1p(ratios), slope


class Exponential(Loss):
    """l = e^(-yf); ratio = e^(2f)."""

    score_range = (-MAX_LOG_RATIO / 2, MAX_LOG_RATIO / 2)
    log_ratio_slope = 2.0
    _MAX_EXPONENT = log(1e26)  # This leaves room for sums in float32.

    def value(self, labels: Array, scores: Array) -> Array:
        xp = namespace(scores)
        return xp.exp(xp.clip(-labels * scores, None, self._MAX_EXPONENT))

    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        value = self.value(labels, scores)
        return -labels * value, value

    def link(self, scores: Array) -> Array:
        return namespace(scores).exp(2 * scores)

    def inverse_link(self, ratios: Array) -> Array:
        return namespace(ratios).log(ratios) / 2

    def bregman_generator(self, ratios: Array) -> tuple[Array, Array]:
        root = namespace(ratios).sqrt(ratios)
        return -2 * root, -1 / root


class Squared(Loss):
    """l = (1 - yf)^2; ratio = (1 + f) / (1 - f)."""

    is_quadratic = True
    _LIMIT = (MAX_QUADRATIC_RATIO - 1) / (MAX_QUADRATIC_RATIO + 1)
    score_range = (-_LIMIT, _LIMIT)
    log_ratio_slope = 2.0

    def value(self, labels: Array, scores: Array) -> Array:
        return (labels - scores) ** 2

    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        slope = 2 * (scores - labels)
        return slope, namespace(scores).full_like(slope, 2)

    def link(self, scores: Array) -> Array:
        return (1 + scores) / (1 - scores)

    def inverse_link(self, ratios: Array) -> Array:
        return (ratios - 1) / (ratios + 1)

    def bregman_generator(self, ratios: Array) -> tuple[Array, Array]:
        return 4 / (1 + ratios), -4 / (1 + ratios) ** 2

    def for_held_out_rows(self) -> Loss:
        return SquaredHinge()


class SquaredHinge(Squared):
    """l = max(0, 1 - yf)^2. A score that overshoots its label is clipped before use, so it costs nothing."""

    is_quadratic = False

    def value(self, labels: Array, scores: Array) -> Array:
        return namespace(scores).clip(1 - labels * scores, 0.0, None) ** 2

    def derivatives(self, labels: Array, scores: Array) -> tuple[Array, Array]:
        slope, curvature = super().derivatives(labels, scores)
        is_short = labels * scores < 1
        return slope * is_short, curvature * is_short


LOGISTIC = Logistic()
LOSSES: dict[LossName, Loss] = {"kulsif": Kulsif(), "exp": Exponential(), "lr": LOGISTIC, "sq": Squared()}
