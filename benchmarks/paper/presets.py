"""How large each experiment is."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

Kind = Literal["text", "sensors", "images"]

MULTIPLIERS = (1e-4, 1e-3, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 5.0, 10.0)


@dataclass(frozen=True)
class Study:
    """Adaptation on one data set."""

    kind: Kind
    pairs: tuple[tuple[str, str], ...]  # source and target
    epochs: int
    multipliers: tuple[float, ...] = MULTIPLIERS  # besides 0
    seeds: int = 3


@dataclass(frozen=True)
class Preset:
    studies: dict[str, Study]
    mixtures: int = 10
    draws: int = 10
    dimensions: int = 50
    rows: int = 2_000  # a side: the paper's 5,000 less its test fifth
    rate_rows: tuple[int, ...] = (125, 250, 500, 1_000, 2_000, 4_000)
    rate_draws: int = 10


def _pairs(text: str) -> tuple[tuple[str, str], ...]:
    return tuple((source, target) for source, target in (pair.split(">") for pair in text.split()))


STUDIES = {
    "amazon-reviews": Study("text", tuple(permutations(["books", "dvd", "electronics", "kitchen"], 2)), 50),
    "hhar": Study("sensors", _pairs("0>6 1>6 2>7 3>8 4>5"), 100),
    "uci-har": Study("sensors", _pairs("2>11 7>13 12>16 9>18 6>23"), 100),
    "domainnet": Study(
        "images",
        _pairs("real>clipart real>infograph real>painting real>quickdraw real>sketch"),
        60,
        (1e-4, 1e-3, 0.01, 0.1, 1.0, 5.0, 10.0),
    ),
}
SMALL_EPOCHS: dict[Kind, int] = {"text": 10, "sensors": 15, "images": 10}

PRESETS = {
    "paper": Preset(STUDIES),
    "small": Preset(
        {
            name: replace(study, epochs=SMALL_EPOCHS[study.kind], multipliers=(0.01, 0.1, 1.0, 10.0), seeds=1)
            for name, study in STUDIES.items()
        },
        rate_draws=1,
    ),
}
