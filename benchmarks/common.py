"""What the benchmarks share: public tables, parallel runs and Markdown tables."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed


@cache
def public_table(folder: Path | None, name: str) -> pd.DataFrame:
    if folder is None:
        raise SystemExit("This benchmark needs --data.")
    return pd.read_parquet(folder / name) if name.endswith(".parquet") else pd.read_csv(folder / f"{name}.csv.gz")


def in_parallel[Result](function: Callable[..., Result], runs: float, *args: Any) -> list[Result]:
    """`function(seed, *args)` for each seed, one single-threaded process to a core."""
    return Parallel(-1)(delayed(function)(seed, *args) for seed in range(max(1, round(runs))))


def timed[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
