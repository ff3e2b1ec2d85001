"""The stages of an evaluation. `dre.evaluate` and the Prefect flow both call these, and so agree.

Between `encode` and `combine`, each model family prepares, trains and scores: see `dre.models.family`.
"""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from dre.measures import two_sample
from dre.measures.blame import EXPLAINED_ROWS
from dre.measures.copying import Copying, copying
from dre.measures.divergences import Utility, score
from dre.measures.propensity import NEIGHBOUR_ROWS
from dre.measures.scorecard import Scorecard, diagnose, scorecard
from dre.measures.verdict import verdict
from dre.models.family import Candidates
from dre.models.folds import split_into_folds
from dre.models.losses import LOSSES
from dre.models.portfolio import Aggregate, aggregate
from dre.models.rows import Sample
from dre.reports.schema import Copies, InputRecord, ModelResult, Provenance, Report
from dre.settings import Settings
from dre.tables.encoded import Encoded, encode_tables
from dre.tables.raw import RawTable
from dre.tables.sources import read_table
from dre.version import code_version

ingest = read_table

LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "lightgbm")


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two tables, ready for the models."""

    encoded: Encoded
    sample: Sample
    real: InputRecord
    synthetic: InputRecord
    settings: Settings

    @property
    def n_copies(self) -> int:
        return int(self.encoded.copies.max()) + 1


def encode(real: RawTable, synthetic: RawTable, settings: Settings) -> Comparison:
    encoded = encode_tables(real, synthetic, settings)
    digest = None if synthetic.digest == real.digest else synthetic.digest
    return Comparison(
        encoded,
        split_into_folds(encoded.pooled, settings),
        InputRecord(file_name=real.file_name, rows=len(real)),
        InputRecord(file_name=synthetic.file_name, rows=len(synthetic), sha256=digest),
        settings,
    )


def encode_holdout(real: RawTable, holdout: RawTable, settings: Settings) -> Comparison:
    return encode(real, holdout, settings.model_copy(update={"copies": None, "by": None, "target": None}))


def one_copy(comparison: Comparison, index: int) -> Comparison:
    """The real table against one copy of the release, for its score alone."""
    rows = np.concatenate([np.ones(comparison.sample.n_real, bool), comparison.encoded.copies == index])
    return replace(comparison, sample=split_into_folds(comparison.sample.among(rows), comparison.settings))


def combine(comparison: Comparison, candidates: Sequence[Candidates]) -> Aggregate:
    """A report needs only the held-out ratios, so the models themselves are dropped here."""
    return replace(aggregate(comparison.sample, candidates, comparison.settings), parts=[])


def run_test(comparison: Comparison) -> two_sample.TwoSampleTest:
    return two_sample.two_sample_test(comparison.sample, comparison.settings)


def check_copying(comparison: Comparison) -> Copying:
    return copying(comparison.sample, comparison.encoded.repeats, comparison.settings)


def score_copy(comparison: Comparison, fitted: Aggregate) -> Utility:
    return score(comparison.sample, fitted.held_out_log_ratios)


@dataclass(frozen=True, repr=False)
class Measured:
    table: InputRecord
    card: Scorecard


def measure(comparison: Comparison, fitted: Aggregate, test: two_sample.TwoSampleTest, copied: Copying) -> Measured:
    card = scorecard(comparison.sample, fitted.held_out_log_ratios, test, copied, comparison.settings)
    return Measured(comparison.synthetic, card)


def report(
    comparison: Comparison,
    fitted: Aggregate,
    measured: Measured,
    holdout: Measured | None,
    copies: Sequence[Utility],
) -> Report:
    sample, settings, card = comparison.sample, comparison.settings, measured.card
    diagnosis, weights = diagnose(comparison.encoded, sample, fitted.held_out_log_ratios, card, settings)
    scores = [copy.score for copy in copies]
    without_hash = {"sha256": None}
    provenance = Provenance(
        real=comparison.real,
        synthetic=measured.table.model_copy(update={} if card.copying.flagged is False else without_hash),
        holdout=holdout and holdout.table.model_copy(update=without_hash),
        simulated=False,
        sampling=_sampling(sample, settings),
        settings=settings.model_dump(mode="json"),
        seed=settings.seed,
        aggregate_loss=next(name for name, loss in LOSSES.items() if type(loss) is type(fitted.loss)),
        clipped_share=fitted.clipped_share,
        versions={
            "dre": code_version(),
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        timings={},
        flow_run=None,
    )
    return Report(
        verdict=verdict(card.utility, card.copying, diagnosis.findings, copies, min(sample.effective_rows()), settings),
        **dict(card),
        **dict(diagnosis),
        holdout=holdout and holdout.card,
        copies=Copies(scores=list(copies), mean=np.mean(scores), standard_deviation=np.std(scores, ddof=1))
        if copies
        else None,
        models=[
            ModelResult(
                **vars(member.info),
                weight=member.weight,
                held_out_risk=member.held_out_risk,
                clipped_share=member.clipped_share,
            )
            for member in fitted.members
        ],
        provenance=provenance,
    ).with_rows(fitted.held_out_log_ratios, weights)


def timings(spans: Sequence[tuple[str, float]]) -> dict[str, float]:
    return {stage: round(sum(seconds for name, seconds in spans if name == stage), 3) for stage, _ in spans}


def _sampling(sample: Sample, settings: Settings) -> list[str]:
    limits = {
        "Trees, networks and the aggregation weights train on": settings.training_rows,
        "The test's kernels and moments use": settings.test_rows,
        "The test's trees use": two_sample.TREE_ROWS,
        "The copying check seeks neighbours, among all real rows, for": settings.copy_rows,
        "Blame is measured on": EXPLAINED_ROWS,
        "KL by nearest neighbours uses": NEIGHBOUR_ROWS,
    }
    largest = max(map(len, sample.sides))
    return [f"{what} at most {limit:,} rows a side." for what, limit in limits.items() if largest > limit]
