"""The rule of five: nothing that is published may rest on one to four real units. By default a unit is a row."""

MIN_COUNT = 5


def is_safe(count: float, total: float) -> bool:
    """Whether a count of real units may be shown, also as the total less the rest."""
    return not (0 < count < MIN_COUNT or 0 < total - count < MIN_COUNT)


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def percent(share: float) -> str:
    """Two significant digits, and never 100% for less than all."""
    return (
        "over 99%"
        if 0.995 <= share < 1
        else f"{rounded(100 * share, 2):g}%"
        if share >= 1e-5 or not share
        else "under 0.001%"
    )
