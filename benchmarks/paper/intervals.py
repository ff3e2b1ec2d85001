"""95% t intervals over independent cases, such as data sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import t


@dataclass(frozen=True)
class Interval:
    value: float
    margin: float  # NaN from a single case

    def __format__(self, style: str) -> str:
        ends = f" [{self.value - self.margin:{style}}, {self.value + self.margin:{style}}]"
        return f"{self.value:{style}}{'' if np.isnan(self.margin) else ends}".replace("-", "−")


def mean_interval(values: ArrayLike) -> Interval:
    cases = np.asarray(values, float)
    count = len(cases)
    margin = t.ppf(0.975, count - 1) * cases.std(ddof=1) / count**0.5 if count > 1 else np.nan
    return Interval(float(cases.mean()), float(margin))


def gain(errors: ArrayLike, baseline: ArrayLike) -> Interval:
    """1 - mean(errors) / mean(baseline), for paired cases, by the delta method."""
    ours, theirs = np.asarray(errors, float), np.asarray(baseline, float)
    share = ours.mean() / theirs.mean()
    return Interval(float(1 - share), mean_interval((ours - share * theirs) / theirs.mean()).margin)
