"""The accuracy of each way of combining a scenario's candidates."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.paper.adaptation.methods import METHODS
from benchmarks.paper.adaptation.runs import Candidate, Labels, Ratios, Scenario
from benchmarks.paper.units import Unit
from dre import ImportanceWeightedEnsemble, ImportanceWeightedValidation

FINE_CUT = 0.001

COMBINERS = {
    "ensemble": ImportanceWeightedEnsemble(),
    "fine ensemble": ImportanceWeightedEnsemble(rcond=FINE_CUT),
    "validation": ImportanceWeightedValidation(),
}


def units_of(scenario: Scenario, multipliers: Sequence[float]) -> list[Unit]:
    networks = [unit for method in METHODS for unit in _candidates(scenario, method, multipliers)]
    return [Labels(scenario), Ratios(scenario), *networks]


def score(scenario: Scenario, multipliers: Sequence[float], results: Path) -> Iterator[dict[str, object]]:
    """A record for each method and combiner. Half of each test split fits the weights, and the rest is scored."""
    rows, ratios = Labels(scenario).load(results), Ratios(scenario).load(results).assign(uniform=1.0)
    labels, rng = rows["label"].to_numpy(), np.random.default_rng(scenario.seed)
    (source, own), (target, scored) = (
        np.array_split(rng.permutation(np.flatnonzero(side)), 2) for side in (~rows["is_target"], rows["is_target"])
    )

    def accuracy(predicted: np.ndarray) -> float:
        return float(np.mean(predicted == labels[scored]))

    for method in METHODS:
        probabilities = np.stack([unit.load(results) for unit in _candidates(scenario, method, multipliers)], axis=1)
        singles = [accuracy(each) for each in probabilities[scored].argmax(axis=2).T]
        baselines = {
            "own domain": float(np.mean(probabilities[own, 0].argmax(axis=1) == labels[own])),
            "source only": singles[0],
            "best candidate": max(singles),
            "average": accuracy(probabilities[scored].mean(axis=1).argmax(axis=1)),
        }
        for name, model in COMBINERS.items():
            accuracies, shares = {}, {}
            for weighting, values in ratios.iloc[source].items():
                model.fit(probabilities[source], labels[source], target=probabilities[target], ratios=values)
                accuracies[weighting] = accuracy(model.predict(probabilities[scored]))
                shares[f"effective {weighting}"] = model.effective_rows_ / len(source)
            place = {"pair": f"{scenario.source}>{scenario.target}", "method": method, "combiner": name}
            yield place | baselines | accuracies | shares | {"rank": getattr(model, "rank_", np.nan)}


def _candidates(scenario: Scenario, method: str, multipliers: Sequence[float]) -> list[Candidate]:
    return [Candidate(scenario), *(Candidate(scenario, method, multiplier) for multiplier in multipliers)]
