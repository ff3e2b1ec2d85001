"""What chance alone gives, and the check's share of the false alarms."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, pdtrc

from dre.models.arrays import Floats
from dre.record import Z_95, Interval

# Each part of the check fails a fresh sample of the real population at most this often.
FALSE_ALARMS = 0.001
MIN_EXCESS = 1.5  # A synthesizer that favours the likelier values meets real ones a little more often than chance does.


@dataclass(frozen=True, repr=False)
class Estimate:
    """A share of copies. `is_certain` says that chance is ruled out as their cause."""

    share: float
    error: float
    is_certain: bool

    @property
    def interval(self) -> Interval:
        low = self.share - Z_95 * self.error if self.is_certain else 0
        return float(np.clip(low, 0, 1)), float(np.clip(max(self.share, 0) + Z_95 * self.error, 0, 1))


def poisson_tail(count: float, mean: float) -> float:
    """The chance of at least `count` events."""
    return float(pdtrc(count - 1, mean)) if count >= 1 else 1.0


def expected_hits[Count: (float, Floats)](real_pairs: Count, size_ratio: float) -> Count:
    """At most how many of the things that occur once in the real table a fresh sample would hold.

    If a thing is expected m times in the real table, it occurs twice there with the chance m^2 exp(-m) / 2. It occurs
    once there, and also in a sample that is `size_ratio` times as large, with at most size_ratio m^2 exp(-m).
    """
    return 2 * size_ratio * real_pairs


def is_beyond_chance(hits: float, real_pairs: float, size_ratio: float, n_tests: int = 1) -> bool:
    """Whether a table holds more unique real things than it would if it were a fresh sample. See `expected_hits`."""
    if hits < 1 or hits <= MIN_EXCESS * expected_hits(real_pairs, size_ratio):
        return False
    odds = expected_hits(1, size_ratio)
    return bool(bdtrc(int(hits) - 1, int(hits + real_pairs), odds / (1 + odds)) < FALSE_ALARMS / n_tests)
