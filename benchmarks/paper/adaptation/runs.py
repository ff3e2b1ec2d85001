"""The units of one source, target and seed: the candidate networks, the density ratios, and the test labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from torch import Tensor, nn

from benchmarks.paper.adaptation import images, networks, sensors, text
from benchmarks.paper.adaptation.domains import Domain
from benchmarks.paper.adaptation.methods import METHODS
from benchmarks.paper.adaptation.training import Adaptation, outputs, train
from benchmarks.paper.candidates import CENTRES, LambdaPath
from benchmarks.paper.presets import Kind
from benchmarks.paper.units import Unit
from dre.models.arrays import Array, Floats
from dre.models.devices import placed
from dre.models.losses import LOSSES
from dre.settings import Settings

RATIO_RULES = ("select", "aggregate")


@dataclass(frozen=True)
class Modality:
    load: Callable[[Path, str, str], tuple[Domain, Domain]]
    features: Callable[[int], nn.Module]  # from the size of the inputs' second axis
    batch_rows: int  # from each domain


MODALITIES: dict[Kind, Modality] = {
    "text": Modality(text.load_reviews, networks.text_features, 128),
    "sensors": Modality(sensors.load_subjects, networks.sensor_features, 32),
    "images": Modality(images.load_images, networks.image_features, 128),
}


@dataclass(frozen=True)
class Scenario:
    kind: Kind
    folder: Path
    source: str
    target: str
    epochs: int
    seed: int

    def domains(self) -> tuple[Domain, Domain]:
        return _load(self.kind, self.folder, self.source, self.target)

    def trained(
        self, inputs: Array, labels: Array, adapt: Callable[[int], Adaptation] | None = None
    ) -> networks.Network:
        """`adapt` takes the number of classes. A scenario's networks all start from the same weights."""
        modality, n_classes = MODALITIES[self.kind], int(labels.max()) + 1
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            network = networks.Network(modality.features(inputs.shape[1]), n_classes)
            adaptation = adapt(n_classes) if adapt else None
            train(network, _tensor(inputs), _tensor(labels), self.epochs, modality.batch_rows, adaptation)
        return network


@dataclass(frozen=True)
class Candidate(Unit):
    """Without a method, the source-only network. It is also every method's candidate at multiplier 0."""

    scenario: Scenario
    method: str | None = None
    multiplier: float = 0.0

    runs_on_gpu = True

    def compute(self) -> pd.DataFrame:
        """Class probabilities of the source's test rows, then of the target's."""
        source, target = self.scenario.domains()

        def adapt(n_classes: int) -> Adaptation:
            return Adaptation(METHODS[str(self.method)](n_classes), self.multiplier, _tensor(target.train))

        network = self.scenario.trained(source.train, source.train_labels, adapt if self.method else None)
        logits = np.vstack([outputs(network, _tensor(domain.test)) for domain in (source, target)])
        return pd.DataFrame(softmax(logits, axis=1)).rename(columns=str)


@dataclass(frozen=True)
class Ratios(Unit):
    scenario: Scenario

    runs_on_gpu = True

    def compute(self) -> pd.DataFrame:
        """Target over source at the source's test rows, from the features of a network that tells the two apart."""
        source, target = self.scenario.domains()
        is_target = np.repeat([0, 1], [len(source.train), len(target.train)])
        features = self.scenario.trained(np.concatenate([source.train, target.train]), is_target).features
        real, synthetic, scored = (
            outputs(features, _tensor(rows)) for rows in (target.train, source.train, source.test)
        )
        ratios: dict[str, Floats] = {}
        for loss in LOSSES:
            settings = Settings(models=("kernel",), loss=loss, centres=CENTRES, seed=self.scenario.seed)
            path = LambdaPath.fit(real, synthetic, scored, settings)
            ratios |= {f"{rule} {loss}": path.ratios(path.weights(combine=rule)) for rule in RATIO_RULES}
        return pd.DataFrame(ratios)


@dataclass(frozen=True)
class Labels(Unit):
    """The only unit that touches the target's labels."""

    scenario: Scenario

    def compute(self) -> pd.DataFrame:
        source, target = self.scenario.domains()
        sides = [pd.DataFrame({"label": each.test_labels, "is_target": each is target}) for each in (source, target)]
        return pd.concat(sides, ignore_index=True)


@lru_cache(maxsize=1)  # a scenario's units come one after another
def _load(kind: Kind, folder: Path, source: str, target: str) -> tuple[Domain, Domain]:
    return MODALITIES[kind].load(folder, source, target)


def _tensor(values: Array) -> Tensor:
    return torch.asarray(placed(values, "auto"))
