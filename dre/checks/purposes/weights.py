"""Whether the weights help the named analyses. That counts for more than their effect on the column means."""

from collections.abc import Iterator

import numpy as np

from dre.checks.fidelity.weighting import BEYOND_CHANCE, MIN_EFFECTIVE_ROWS, MIN_GAIN, Repair
from dre.checks.purposes.check import Purposes

ACCURACY_CHANGES = (0.01, 0.02)  # Between these, a change is clear if it is a fifth of the gap to the real table.


def with_analyses(repair: Repair, purposes: Purposes) -> Repair:
    """The advice from the column means stands only where the weights clearly change no analysis."""
    effects = list(_effects(purposes))
    gains, harms = ([text for helps, text in effects if helps == wanted] for wanted in (True, False))
    if not effects or repair.effective_rows < MIN_EFFECTIVE_ROWS:
        return repair
    is_recommended = len(gains) >= len(harms)
    first, second = (gains, harms) if is_recommended else (harms, gains)
    sentences = [f"They {' and '.join(first[:2])}.", *(f"But they {text}." for text in second[:2])]
    if is_recommended and repair.error_after > repair.error_before / MIN_GAIN:
        sentences.append("They raise the error of the column means, so use them for those analyses only.")
    return repair.model_copy(update={"recommended": is_recommended, "reason": " ".join(sentences)})


def _effects(purposes: Purposes) -> Iterator[tuple[bool, str]]:
    """Each clear change, and whether it is for the better."""
    if purposes.analysis and (found := purposes.analysis.prediction):
        before, after = found.trained_on_synthetic, found.trained_on_weighted
        if abs(after - before) > np.clip((1 - MIN_GAIN) * abs(found.trained_on_real - before), *ACCURACY_CHANGES):
            verb = "raise" if after > before else "lower"
            yield (
                after > before,
                f"{verb} the {found.metric} for {purposes.analysis.target} from {before:.2f} to {after:.2f}",
            )
    for fit in purposes.analyses:
        if errors := fit.errors:
            low, high = sorted((errors.plain, errors.weighted))
            if low < MIN_GAIN * high and high > BEYOND_CHANCE * errors.by_chance:
                helps = errors.weighted < errors.plain
                yield helps, f"{'lower' if helps else 'raise'} the error of the coefficients in “{fit.formula}”"
