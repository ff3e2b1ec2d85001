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
    key = sys.argv[5] if sys.argv[5:] else None
    qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, tgt_context_key=key, report_path=folder / "report.html")


def run_mostlyai_with_holdout(folder: Path) -> None:
    import pandas as pd
    from mostlyai import qa

    real, synthetic, holdout = (pd.read_csv(path) for path in sys.argv[3:6])
    qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, hol_tgt_data=holdout, report_path=folder / "report.html")


def run_anonymeter(folder: Path) -> None:
    """Saves its risks of singling out and of linking, each with the lower end of its 95% interval."""
    import pandas as pd
    from anonymeter.evaluators import LinkabilityEvaluator, SinglingOutEvaluator

    real, release, holdout = (pd.read_csv(folder / f"{name}.csv") for name in ("real", "release", "holdout"))
    np.random.seed(0)  # noqa: NPY002
    halves = list(real.columns[::2]), list(real.columns[1::2])
    singling_out = SinglingOutEvaluator(real, release, control=holdout, n_attacks=500, seed=0)
    linking = LinkabilityEvaluator(real, release, halves, control=holdout, n_attacks=2_000, n_neighbors=10)
    risks = singling_out.evaluate("multivariate").risk(), linking.evaluate(n_jobs=1).risk()
    np.savez(folder / "answer.npz", risks=[(each.value, each.ci[0]) for each in risks])


if __name__ == "__main__":
    peers = {"densratio": run_densratio, "mostlyai": run_mostlyai, "anonymeter": run_anonymeter}
    peers["mostlyai-holdout"] = run_mostlyai_with_holdout
    peers[sys.argv[1]](Path(sys.argv[2]))
