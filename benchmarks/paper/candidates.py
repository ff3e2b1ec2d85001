"""One fit of dre's models for every lambda, from which each way of combining them is derived."""

from dataclasses import dataclass, replace

import numpy as np

from dre.features.encoder import Encoder
from dre.io.opening import open_table
from dre.io.sampling import sample_table
from dre.models.arrays import Floats
from dre.models.family import Candidates
from dre.models.portfolio import AnyFamily, aggregate, families, fit_family
from dre.models.samples import Sample
from dre.settings import Settings

CENTRES = 1_000  # the same for every loss, so that they compare


@dataclass(frozen=True, repr=False)
class LambdaPath:
    """The stages of `dre.DensityRatio`, stopped before the models are combined."""

    settings: Settings
    sample: Sample
    candidates: Candidates
    offsets: Floats  # (scored rows, models), from the neutral score

    @classmethod
    def fit(
        cls, real: Floats, synthetic: Floats, scored: Floats, settings: Settings, single_split: bool = False
    ) -> LambdaPath:
        real_sample, synthetic_sample, scored_sample = (
            sample_table(open_table(table, role), settings)
            for role, table in {"real": real, "synthetic": synthetic, "scored": scored}.items()
        )
        comparison, _ = Encoder.of(real_sample, settings).compare(synthetic_sample, settings, describe=False)
        sample = comparison.sample
        (family,) = families(settings)
        sample, candidates = _fit_one_fold(family, sample) if single_split else (sample, fit_family(family, sample))
        rows = comparison.encoding.transform(scored_sample.rows, settings)
        return cls(settings, sample, candidates, candidates.predict(rows).astype(np.float64))

    def weights(self, **changes: object) -> Floats:
        """Each model's weight under other settings for combining, such as `combine="select"`."""
        members = aggregate(self.sample, [self.candidates], self.settings.model_copy(update=changes)).members
        return np.array([member.weight for member in members])

    def ratios(self, weights: Floats) -> Floats:
        return np.exp(self.candidates.loss.log_ratio(self.offsets @ weights))

    def ratios_as_printed(self) -> Floats:
        loss = self.candidates.loss
        scores = loss.neutral_score + self.candidates.held_out.astype(np.float64)
        _, curvatures = loss.derivatives(self.sample.labels, scores[:, 0])  # of the least regularised model
        weights = weights_as_printed(scores, self.sample.labels, self.sample.balanced_weights() * curvatures)
        return np.exp(loss.log_ratio((loss.neutral_score + self.offsets) @ weights - loss.neutral_score))


def weights_as_printed(scores: Floats, labels: Floats, row_weights: Floats) -> Floats:
    """The paper's Algorithm 1: G^-1 r, with G = mean(h f f') and r = mean(h f y). That regresses y on f."""
    roots = np.sqrt(row_weights)
    return np.linalg.lstsq(scores * roots[:, None], labels * roots, rcond=1e-6)[0]  # the scores are float32


def _fit_one_fold(family: AnyFamily, sample: Sample) -> tuple[Sample, Candidates]:
    """The paper's split: the first fold validates and the others train, with no rotation."""
    shared = family.prepare(replace(sample, n_folds=1))
    fits = [family.train(shared, variant) for variant in family.variants().values()]
    held_out = sample.among(sample.folds == 0)
    validation = Sample(**vars(held_out), folds=np.zeros(len(held_out), int), n_folds=1)
    return validation, family.score(validation, fits)
