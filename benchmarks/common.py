"""What the benchmarks share: arguments, parallel runs and Markdown tables."""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from joblib import Parallel, delayed

Result = TypeVar("Result")


def arguments(description: str | None, parts: Iterable[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of public tables: see docs/benchmarks.md")
    parser.add_argument("--peers", type=Path, help="the Python of an environment with the peers")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of runs")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    return parser.parse_args()


def run_parts(description: str | None, parts: Sequence[Callable[[argparse.Namespace], None]]) -> None:
    named = {part.__name__: part for part in parts}
    options = arguments(description, named)
    for name in options.only:
        print(f"\n### {name}\n", flush=True)
        named[name](options)


@cache
def public_table(folder: Path | None, name: str) -> pd.DataFrame:
    if folder is None:
        raise SystemExit("This benchmark needs --data.")
    return pd.read_csv(folder / f"{name}.csv.gz")


def in_parallel(function: Callable[..., Result], runs: float, *args: Any) -> list[Result]:
    """`function(seed, *args)` for each seed, one single-threaded process to a core."""
    return Parallel(os.cpu_count())(delayed(function)(seed, *args) for seed in range(max(1, round(runs))))


def timed(function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
