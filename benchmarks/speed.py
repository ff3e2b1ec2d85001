"""Time and peak memory of whole commands, side by side with peers and with what any such program must do."""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.common import header, row
from benchmarks.known_ratios import PEERS_SCRIPT
from dre import simulate

DRE = Path(sys.executable).with_name("dre")
IMPORTS = "import numpy, scipy.linalg, pandas, pyarrow, sklearn.base, lightgbm"


def measure(*command: object, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak of the resident memory of all its processes in GB."""
    start, peak = time.perf_counter(), 0
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect")}
    process = psutil.Popen(
        list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - start, peak / 1e9


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def stage_shares(folder: Path) -> str:
    timings = json.loads((folder / "out/report.json").read_text())["provenance"]["timings"]
    total = sum(timings.values())
    return ", ".join(
        f"{name} {timings[name] / total:.0%}" for name in sorted(timings, key=timings.get, reverse=True)[:4]
    )


def adult(options: Namespace) -> None:
    tables = [(options.data / "adult" / name).resolve() for name in ("real.csv.gz", "releases/gretel.csv.gz")]
    header("Adult against gretel", "Seconds", "GB", "Time over `dre evaluate`", "Largest stages")
    with scratch() as folder:
        direct = measure(DRE, "evaluate", *tables, "--out", "out", folder=folder)
        row("`dre evaluate`", *direct, 1, stage_shares(folder))
        measure(DRE, "demo", folder=folder)  # builds Prefect's database
        commands = {
            "`dre run`, starting its own server and cluster": (DRE, "run", *tables),
            "`dre run` again, unchanged": (DRE, "run", *tables),
            "mostlyai-qa": (options.peers, "-P", PEERS_SCRIPT.resolve(), "mostlyai", folder, *tables),
        }
        for name, command in commands.items():
            seconds, memory = measure(*command, folder=folder)
            row(name, seconds, memory, seconds / direct[0], "")


def mixed_table(n_rows: int, n_columns: int, seed: int, is_flawed: bool) -> pd.DataFrame:
    """Simulated censuses side by side; in a flawed table, the first of them has the planted faults."""
    rng = np.random.default_rng(seed)
    makers = [simulate.flawed_release if is_flawed else simulate.census] + [simulate.census] * (n_columns // 8)
    parts = [make(n_rows, rng).reset_index(drop=True).add_suffix(f"_{n}") for n, make in enumerate(makers)]
    return pd.concat(parts, axis=1).iloc[:, :n_columns]


def sizes(options: Namespace) -> None:
    header("Rows a side", "Columns", "Seconds", "GB", "Score", "Largest stages")
    shapes = (1_000, 8, 0), (100_000, 30, 0), (1_000_000, 30, 0), (50_000, 500, 0), (50_000, 8, 50_000)
    for n_rows, n_columns, n_levels in shapes:
        with scratch() as folder:
            for seed, name in enumerate(("real", "release")):
                table = mixed_table(n_rows, n_columns, seed, name == "release")
                if n_levels:
                    table["code"] = np.char.add(
                        "c", np.random.default_rng(seed).integers(n_levels, size=n_rows).astype(str)
                    )
                table.to_parquet(folder / f"{name}.parquet")
            del table
            if n_rows == 1_000:
                row("Importing the libraries", "", *measure(sys.executable, "-c", IMPORTS, folder=folder), "", "")
            cost = measure(DRE, "evaluate", "real.parquet", "release.parquet", "--out", "out", folder=folder)
            score = json.loads((folder / "out/report.json").read_text())["utility"]["score"]
            columns = f"{n_columns} and one of {n_levels:,} levels" if n_levels else n_columns
            row(f"{n_rows:,}", columns, *cost, score, stage_shares(folder))
