"""The order of the stages, once. The flow, `dre.evaluate` and `DensityRatio` differ only in their executor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from dre import stages
from dre.executor import Executor, Later
from dre.io.grouping import Grouping
from dre.io.sources import Source
from dre.models.portfolio import families
from dre.passes import Ingestion, Scoring, input_records
from dre.reports.report import Report
from dre.reports.rows import RowScores
from dre.settings import ROWS, Settings
from dre.units.views import View, views_of

# Four stages at once fill the cores while one of them runs Python. A larger sample has memory for two.
TRAINING_THREADS, SIDE_BY_SIDE_CELLS = 4, 20_000_000


class PreparedReal(NamedTuple):
    table: Ingestion
    sample: Later
    encoder: Later
    grouping: Grouping | None


class Compared(NamedTuple):
    """The work on one table beside the real one, up to the second pass. Without a report, the last three are None."""

    table: Ingestion
    fitted: tuple[Later, Later]
    searched: Later | None
    test: Later | None
    units: tuple[Later, Later] | None


class JudgedHoldout(NamedTuple):
    sample: Later
    compared: Compared


@dataclass(frozen=True, repr=False)
class Outcome:
    """`fitted` has each comparison and its model by role, and `samples` has those of a linked table.

    `units` has the aggregate and the test of whole units by role, where those are judged. If the real table was
    prepared beforehand, `holdout` can serve for the next release in place of its source.
    """

    fitted: Mapping[str, tuple[Later, Later]]
    samples: Mapping[str, Later]
    units: Mapping[str, tuple[Later, Later]]
    rows: RowScores
    holdout: JudgedHoldout | None
    _report: Report | None

    @property
    def report(self) -> Report:
        if self._report is None:
            raise AttributeError("The pipeline stopped at the ratios, and so made no report.")
        return self._report


def run_pipeline(
    run: Executor,
    sources: Mapping[str, Source],
    settings: Settings,
    judge: bool = True,
    real: PreparedReal | None = None,
    among: int | None = None,
    holdout: JudgedHoldout | None = None,
) -> Outcome:
    """Compare the "synthetic" source, and any "holdout", with the "real" one. Without `judge`, stop at the ratios.

    A linked table is one `among` so many that share the verdict's false alarms.
    """
    # Ingest each table, and encode it with the real one. Bad input ends the run here, before any model trains.
    roles = [role for role in ("synthetic", "holdout") if role in sources and not (holdout and role == "holdout")]
    others = {role: ingestion(run, sources[role], settings) for role in roles}
    real_table, real_sample, encoder, grouping = real or prepare_real(
        run, sources["real"], settings, is_reused=len(others) > 1
    )
    samples = {role: table.grouped(run, grouping) for role, table in others.items()}
    pairs = {role: run(stages.encode, encoder, samples[role], role, settings, judge, among or 1) for role in others}
    samples |= {"holdout": holdout.sample} if holdout else {}
    kept = {"real": real_sample, **samples} if among or real else {}
    n_cells = max(run.fetch(each, attrgetter("n_cells")) for each in pairs.values())
    n_replicates = run.fetch(pairs["synthetic"], attrgetter("n_replicates"))
    in_units = [role for role in pairs if judge and grouping and run.fetch(pairs[role], attrgetter("has_wholes"))]
    censuses = {role: run(stages.take_census, pairs[role], encoder, samples[role]) for role in in_units}
    views = {role: run.fetch(each, views_of) for role, each in censuses.items()}

    # Train and aggregate. What needs the samples but no model runs meanwhile.
    is_one_chain = not judge and settings.models == ("kernel",)  # Its matrix products fill the cores by themselves.
    with run.side_by_side(1 if is_one_chain else TRAINING_THREADS if n_cells <= SIDE_BY_SIDE_CELLS else 2):
        judged, outsiders = pairs if judge else {}, {"synthetic": samples.get("holdout")}
        searched = {
            role: run(stages.seek_copies, pairs[role], encoder, samples[role], outsiders.get(role)) for role in judged
        }
        del encoder, real_sample, samples, outsiders  # This frees the tables' cells, once they have been searched.
        fitted = {role: (each, fit(run, each, settings)) for role, each in pairs.items()}
        tests = {role: run(stages.run_test, each) for role, each in judged.items()}
        attributed = run(stages.share_out_blame, pairs["synthetic"], tests["synthetic"]) if judge else None
        units = {role: fit_units(run, each, views[role], {"": fitted[role]}) for role, each in censuses.items()}
        indices = range(n_replicates) if judge and n_replicates > 1 else ()
        replicates = (run(stages.take_replicate, pairs["synthetic"], index) for index in indices)
        replicate_scores = [run(stages.score_replicate, each, fit(run, each, settings)) for each in replicates]
    compared = {
        role: Compared(table, fitted[role], searched.get(role), tests.get(role), units.get(role))
        for role, table in others.items()
    } | ({"holdout": holdout.compared} if holdout else {})
    holdout = JudgedHoldout(kept["holdout"], compared["holdout"]) if real and "holdout" in compared else None
    others, fitted, searched, tests, units = (_by_role(compared, name) for name in Compared._fields)

    # Score every row, a partition at a time.
    tables = {"real": real_table, **others}
    scored, rows, tallies = Scoring(run, tables, fitted, searched).finish()
    if not judge:
        return Outcome(fitted, kept, units, rows, holdout, None)

    # Run the checks, and report.
    evidence = fitted, scored, tests, searched, tallies, replicate_scores, units, attributed
    report: Report = run.fetch(run(stages.report, *evidence, input_records(tables)))
    return Outcome(fitted, kept, units, rows, holdout, report.with_provenance(timings=run.timings()).with_rows(rows))


def _by_role(compared: Mapping[str, Compared], name: str) -> dict[str, Later]:
    return {role: part for role, each in compared.items() if (part := getattr(each, name)) is not None}


def prepare_real(run: Executor, source: Source, settings: Settings, is_reused: bool) -> PreparedReal:
    """The work on the real table alone. To judge several releases, do it once and pass it to `run_pipeline`."""
    table = ingestion(run, source, settings)
    sample = table.sample(run)
    grouping = source.grouping or run.fetch(run(stages.find_units, sample, settings))
    sample = table.grouped(run, grouping, sample)
    return PreparedReal(table, sample, run(stages.prepare_encoder, sample, settings, is_reused), grouping)


def ingestion(run: Executor, source: Source, settings: Settings) -> Ingestion:
    """If the unit is named, the first pass samples whole units at once."""
    is_named = settings.unit not in (None, ROWS) and not source.grouping
    return Ingestion(run, replace(source, grouping=Grouping(settings.unit or "")) if is_named else source, settings)


def fit(run: Executor, comparison: Later, settings: Settings) -> Later:
    """For each family: the work that its models share, one stage for each λ or other variant, and their scores."""
    candidates = []
    for family in map(run.placed, families(settings)):
        shared = run(stages.prepare, family, comparison)
        fits = [run(stages.train, family, shared, variant) for variant in family.variants()]
        candidates.append(run(stages.score_sample, family, comparison, fits))
    return run(stages.aggregate, comparison, candidates)


def fit_units(
    run: Executor, census: Later, views: Sequence[View], fitted: Mapping[str, tuple[Later, Later]]
) -> tuple[Later, Later]:
    """The aggregate and the test of whole units. `fitted` has each table's comparison and model of single rows."""
    seen = [run(stages.train_view, census, view) for view in views]
    test = run(stages.run_unit_test, census)
    seen += [run(stages.add_up_rows, census, table, *each) for table, each in fitted.items()]
    return run(stages.aggregate_units, census, seen), test
