"""Work in threads, within this process's share of the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from joblib import cpu_count


def core_share() -> int:
    """Dask gives each worker its share through OMP_NUM_THREADS."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or cpu_count())


def thread_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """With several cores, one thread more keeps them all busy when the items do not divide among them."""
    with ThreadPoolExecutor(core_share() + (core_share() > 1)) as pool:
        return list(pool.map(function, items))
