"""The pass that sums kernel features over rows, against the machine's own matrix product and on a GPU."""

from argparse import Namespace
from functools import partial

import numpy as np

import dre
from benchmarks.common import header, row, timed
from dre import simulate
from dre.models.arrays import to_numpy
from dre.models.devices import own_gpu
from dre.models.kernel import Kernel
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.settings import Settings

FEATURES = 100


def _sample(n_rows: int) -> Sample:
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal((2 * n_rows, FEATURES), np.float32)
    rows = Rows(numbers, numbers, np.empty((2 * n_rows, 0), np.int32), (), (), numbers[:, :0])
    return Sample(rows, n_rows, np.ones(2 * n_rows), np.arange(2 * n_rows), rng.integers(5, size=2 * n_rows), 5)


def _seconds(sample: Sample, centres: int, device: str) -> float:
    family = Kernel("kernel", Settings.checked({"centres": centres, "device": device}))
    return timed(lambda: to_numpy(family.prepare(sample)[0][1].gradients))[1]  # type: ignore[union-attr]


def kernel(options: Namespace) -> None:
    """A symmetric product counts as the half of the operations that it really needs."""
    header("Work", "GFLOP/s", "Over the float64 product")
    rates, size = {}, 4_000
    for dtype in (np.float64, np.float32):
        left, right = np.random.default_rng(0).random((2, size, size)).astype(dtype)
        seconds = min(timed(partial(np.matmul, left, right))[1] for _ in range(3))
        rates[f"Matrix product, {dtype.__name__}"] = 2 * size**3 / seconds
    sample = _sample(round(100_000 * options.scale))
    for centres in (1_000, 2_000):
        operations = len(sample) * centres * (2 * FEATURES + centres)
        rates[f"Kernel pass, float64, {centres:,} centres"] = operations / _seconds(sample, centres, "cpu")
    for name, rate in rates.items():
        row(name, rate / 1e9, rate / rates["Matrix product, float64"])


def gpu(options: Namespace) -> None:
    if not own_gpu():
        print("No GPU was present, so nothing is measured here.")
        return
    header("Measure", "CPU", "GPU", "Comparison")
    rng = np.random.default_rng(0)
    tables = simulate.census(20_000, rng), simulate.flawed_release(20_000, rng)
    scores = [dre.evaluate(*tables, device=device).utility.score for device in ("cpu", "cuda")]
    row("Score", *(f"{score:.4f}" for score in scores), f"{abs(scores[0] - scores[1]):.1e} apart")
    n_rows = round(1_000_000 * options.scale)
    sample = _sample(n_rows)
    on_cpu, on_gpu = (_seconds(sample, 2_000, device) for device in ("cpu", "cuda"))
    row(f"Kernel pass, {n_rows:,} rows a side, s", on_cpu, on_gpu, f"{on_cpu / on_gpu:.1f} times as fast")
    row(f"Kernel pass, {10 * n_rows:,} rows a side, s", "", _seconds(_sample(10 * n_rows), 2_000, "cuda"), "")
