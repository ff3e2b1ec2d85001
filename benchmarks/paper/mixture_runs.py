"""One draw from one pair of mixtures, and the error of each way of combining the models fitted to it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from benchmarks.mixtures import draw_problem
from benchmarks.paper.candidates import CENTRES, LambdaPath
from benchmarks.paper.units import Unit
from dre.models.family import LAMBDAS
from dre.models.losses import LOSSES
from dre.settings import LossName, Settings


@dataclass(frozen=True)
class MixtureDraw(Unit):
    family: Literal["kernel", "network"]
    dimensions: int
    rows: int  # a side, for training and validation
    mixture: int
    draw: int

    def compute(self) -> pd.DataFrame:
        """A row for each loss and rule, with twice the Bregman error. The rule "single" has a row for each lambda."""
        problem = draw_problem(self.dimensions, self.rows, self.mixture, self.draw)
        is_network = self.family == "network"
        losses: list[LossName] = ["lr"] if is_network else list(LOSSES)
        records = []
        for loss in losses:
            settings = Settings(models=(self.family,), loss=loss, centres=CENTRES, seed=self.draw)
            # Five networks for each lambda would take four times as long as all the kernel models together.
            path = LambdaPath.fit(problem.real, problem.synthetic, problem.test_rows, settings, single_split=is_network)
            weights = path.weights()
            ratios = {
                "constant": np.ones(len(problem.test_rows)),
                "select": path.ratios(path.weights(combine="select")),
                "average": path.ratios(path.weights(combine="average")),
                "aggregate": path.ratios(weights),
                "unconstrained": path.ratios(path.weights(nonnegative=False)),
                "printed": path.ratios_as_printed(),
            }
            estimates = [({"rule": rule}, each) for rule, each in ratios.items()] + [
                ({"rule": "single", "strength": strength, "weight": weight}, path.ratios(alone))
                for strength, weight, alone in zip(LAMBDAS, weights, np.eye(len(weights)), strict=True)
            ]
            records += [{"loss": loss, "error": 2 * problem.error(loss, each), **keys} for keys, each in estimates]
        return pd.DataFrame(records)
