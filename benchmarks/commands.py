"""Timing whole commands on generated tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as parquet

from dre import simulate

DRE = Path(sys.executable).with_name("dre")
TABLES = "real.parquet", "release.parquet"
WRITTEN_ROWS = 500_000  # Each row group has this many rows.


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # This is the peak of the resident memory of all its processes together.


def _start(command: tuple[object, ...], folder: Path, variables: Mapping[str, str] | None) -> psutil.Popen:
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect"), **(variables or {})}
    with (folder / "log").open("ab") as log:
        return psutil.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=log)


def measure(*command: object, folder: Path, variables: Mapping[str, str] | None = None) -> Cost:
    start, peak, process = time.perf_counter(), 0, _start(command, folder, variables)
    (ended := Thread(target=process.communicate)).start()
    while ended.is_alive():
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        ended.join(0.2)
    if process.returncode:
        raise SystemExit(f"{command} failed: {(folder / 'log').read_text()[-2_000:]}")
    return Cost(time.perf_counter() - start, peak / 1e9)


@contextmanager
def running(*command: object, folder: Path, variables: Mapping[str, str] | None = None) -> Iterator[psutil.Popen]:
    with _start(command, folder, variables) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def newest_report(folder: Path) -> Any:
    return json.loads(max(folder.rglob("report.json"), key=lambda path: path.stat().st_mtime).read_text())


def score_and_stages(folder: Path) -> tuple[str, str]:
    report = newest_report(folder)
    timings = report["provenance"]["timings"]
    largest = sorted(timings, key=timings.get, reverse=True)[:4]
    shares = (f"{name} {timings[name] / sum(timings.values()):.0%}" for name in largest)
    return f"{report['utility']['score']:.3f}", ", ".join(shares)


def share_for_gpus(folder: Path) -> str:
    """That of the stages which go to GPU workers, in the summed stage times."""
    timings = newest_report(folder)["provenance"]["timings"]
    return f"{sum(timings[name] for name in ('kernels', 'copying', 'test')) / sum(timings.values()):.0%}"


def write_tables(folder: Path, n_rows: int, n_columns: int, n_levels: int = 0) -> None:
    """Simulated censuses side by side; in the release, the first of them has the planted faults."""
    for seed, (name, first) in enumerate(zip(TABLES, (simulate.census, simulate.flawed_release), strict=True)):
        rng, writer = np.random.default_rng(seed), None
        for start in range(0, n_rows, WRITTEN_ROWS):
            size, makers = min(WRITTEN_ROWS, n_rows - start), [first] + [simulate.census] * (n_columns // 8)
            parts = [make(size, rng).reset_index(drop=True).add_suffix(f"_{n}") for n, make in enumerate(makers)]
            frame = pd.concat(parts, axis=1).iloc[:, :n_columns]
            if n_levels:
                frame["code"] = np.char.add("c", rng.integers(n_levels, size=size).astype(str))
            table = pa.Table.from_pandas(frame)
            writer = writer or parquet.ParquetWriter(folder / name, table.schema)
            writer.write_table(table)
        if writer:
            writer.close()
