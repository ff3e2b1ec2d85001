"""Runs a peer in its own environment: `python peers.py NAME FOLDER`. Imports nothing of dre."""

import sys
import time
from pathlib import Path

import numpy as np


def run_densratio(folder: Path) -> None:
    from densratio import densratio

    arrays = np.load(folder / "problem.npz")
    start = time.perf_counter()
    model = densratio(arrays["real"], arrays["synthetic"], verbose=False)
    seconds = time.perf_counter() - start
    np.savez(folder / "answer.npz", ratios=model.compute_density_ratio(arrays["rows"]), seconds=seconds)


def run_mostlyai(folder: Path) -> None:
    import pandas as pd
    from mostlyai import qa

    real, synthetic = (pd.read_csv(path) for path in sys.argv[3:5])
    qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, report_path=folder / "report.html")


if __name__ == "__main__":
    {"densratio": run_densratio, "mostlyai": run_mostlyai}[sys.argv[1]](Path(sys.argv[2]))
