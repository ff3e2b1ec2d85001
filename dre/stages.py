"""The stages of an evaluation. Each is a plain function, which an executor runs here or as a task on a cluster.

`dre.pipeline` gives their order.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from pandas import unique

from dre import scoring
from dre.checks.disclosure.joining import Tallies
from dre.checks.disclosure.plan import Searched, search_samples
from dre.checks.evidence import Evidence
from dre.checks.fidelity.attribution import BLAME_LEVEL, Part, attribute
from dre.checks.fidelity.divergences import Utility, score
from dre.checks.fidelity.ratios import Ratios
from dre.checks.fidelity.two_sample import TwoSampleTest, two_sample_test
from dre.checks.registry import CHECKS
from dre.checks.summary import Summary
from dre.errors import InputError, ReleaseError
from dre.features.comparison import Comparison
from dre.features.encoder import Encoder, with_clusters
from dre.io import sampling
from dre.io.databases import Database
from dre.io.grouping import Grouping
from dre.io.partitions import Partition
from dre.io.sampling import Outline, Sampled
from dre.io.sources import Source
from dre.io.unit_column import find_grouping
from dre.linked import gathering, layout, merging
from dre.linked.gathering import Pairs
from dre.linked.judging import Trees
from dre.linked.layout import Layout, Sources
from dre.models import portfolio
from dre.models.arrays import Ints
from dre.models.family import Candidates
from dre.models.folds import split_into_folds
from dre.models.portfolio import Aggregate, AnyFamily
from dre.reports.assembly import assemble
from dre.reports.report import Report
from dre.reports.schema import InputRecord
from dre.scoring import Fitted, Scored
from dre.settings import Settings
from dre.units import views
from dre.units.census import Census
from dre.units.members import Node, checked_order
from dre.units.views import Seen, View
from dre.units.wholes import Wholes

Stage = Callable[..., Any]


@dataclass(frozen=True)
class Names:
    """What a stage is called. Both are templates, which may use the stage's parameters."""

    task: str  # A run of the stage has this name in Prefect.
    timing: str  # The report counts its seconds under this name.


STAGES: dict[Stage, Names] = {}


def stage[Function: Stage](task: str, timing: str | None = None) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        STAGES[function] = Names(task, timing or task)
        return function

    return register


def timing_name(function: Stage, arguments: Sequence[Any]) -> str:
    return STAGES[function].timing.format(**signature(function).bind(*arguments).arguments)


@stage("survey links", "ingest")
def lay_out(databases: Mapping[str, Database], settings: Settings) -> tuple[Layout, Sources]:
    return layout.lay_out(databases, settings)


@stage("gather parents", "ingest")
def gather_parents(source: Source, wanted: Sequence[tuple[str, Ints]], settings: Settings) -> Sampled:
    rows = gathering.rows_with_keys(source, wanted, settings)
    return Sampled(rows, Outline(len(rows), None))


@stage("locate {source.role}", "ingest")
def locate(source: Source) -> Source:
    """Put the list of a table's files on the cluster once, so that the task of each partition need not carry it."""
    return source


@stage("ingest {name}", "ingest")
def ingest(
    source: Source, partition: Partition | None, table_rows: int, settings: Settings, name: str, is_remote: bool
) -> Sampled | None:
    """Sample one partition, or a whole table. A worker that cannot reach the files gives None."""
    if is_remote and not source.is_reachable():
        return None
    if partition is None:
        return sampling.sample_table(source, settings)
    return sampling.sample_partition(source, partition, table_rows, settings)


@stage("merge samples", "ingest")
def merge_samples(parts: Sequence[Sampled], settings: Settings) -> Sampled:
    return sampling.merge_samples(parts, settings)


@stage("find units", "encode")
def find_units(real: Sampled, settings: Settings) -> Grouping | None:
    grouping = find_grouping(real.rows, real.outline.n_rows, settings)
    if checked_order(settings.order, real.rows) and grouping is None:
        raise InputError("The setting order needs units, and no column plainly gives them. Name one with --unit.")
    return grouping


@stage("group {role}", "encode")
def group(sampled: Sampled, grouping: Grouping, settings: Settings, role: str) -> Sampled:
    return sampling.grouped(sampled, grouping, settings, role)


@stage("prepare encoder", "encode")
def prepare_encoder(real: Sampled, settings: Settings, is_reused: bool) -> Encoder:
    return Encoder.of(real, settings, is_reused)


@stage("encode")
def encode(
    encoder: Encoder, other: Sampled, role: str, settings: Settings, describe: bool, n_tables: int = 1
) -> Comparison:
    """Encode the real sample with that of the release or the holdout, and count what a report needs in both."""
    try:
        comparison, cells = encoder.compare(other, settings, describe)
    except InputError as error:
        # Encoding depends on nothing but the tables and the settings, so a release that it refuses stays refused.
        raise (ReleaseError if role == "synthetic" else InputError)(str(error)) from None
    comparison = replace(comparison, n_tables=n_tables)
    learners = {name: check.learn for name, check in CHECKS.items() if check.learn and describe}
    comparison = replace(comparison, learned={name: learn(comparison, cells, role) for name, learn in learners.items()})
    n_real, counts = comparison.sample.n_real, dict(comparison.counts)
    for side, rows in enumerate((slice(n_real), slice(n_real, None))):
        counts |= scoring.count_rows(comparison, side, cells[side], comparison.sample.rows[rows])
    return replace(comparison, counts=counts)


@stage("take copy {index}", "encode")
def take_replicate(comparison: Comparison, index: int) -> Comparison:
    """The real table against one copy of the release. It serves for that copy's score, and for nothing else."""
    rows = np.concatenate([np.ones(comparison.sample.n_real, bool), comparison.replicates == index])
    return replace(comparison, sample=split_into_folds(comparison.sample.among(rows), comparison.settings))


