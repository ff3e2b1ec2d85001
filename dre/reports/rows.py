"""Every row's log-ratio. They are kept out of memory, and are as secret as the real table."""

import weakref
from collections.abc import Callable, Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any

import numpy as np

from dre.errors import no_temporary_space
from dre.models.arrays import Floats

BLOCK_ROWS = 2**17
HELD_BYTES = 4 * 2**20  # Past this, the scores move to a temporary file that has no name.


class RowScores:
    """The log-ratios of the real rows and then of the synthetic ones, in the order of their tables."""

    def __init__(self, n_real: int, log_ratios: Floats | None = None) -> None:
        self.n_real, self.n_rows = n_real, 0
        self._file, self._lock = SpooledTemporaryFile(HELD_BYTES), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        if log_ratios is not None:
            self.append(log_ratios)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowScores, (self.n_real, self._read(0, self.n_rows))

    def append(self, log_ratios: Floats) -> None:
        try:
            with self._lock:
                self._file.seek(4 * self.n_rows)
                self._file.write(log_ratios.astype(np.float32).tobytes())
                self._file.flush()
        except OSError as error:
            raise no_temporary_space("scores", error) from None
        self.n_rows += len(log_ratios)

    def whole(self) -> Floats:
        return self._read(0, self.n_rows)

    def blocks(self, side: int) -> Iterator[Floats]:
        """The real (0) or the synthetic (1) rows, some at a time."""
        first, end = (self.n_real, self.n_rows) if side else (0, self.n_real)
        return (self._read(start, min(start + BLOCK_ROWS, end)) for start in range(first, end, BLOCK_ROWS))

    def synthetic_mean(self, function: Callable[[Floats], Floats]) -> float:
        return sum(float(function(block).sum()) for block in self.blocks(1)) / (self.n_rows - self.n_real)

    def _read(self, first: int, end: int) -> Floats:
        with self._lock:
            self._file.seek(4 * first)
            return np.frombuffer(self._file.read(4 * (end - first)), np.float32).astype(float)
