"""Time and peak memory of whole commands, side by side with peers and with what any such program must do."""

import sys
from argparse import Namespace

import numpy as np

from benchmarks.commands import DRE, TABLES, measure, score_and_stages, scratch, write_tables
from benchmarks.common import header, row
from benchmarks.known_ratios import PEERS_SCRIPT

IMPORTS = "import numpy, scipy.linalg, pandas, pyarrow, sklearn.base, lightgbm"
EVALUATE = DRE, "evaluate", *TABLES, "--out", "out"


def adult(options: Namespace) -> None:
    tables = [(options.data / "adult" / name).resolve() for name in ("real.csv.gz", "releases/gretel.csv.gz")]
    header("Adult against gretel", "Seconds", "GB", "Over `dre evaluate`", "Score", "Largest stages")
    peer = options.peers, "-P", PEERS_SCRIPT.resolve(), "mostlyai"
    with scratch() as folder:
        rounds = [
            [
                measure(DRE, "evaluate", *tables, "--out", "out", folder=folder),
                measure(*peer, folder, *tables, folder=folder),
            ]
            for _ in range(3)
        ]
        direct, theirs = np.median(rounds, axis=0)
        row("`dre evaluate`", *direct, 1, *score_and_stages(folder))
        row("mostlyai-qa", *theirs, theirs[0] / direct[0], "", "")
        measure(DRE, "demo", folder=folder)  # builds Prefect's database
        for name in ("`dre run`, starting its own server and cluster", "`dre run` again, unchanged"):
            cost = measure(DRE, "run", *tables, folder=folder)
            row(name, *cost, cost.seconds / direct[0], "", "")


def small(options: Namespace) -> None:
    header("Command", "Seconds, median of 7", "Over the imports")
    commands = {
        "Importing NumPy, SciPy, pandas, Arrow, scikit-learn and LightGBM": (sys.executable, "-c", IMPORTS),
        "`dre evaluate`, 1,000 rows a side by 8 columns": EVALUATE,
        "`dre --help`": (DRE, "--help"),
    }
    with scratch() as folder:
        write_tables(folder, 1_000, 8)
        rounds = [[measure(*command, folder=folder).seconds for command in commands.values()] for _ in range(7)]
    medians = np.median(rounds, axis=0)
    for name, seconds in zip(commands, medians, strict=True):
        row(name, seconds, seconds / medians[0])


def tall(options: Namespace) -> None:
    header("Rows a side", "Command", "Seconds", "Over 100,000 rows", "GB", "Score", "Largest stages")
    commands, reference = {"`dre evaluate`": EVALUATE, "`dre run`": (DRE, "run", *TABLES)}, dict[str, float]()
    with scratch() as folder:
        measure(DRE, "demo", folder=folder)
        for n_rows, names in {100_000: commands, 1_000_000: commands, 10_000_000: ["`dre run`"]}.items():
            write_tables(folder, round(n_rows * options.scale), 30)
            for name in names:
                seconds, memory = measure(*commands[name], folder=folder)
                growth = seconds / reference.setdefault(name, seconds)
                row(f"{n_rows * options.scale:,.0f}", name, seconds, growth, memory, *score_and_stages(folder))


def wide(options: Namespace) -> None:
    header("50,000 rows a side by", "Seconds", "GB", "Score", "Largest stages")
    for name, shape in {"500 columns": (500, 0), "8 columns and one of 50,000 levels": (8, 50_000)}.items():
        with scratch() as folder:
            write_tables(folder, 50_000, *shape)
            row(name, *measure(*EVALUATE, folder=folder), *score_and_stages(folder))
