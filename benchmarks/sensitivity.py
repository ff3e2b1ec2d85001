"""How much the score finds in other people's releases, and in planted faults and copies."""

from argparse import Namespace

import numpy as np
import pandas as pd

import dre
from benchmarks.common import header, public_table, row


def releases(options: Namespace) -> None:
    header("Real", "Release", "Tuned trees", "dre", "Verdict", "Copied", "Error of means", "Weighted", "Recommended")
    for pair in pd.read_csv(options.data / "baseline.csv").itertuples():
        paths = options.data / pair.real, options.data / pair.synthetic
        report = dre.evaluate(*paths)
        real, release = (pd.read_csv(path).select_dtypes("number") for path in paths)
        errors = (
            (np.abs(np.average(release[real.columns], 0, weights) - real.mean()) / real.std()).mean()
            for weights in (None, report.weights)
        )
        names = paths[0].parent.name, paths[1].name.split(".")[0]
        found = f"{pair.trees_js:.4f}", f"{report.divergences.jensen_shannon:.4f}"
        row(*names, *found, report.verdict.status, report.copying.share, *errors, report.repair.recommended)


def faults(options: Namespace) -> None:
    real, holdout = (public_table(options.data, f"adult/{name}") for name in ("real", "holdout"))
    rng, three = np.random.default_rng(0), ["sex", "relationship", "marital-status"]
    shuffled = holdout.apply(lambda column: rng.permutation(column.to_numpy()))
    cases = {
        "Every column shuffled": shuffled,
        "Sex, relationship and marital status alone, shuffled": shuffled[three],
        "Capital gain zeroed": holdout.assign(**{"capital-gain": 0}),
        "Everyone over 59 dropped": holdout[holdout["age"] <= 59],
        "Second-largest race dropped": holdout[holdout["race"] != holdout["race"].value_counts().index[1]],
    }
    header("Adult's holdout with", "Score", "Verdict")
    for name, release in cases.items():
        report = dre.evaluate(real[release.columns], release)
        row(name, f"{report.utility.score:.3f}", report.verdict.status)


def copies(options: Namespace) -> None:
    real, holdout, gretel, flipped = (
        public_table(options.data, f"adult/{name}")
        for name in ("real", "holdout", "releases/gretel", "releases/flip10")
    )
    rng, numeric = np.random.default_rng(0), real.select_dtypes("number").columns
    tenth, half = real.sample(frac=0.1, random_state=0), len(real) // 2

    def with_noisy_tenth(deviations: float) -> pd.DataFrame:
        noise = rng.normal(size=(len(tenth), len(numeric))) * deviations * real[numeric].std().to_numpy()
        return pd.concat([holdout[len(tenth) :], tenth.assign(**(tenth[numeric] + noise))])

    cases = {
        "A copy": real,
        "flip10": flipped,
        "10% exact copies": with_noisy_tenth(0),
        **{f"10% copies with noise of {size} deviations": with_noisy_tenth(size) for size in (0.01, 0.05, 0.1)},
        "Half gretel, half holdout": pd.concat([gretel[:half], holdout[:half]]),
        "Half gretel, half copies": pd.concat([gretel[:half], real.sample(half, random_state=0)]),
    }
    header("Release of Adult", "Copied", "Flagged", "Divergence", "Verdict")
    for name, release in cases.items():
        report = dre.evaluate(real, release)
        row(
            name, report.copying.share, report.copying.flagged, report.divergences.jensen_shannon, report.verdict.status
        )
