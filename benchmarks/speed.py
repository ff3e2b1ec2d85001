"""Time and peak memory of whole commands, side by side with peers and with what any such program must do."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.commands import DRE, TABLES, measure, score_and_stages, scratch, share_for_gpus, write_tables
from benchmarks.common import header, public_table, row
from benchmarks.known_ratios import PEERS_SCRIPT

IMPORTS = "import numpy, scipy.linalg, pandas, pyarrow, sklearn.base, lightgbm"
EVALUATE = DRE, "evaluate", *TABLES, "--out", "out"
SIX_RELEASES = "gretel", "mostly", "synthpop", "syndiffix", "tvae", "ctgan"
STAGES = "Score", "Largest stages", "Stages for a GPU"


def _stages(folder: Path) -> tuple[str, ...]:
    return *score_and_stages(folder), share_for_gpus(folder)


def mostlyai(options: Namespace) -> None:
    header("Tables", "Holdout", "mostlyai-qa, s", "`dre evaluate`, s", "Times as fast", "GB", *STAGES)
    adult, acs = options.data.resolve() / "adult", options.data.resolve() / "acs"
    with scratch() as folder:
        people = public_table(options.data, "acs/national2019").sample(frac=1, random_state=0)
        for name, half in ("first.csv", people[::2]), ("second.csv", people[1::2]):
            half.to_csv(folder / name, index=False)
        of_adult, other_year = [adult / "real.csv.gz", adult / "releases/gretel.csv.gz"], acs / "national2018.csv.gz"
        cases = [
            ("Adult, gretel", 3, of_adult),
            ("Adult, gretel", 1, [*of_adult, adult / "holdout.csv.gz"]),
            ("acs, 2019 and 2018", 1, [acs / "national2019.csv.gz", other_year]),
            ("acs, half of 2019 and 2018", 1, [folder / "first.csv", other_year, folder / "second.csv"]),
        ]
        for name, n_rounds, (real, release, *holdout) in cases:
            ours = DRE, "evaluate", real, release, "--out", "out", *(f"--holdout={each}" for each in holdout)
            peer = options.peers, "-P", PEERS_SCRIPT.resolve(), "mostlyai-holdout" if holdout else "mostlyai", folder
            commands = ours, (*peer, real, release, *holdout)
            rounds = [[measure(*command, folder=folder) for command in commands] for _ in range(n_rounds)]
            (seconds, memory), (theirs, _) = np.median(rounds, axis=0)
            row(name, "yes" if holdout else "no", theirs, seconds, theirs / seconds, memory, *_stages(folder))


def six(options: Namespace) -> None:
    header("Holdout", "One release, s", "Six, s", "Six over one")
    adult = options.data.resolve() / "adult"
    releases = [adult / f"releases/{name}.csv.gz" for name in SIX_RELEASES]
    with scratch() as folder:
        for name, extra in {"no": (), "yes": ("--holdout", adult / "holdout.csv.gz")}.items():
            one = measure(DRE, "evaluate", adult / "real.csv.gz", releases[0], *extra, folder=folder).seconds
            together = measure(DRE, "compare", adult / "real.csv.gz", *releases, *extra, folder=folder).seconds
            row(name, one, together, together / one)


def large(options: Namespace) -> None:
    """`--earlier` is the `dre` command of commit 5f883be."""
    header("A side", "Earlier, s", "Now, s", "Share of the time", "GB", "Earlier score", *STAGES)
    seconds = []
    for n_rows, n_columns in (1_000_000, 30), (2_000_000, 30), (50_000, 500):
        with scratch() as folder:
            write_tables(folder, round(n_rows * options.scale), n_columns)
            earlier = measure(options.earlier, *EVALUATE[1:], folder=folder).seconds
            earlier_score, _ = score_and_stages(folder)
            now, memory = measure(*EVALUATE, folder=folder)
            name = f"{n_rows * options.scale:,.0f} rows by {n_columns}"
            row(name, earlier, now, now / earlier, memory, earlier_score, *_stages(folder))
            seconds.append((earlier, now))
    earlier, now = np.subtract(seconds[1], seconds[0])
    row("The second million", earlier, now, now / earlier, *[""] * 5)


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
    with scratch() as folder:
        write_tables(folder, 50_000, 8, 50_000)
        row("8 columns and one of 50,000 levels", *measure(*EVALUATE, folder=folder), *score_and_stages(folder))
