"""A unit is the smallest piece of an experiment. Its result is one file, so a stopped run resumes where it was."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd


@dataclass(frozen=True)
class Unit(ABC):
    runs_on_gpu: ClassVar[bool] = False

    @abstractmethod
    def compute(self) -> pd.DataFrame: ...

    @property
    def name(self) -> str:
        """Any change to a field gives another name, so a result is never reused for other settings."""
        return f"{type(self).__name__.lower()}-{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}"

    def path(self, results: Path) -> Path:
        return results / f"{self.name}.parquet"

    def save(self, results: Path) -> None:
        partial = self.path(results).with_suffix(".partial")
        self.compute().to_parquet(partial)
        partial.replace(self.path(results))

    def load(self, results: Path) -> pd.DataFrame:
        return pd.read_parquet(self.path(results))


def gather(units: Iterable[Unit], results: Path) -> pd.DataFrame:
    """The units' rows, each with its unit's fields as further columns."""
    return pd.concat([unit.load(results).assign(**asdict(unit)) for unit in units], ignore_index=True)
