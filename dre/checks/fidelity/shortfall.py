"""How many more rows would settle whether a score passes."""

from collections.abc import Sequence

import numpy as np

from dre.checks.check import Shortfall
from dre.checks.fidelity.divergences import Utility
from dre.settings import Settings

MAX_GROWTH = 100  # If the tables would have to grow by more than this, the score is simply at the mark.


def shortfall(scores: Sequence[Utility], sizes: Sequence[float], noun: str, settings: Settings) -> Shortfall | None:
    """`sizes` are the real and the synthetic table's. None if no likely number of rows would decide."""
    growth = max(_growth(each, settings.min_score) for each in scores)
    if growth > MAX_GROWTH:
        return None
    # The score's variance goes with the sum of one over each size. The smaller table grows first.
    allowed, larger = sum(1 / size for size in sizes) / growth, max(sizes)
    needed = 2 / allowed if 2 / allowed > larger else 1 / (allowed - 1 / larger)
    real, synthetic = (_rounded_up(max(needed, settings.min_rows) - size) for size in sizes)
    return Shortfall(real=real, synthetic=synthetic, noun=noun) if real or synthetic else None


def _growth(utility: Utility, mark: float) -> float:
    """By how many times the rows must grow for the interval to clear the mark, if the score stays where it is."""
    margin = utility.score - utility.interval[0] if utility.score > mark else utility.interval[1] - utility.score
    ratio = margin / max(abs(utility.score - mark), 1e-9)
    # Where the models find almost nothing, the margin falls with the rows and not with their root.
    return max(1.0, ratio if 1 - utility.score < (1 - mark) / 10 else ratio**2)


def _rounded_up(count: float) -> int:
    """To two digits and to whole tens, which hides whether a few real units more or less are in the table."""
    if count < 0.5:
        return 0
    step = max(10, 10 ** (int(np.log10(count)) - 1))
    return int(np.ceil(count / step) * step)
