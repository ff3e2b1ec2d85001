"""The order of the stages for linked tables: each table goes through the pipeline, and then the units as wholes."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from dre import stages
from dre.executor import Executor, Later
from dre.io.databases import Database, Input
from dre.io.sources import Source
from dre.linked.gathering import keys_of, referred_to
from dre.linked.layout import Layout, Sources
from dre.linked.merging import input_records
from dre.passes import Ingestion
from dre.pipeline import TRAINING_THREADS, Outcome, fit_units, run_pipeline
from dre.reports.report import Report
from dre.settings import Settings
from dre.units.views import views_of

Samples = dict[str, dict[str, Later]]  # These are by table and role.


class LinkedOutcome(NamedTuple):
    """`outcomes` are by table, and `units` has the aggregate and the test of the release's units by their table."""

    report: Report
    layout: Layout
    sources: Sources
    outcomes: Mapping[str, Outcome]
    units: Mapping[str, tuple[Later, Later]]


def report_on(run: Executor, inputs: Mapping[str, Input], settings: Settings) -> Report:
    """The report on a table or on a database, given by role."""
    if databases := {role: each for role, each in inputs.items() if isinstance(each, Database)}:
        return run_linked(run, databases, settings).report
    return run_pipeline(run, {role: each for role, each in inputs.items() if isinstance(each, Source)}, settings).report


def run_linked(run: Executor, databases: Mapping[str, Database], settings: Settings) -> LinkedOutcome:
    # Count along the links, and work out whose each row is. Bad links end the run here.
    layout, sources = run.here(stages.lay_out, databases, settings)
    others = [role for role in databases if role != "real"]

    # Judge each table's single rows. A lookup, or a table with too few units, is only sampled.
    judged = [name for name, table in layout.tables.items() if table.has_models("synthetic") or name == layout.main]
    outcomes, samples = {}, Samples()
    for name, table in layout.tables.items():
        if name in judged:
            own = {role: each for role, each in sources[name].items() if role != "holdout" or table.has_models(role)}
            outcomes[name] = run_pipeline(run, own, table.settings, among=len(judged))
        samples[name] = dict(outcomes[name].samples) if name in judged else {}
        for role in (role for role in databases if role not in samples[name]):
            samples[name][role] = Ingestion(run, sources[name][role], table.settings).grouped(run, table.grouping)

    # Judge whole units, with their rows in every table and the rows that those refer to.
    references, trees = _references(run, layout, sources, samples), dict[str, dict[str, tuple[Later, Later]]]()
    for role in others:
        pairs = [{name: (own["real"], own[role]) for name, own in each.items()} for each in (samples, references)]
        roots = [root for root in layout.roots if layout.tables[root].has_models(role)]
        censuses = {root: run(stages.take_linked_census, layout, root, *pairs) for root in roots}
        views = {root: run.fetch(each, views_of) for root, each in censuses.items()}
        fitted = {name: each.fitted[role] for name, each in outcomes.items() if role in each.fitted}
        with run.side_by_side(TRAINING_THREADS):
            trees[role] = {
                root: fit_units(
                    run, each, views[root], {name: fitted[name] for name in layout.tree(root) if name in fitted}
                )
                for root, each in censuses.items()
            }

    # Run the checks on the database, and report. The tables' scores of their rows stay in this process.
    judged_units = {
        role: {root: tuple(map(run.fetch, each)) for root, each in own.items()} for role, own in trees.items()
    }
    for source in (source for own in sources.values() for source in own.values()):
        source.check_unchanged()
    reports = {name: each.report for name, each in outcomes.items()}
    report: Report = run.here(stages.merge_reports, layout, reports, judged_units)
    report = report.with_provenance(**input_records(databases, layout), timings=run.timings())
    return LinkedOutcome(report, layout, sources, outcomes, trees["synthetic"])


def _references(run: Executor, layout: Layout, sources: Sources, samples: Samples) -> Samples:
    """The rows that the samples refer to. A table that is larger than its sample is read again for them."""
    found = Samples()
    for name in referred_to(layout):
        table, found[name] = layout.tables[name], dict(samples[name])
        for role in (role for role, n_rows in table.n_rows.items() if n_rows > layout.settings.training_rows):
            wanted = [
                (link.key, run.fetch(each[link.child][role], partial(keys_of, link.foreign_key)))
                for link in layout.counts
                for each in (samples, found)
                if link.parent == name and link.child in each
            ]
            found[name][role] = run.here(stages.gather_parents, sources[name][role], wanted, table.settings)
    return found