@stage("prepare {family.name}", "{family.name}")
def prepare(family: AnyFamily, comparison: Comparison) -> object:
    return family.prepare(comparison.sample)


@stage("train {family.name} {variant}", "{family.name}")
def train(family: AnyFamily, shared: object, variant: str) -> object:
    return family.train(shared, family.variants()[variant])


@stage("score {family.name}", "{family.name}")
def score_sample(family: AnyFamily, comparison: Comparison, fits: Sequence[object]) -> Candidates:
    return family.score(comparison.sample, fits)


@stage("aggregate")
def aggregate(comparison: Comparison, candidates: Sequence[Candidates]) -> Aggregate:
    return portfolio.aggregate(comparison.sample, candidates, comparison.settings)


@stage("two-sample test", "test")
def run_test(comparison: Comparison) -> TwoSampleTest:
    return two_sample_test(comparison.sample, comparison.settings)


@stage("share out blame", "blame")
def share_out_blame(comparison: Comparison, test: TwoSampleTest) -> dict[str, Part] | None:
    """The test shows early on that there is blame to share out. Otherwise the report does so, if it has to."""
    is_found = test.p_value <= BLAME_LEVEL
    return attribute(comparison.sample, comparison.encoding.sources, comparison.settings.seed) if is_found else None


@stage("seek copies", "copying")
def seek_copies(comparison: Comparison, encoder: Encoder, other: Sampled, holdout: Sampled | None) -> Searched:
    """Search the sampled rows for real people. The other rows are searched with their partitions."""
    cells, _ = encoder.samples(other, comparison.settings)
    return search_samples(
        comparison,
        with_clusters(cells, comparison.clusters),
        holdout.rows if holdout else None,
        comparison.learned["disclosure"],
    )


@stage("gather units", "units")
def take_census(comparison: Comparison, encoder: Encoder, other: Sampled) -> Census:
    """The units of a table that has no links."""
    (real, release), settings = encoder.samples(other, comparison.settings)[0], comparison.settings
    keys = encoder.grouping.keys if encoder.grouping else {}
    with_parts = settings.model_copy(update={"include": encoder.nesting.with_parts(settings.include)})
    node = Node("", (real, release), with_parts, keys, checked_order(settings.order, real))
    return Census.take([node], [unique(real.units), unique(release.units)], settings, comparison.sample.survey_weights)


@stage("gather units of {root}", "units")
def take_linked_census(tables: Layout, root: str, samples: Pairs, references: Pairs) -> Census:
    return gathering.census_of(tables, root, samples, references)


@stage("train units: {view}", "units")
def train_view(census: Census, view: View) -> Seen:
    return views.look(census, view)


@stage("add up rows {table}", "units")
def add_up_rows(census: Census, table: str, comparison: Comparison, model: Aggregate) -> Seen:
    return views.of_single_rows(census, table, comparison.row_numbers, model.held_out_log_ratios)


@stage("aggregate units", "units")
def aggregate_units(census: Census, seen: Sequence[Seen]) -> Wholes:
    return Wholes.of(census, seen)


@stage("two-sample test of units", "test")
def run_unit_test(census: Census) -> TwoSampleTest:
    """A unit's summary has several times as many features as a row, so half as many units take part."""
    return two_sample_test(
        census.sample, census.settings.model_copy(update={"test_rows": census.settings.test_rows // 2})
    )


@stage("score {name}", "score partitions")
def score_partition(
    source: Source | None, partition: Partition, side: int, fitted: Fitted, searched: Mapping[str, Searched], name: str
) -> Scored | None:
    """Read the partition if a source is given. A worker that cannot reach the files gives None."""
    if source is None:
        return scoring.score_partition(partition, filter(None, [partition.cells]), side, fitted, searched)
    if not source.is_reachable():
        return None
    settings = next(comparison.settings for comparison, _ in fitted.values())
    return scoring.score_partition(partition, source.batches_of(partition, settings), side, fitted, searched)


@stage("merge summaries", "score partitions")
def merge_summaries(parts: Sequence[Scored]) -> Scored:
    return Scored.merged(parts)


@stage("score copy", "measure")
def score_replicate(comparison: Comparison, model: Aggregate) -> Utility:
    return score(Ratios.of(comparison.sample, model.held_out_log_ratios))


@stage("report")
def report(
    fitted: Fitted,
    scored: Scored,
    tests: Mapping[str, TwoSampleTest],
    searched: Mapping[str, Searched],
    tallies: Mapping[str, Tallies],
    replicate_scores: Sequence[Utility],
    units: Mapping[str, tuple[Wholes, TwoSampleTest]],
    attributed: Mapping[str, Part] | None,
    inputs: Mapping[str, InputRecord],
) -> Report:
    """Measure the release, and the holdout if there is one, and run every check."""

    def evidence(role: str, holdout: Evidence | None = None) -> Evidence:
        comparison, model = fitted[role]
        summary = Summary.merged([Summary(comparison.counts, searched[role].found), scored.summaries[role]])
        measured = summary, tests[role], searched[role], tallies[role]
        return Evidence(
            comparison, model.held_out_log_ratios, *measured, replicate_scores, holdout, *units.get(role, (None, None))
        )

    holdout = evidence("holdout") if "holdout" in fitted else None
    return assemble(replace(evidence("synthetic", holdout), attributed=attributed), fitted["synthetic"][1], inputs)


@stage("merge reports", "report")
def merge_reports(tables: Layout, reports: Mapping[str, Report], trees: Mapping[str, Trees]) -> Report:
    return merging.merged_report(tables, reports, trees)
