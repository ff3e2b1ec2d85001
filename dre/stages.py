"""The stages of an evaluation. `dre.evaluate` and the Prefect flow both call these, and so agree.

Between `encode` and `combine`, each model family prepares, trains and scores: see `dre.models.family`.
After `combine`, the partitions of a table that is larger than its sample are scored: see `dre.streaming`.
"""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from dre.checks.disclosure.copying import Copying, copy_queries, copying, copying_in_memory
from dre.checks.fidelity import two_sample
from dre.checks.fidelity.blame import EXPLAINED_ROWS
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.propensity import NEIGHBOUR_ROWS
from dre.checks.scorecard import Scorecard, diagnose, scorecard
from dre.checks.verdict import verdict
from dre.columns.raw import Table
from dre.io.sources import read_table
from dre.models.arrays import Floats
from dre.models.family import Candidates
from dre.models.folds import split_into_folds
from dre.models.losses import LOSSES
from dre.models.portfolio import Aggregate, aggregate
from dre.models.rows import Pooled
from dre.reports.schema import Copies, InputRecord, ModelResult, Provenance, Report
from dre.settings import Settings
from dre.streaming import AllRows, Comparison
from dre.version import code_version

ingest = read_table

LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "lightgbm")


def encode(real: Table, synthetic: Table, settings: Settings) -> Comparison:
    return Comparison.of(real, synthetic, settings)


def encode_holdout(real: Table, holdout: Table, settings: Settings) -> Comparison:
    return encode(real, holdout, settings.model_copy(update={"copies": None, "by": None, "target": None}))


def input_records(tables: Mapping[str, Table]) -> dict[str, InputRecord]:
    """A plain hash is given for the release alone, and not if it is the real table."""
    records = {role: InputRecord(file_name=table.sample.file_name, rows=table.n_rows) for role, table in tables.items()}
    if (digest := tables["synthetic"].sample.digest) != tables["real"].sample.digest:
        records["synthetic"] = records["synthetic"].model_copy(update={"sha256": digest})
    return records


def one_copy(comparison: Comparison, index: int) -> Comparison:
    """The real table against one copy of the release, for its score alone."""
    rows = np.concatenate([np.ones(comparison.sample.n_real, bool), comparison.encoded.copies == index])
    return replace(comparison, sample=split_into_folds(comparison.sample.among(rows), comparison.settings))


def combine(comparison: Comparison, candidates: Sequence[Candidates]) -> Aggregate:
    """The models themselves are kept only if rows are left to score."""
    fitted = aggregate(comparison.sample, candidates, comparison.settings)
    return fitted if comparison.encoded.is_sampled else replace(fitted, parts=[])


def run_test(comparison: Comparison) -> two_sample.TwoSampleTest:
    return two_sample.two_sample_test(comparison.sample, comparison.settings)


def check_copying(comparison: Comparison, all_rows: AllRows | None = None) -> Copying:
    encoded, settings = comparison.encoded, comparison.settings
    if all_rows is None:
        return copying_in_memory(comparison.sample, encoded.repeats, settings)
    queries, repeats = copy_queries(comparison.sample, settings), encoded.confirmed(all_rows.tallies).repeats
    return copying(
        all_rows.pooled, all_rows.hashes, encoded.places[queries], all_rows.nearest.__getitem__, repeats, settings
    )


def score_copy(comparison: Comparison, fitted: Aggregate) -> Utility:
    return score(comparison.sample, fitted.held_out_log_ratios)


def measure(
    comparison: Comparison, fitted: Aggregate, all_rows: AllRows | None, test: two_sample.TwoSampleTest, copied: Copying
) -> Scorecard:
    return scorecard(comparison.sample, *_everyone(comparison, fitted, all_rows), test, copied, comparison.settings)


def _everyone(comparison: Comparison, fitted: Aggregate, all_rows: AllRows | None) -> tuple[Pooled, Floats]:
    return (all_rows.pooled, all_rows.log_ratios) if all_rows else (comparison.sample, fitted.held_out_log_ratios)


def report(
    comparison: Comparison,
    fitted: Aggregate,
    all_rows: AllRows | None,
    card: Scorecard,
    holdout: Scorecard | None,
    copies: Sequence[Utility],
    inputs: Mapping[str, InputRecord],
) -> Report:
    sample, settings = comparison.sample, comparison.settings
    encoded = comparison.encoded.confirmed(all_rows.tallies) if all_rows else comparison.encoded
    everyone, log_ratios = _everyone(comparison, fitted, all_rows)
    diagnosis, weights = diagnose(encoded, sample, everyone, log_ratios, card, settings)
    scores = [copy.score for copy in copies]
    provenance = Provenance(
        real=inputs["real"],
        synthetic=inputs["synthetic"].model_copy(update={} if card.copying.flagged is False else {"sha256": None}),
        holdout=inputs.get("holdout"),
        simulated=False,
        sampling=[*_sampling(max(record.rows for record in inputs.values()), settings), *encoded.notes],
        settings=settings.model_dump(mode="json"),
        seed=settings.seed,
        aggregate_loss=next(name for name, loss in LOSSES.items() if isinstance(fitted.loss, type(loss))),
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
        verdict=verdict(
            card.utility,
            card.copying,
            diagnosis.findings,
            encoded.columns,
            copies,
            min(sample.effective_rows()),
            settings,
        ),
        **dict(card),
        **dict(diagnosis),
        holdout=holdout,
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
    ).with_rows(log_ratios, weights)


def timings(spans: Sequence[tuple[str, float]]) -> dict[str, float]:
    return {stage: round(sum(seconds for name, seconds in spans if name == stage), 3) for stage, _ in spans}


def _sampling(largest: int, settings: Settings) -> list[str]:
    limits = {
        "Every row is scored. The models, the column types and the diagnosis use": settings.training_rows,
        "The test's kernels and moments use": settings.test_rows,
        "The test's trees use": two_sample.TREE_ROWS,
        "The copying check seeks neighbours, among all real rows, for": settings.copy_rows,
        "Blame is measured on": EXPLAINED_ROWS,
        "KL by nearest neighbours uses": NEIGHBOUR_ROWS,
    }
    return [f"{what} at most {limit:,} rows a side." for what, limit in limits.items() if largest > limit]
