"""What a loader gives."""

from dataclasses import dataclass
from pathlib import Path

from dre.errors import InputError
from dre.models.arrays import Floats, Ints


@dataclass(frozen=True, repr=False)
class Domain:
    train: Floats  # (rows, ...), float32
    train_labels: Ints  # from 0
    test: Floats
    test_labels: Ints


def existing(*choices: Path) -> Path:
    """The first that exists."""
    for path in choices:
        if path.exists():
            return path
    raise InputError(f"Found no {' or '.join(map(str, choices))}. docs/paper.md gives the layout of each data set.")
