"""How much the score finds in other people's releases, and in planted faults and copies."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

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


def _correlated(n_rows: int, n_columns: int, correlation: float, rng: np.random.Generator) -> pd.DataFrame:
    """Independent normals, but for the two in the middle."""
    numbers, middle = rng.normal(size=(n_rows, n_columns)), n_columns // 2
    numbers[:, middle] = correlation * numbers[:, middle - 1] + np.sqrt(1 - correlation**2) * numbers[:, middle]
    return pd.DataFrame(numbers).add_prefix("x")


def needle(options: Namespace) -> None:
    header("Rows a side", "Lost correlation", "Among 8 columns", "Among 500", "Ratio", "Blame on the pair")
    for n_rows, correlation in (5_000, 0.8), (5_000, 0.4), (20_000, 0.8):
        rng = np.random.default_rng(n_rows)
        real, release = (_correlated(n_rows, 500, each, rng) for each in (correlation, 0))
        few, many = (dre.evaluate(real.iloc[:, kept], release.iloc[:, kept]) for kept in (slice(246, 254), slice(500)))
        found = [report.divergences.jensen_shannon for report in (few, many)]
        blame = sum(column.blame for column in many.columns if column.name in ("x249", "x250"))
        row(f"{n_rows:,}", correlation, *found, found[1] / found[0], float(blame))


def _chained(titles: Sequence[str], rng: np.random.Generator) -> list[str]:
    """As many titles, in which each word is drawn from those that follow the one before it."""
    followers = defaultdict(list)
    for title in titles:
        for word, follower in pairwise(["", *title.split(), ""]):
            followers[word].append(follower)

    def words(word: str = "") -> Iterator[str]:
        while word := followers[word][rng.integers(len(followers[word]))]:
            yield word

    return [" ".join(words()) for _ in titles]


def text(options: Namespace) -> None:
    rng, listings = np.random.default_rng(0), public_table(options.data, "london-listings/real")
    header("Titles in the other half", "Rows a side", "Score", "Fidelity", "Verdict", "Most blamed")
    for n_rows in 3_000, len(listings) // 2:
        rows = listings.sample(2 * n_rows, random_state=rng)
        real, other = rows[:n_rows], rows[n_rows:]
        titles = other["title"].fillna("").tolist()
        cases = {
            "As they are": titles,
            "Shuffled among the rows": rng.permutation(titles),
            "Jumbled word by word": [" ".join(rng.permutation(title.split())) for title in titles],
            "From a chain of word pairs": _chained(titles, rng),
        }
        for name, changed in cases.items():
            report = dre.evaluate(real, other.assign(title=changed))
            worst, statuses = (
                max(report.columns, key=lambda each: each.blame),
                (report.verdict.checks[0], report.verdict),
            )
            score = f"{report.utility.score:.3f}"
            row(name, f"{n_rows:,}", score, *(each.status for each in statuses), worst.name if worst.blame else "")
