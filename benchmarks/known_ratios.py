"""Error and speed on Gaussian mixtures whose ratio is known, beside the paper's solver and densratio."""

import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.common import header, row, timed
from benchmarks.mixtures import Problem, draw_problem
from benchmarks.paper_solver import fit_full_kernel
from dre import DensityRatio
from dre.models.arrays import Floats

ROWS = 2_500
PEERS_SCRIPT = Path(__file__).with_name("peers.py")


def _fit(problem: Problem, **parameters: object) -> tuple[Floats, float]:
    model, seconds = timed(lambda: DensityRatio().set_params(**parameters).fit(problem.real, problem.synthetic))
    return model.ratio(problem.test_rows), seconds


def solver(options: Namespace) -> None:
    header(
        "Mixture", "Paper's solver, s", "dre, s", "Times faster", "Error over the paper's", "Over all rows as centres"
    )
    for seed in range(10, 10 + max(1, round(2 * options.scale))):
        problem = draw_problem(50, ROWS, seed)
        paper, paper_seconds = timed(
            partial(fit_full_kernel, problem.real, problem.synthetic, np.random.default_rng(0))
        )
        ratios, seconds = _fit(problem, models="kernel", loss="lr")
        exact, _ = _fit(problem, models="kernel", loss="lr", centres=2 * ROWS)
        error, *others = (problem.error("lr", each) for each in (ratios, paper(problem.test_rows), exact))
        row(seed, paper_seconds, seconds, paper_seconds / seconds, *(error / other for other in others))


def _densratio(python: Path, problem: Problem) -> tuple[Floats, float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "problem.npz"), real=problem.real, synthetic=problem.synthetic, rows=problem.test_rows)
        subprocess.run([python, "-P", PEERS_SCRIPT, "densratio", folder], check=True)
        answer = np.load(Path(folder, "answer.npz"))
        return answer["ratios"], float(answer["seconds"])


def peer(options: Namespace) -> None:
    header(
        "Dimensions",
        "Estimator",
        "SQ error (geometric mean)",
        "Over densratio's",
        "Mean error",
        "Seconds",
        "Times as fast",
    )
    for dimensions in (5, 50):
        problems = [draw_problem(dimensions, ROWS, seed) for seed in range(10, 10 + round(6 * options.scale))]
        estimators: dict[str, Callable[[Problem], tuple[Floats, float]]] = {
            "densratio": partial(_densratio, options.peers),
            "dre": _fit,
            "dre, best single model": partial(_fit, combine="select"),
            "dre, one kernel with SQ": partial(_fit, models="kernel"),
        }
        reference = pace = 0.0
        for name, estimator in estimators.items():
            ratios, seconds = zip(*map(estimator, problems), strict=True)
            errors = [problem.error("sq", each) for problem, each in zip(problems, ratios, strict=True)]
            error, median = gmean(errors), np.median(seconds)
            reference, pace = reference or error, pace or median
            row(dimensions, name, error, error / reference, np.mean(errors), median, pace / median)
