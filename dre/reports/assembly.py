"""Running the checks on the evidence, and putting the report together."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version

from dre.checks.disclosure import guessing, membership
from dre.checks.disclosure.exposure import exposed_rows
from dre.checks.evidence import Evidence
from dre.checks.fidelity.attribution import EXPLAINED_ROWS
from dre.checks.fidelity.propensity import NEIGHBOUR_ROWS
from dre.checks.fidelity.two_sample import TREE_ROWS
from dre.checks.keyless import with_doubt_for_clusters
from dre.checks.purposes.target import PREDICTION_ROWS
from dre.checks.purposes.weights import with_analyses
from dre.checks.registry import CHECKS
from dre.checks.verdict import verdict
from dre.models.crosstables import training_rows
from dre.models.losses import LOSSES
from dre.models.portfolio import Aggregate
from dre.reports.report import Report
from dre.reports.schema import InputRecord, ModelResult, Provenance
from dre.version import code_version

LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "lightgbm")


def assemble(evidence: Evidence, model: Aggregate, inputs: Mapping[str, InputRecord]) -> Report:
    judgements = {name: with_doubt_for_clusters(check.judge(evidence), evidence) for name, check in CHECKS.items()}
    report = Report(
        verdict=verdict(judgements, evidence.settings.require, evidence.columns),
        **dict(evidence.scorecard),
        **{key: value for each in judgements.values() for key, value in each.section or ()},
        holdout=evidence.holdout.scorecard if evidence.holdout else None,
        models=[
            ModelResult(
                **vars(member.info),
                weight=member.weight,
                held_out_risk=member.held_out_risk,
                clipped_share=member.clipped_share,
            )
            for member in model.members
        ],
        provenance=_provenance(evidence, model, inputs),
    )
    report = report.model_copy(update={"repair": with_analyses(report.repair, report)})
    return report.with_exposed_rows(exposed_rows([rows for each in judgements.values() for rows in each.exposed]))


def _provenance(evidence: Evidence, model: Aggregate, inputs: Mapping[str, InputRecord]) -> Provenance:
    settings, is_no_copy = evidence.settings, evidence.scorecard.copying.flagged is False
    return Provenance(
        real=inputs["real"],
        synthetic=inputs["synthetic"].model_copy(update={} if is_no_copy else {"sha256": None}),
        holdout=inputs.get("holdout"),
        simulated=False,
        sampling=[*_sampling(max(record.rows for record in inputs.values()), evidence), *evidence.comparison.notes],
        settings=settings.model_dump(mode="json"),
        seed=settings.seed,
        aggregate_loss=next(name for name, loss in LOSSES.items() if isinstance(model.loss, type(loss))),
        clipped_share=model.clipped_share,
        versions={
            "dre": code_version(),
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        timings={},
        flow_run=None,
    )


def _sampling(largest: int, evidence: Evidence) -> list[str]:
    settings, learned_rows = evidence.settings, len(evidence.comparison.learned["rules"].learned_units)
    limits = {
        "Every row is scored. The models, the column types and the diagnosis use": settings.training_rows,
        "The test's kernels and moments use": settings.test_rows,
        "The test's trees use": TREE_ROWS,
        "The share of near copies is estimated, among all real rows, from": settings.copy_rows,
        "The trees' part of the blame is measured on": EXPLAINED_ROWS,
        "KL by nearest neighbours uses": NEIGHBOUR_ROWS,
    }
    if "tables" in settings.models:
        limits["The cross-tables learn from"] = min(training_rows(evidence.sample), settings.training_rows)
    if settings.analyses or settings.target or settings.by:
        limits["The regressions and the subgroups use"] = settings.training_rows
    if evidence.holdout:
        limits["The membership attack is made, with all synthetic rows, on"] = membership.PEOPLE
    if settings.sensitive:
        limits["The model that infers sensitive values learns from"] = min(guessing.TABLE_ROWS, settings.training_rows)
    if settings.target:
        limits["The target is predicted from"] = min(PREDICTION_ROWS, settings.training_rows)
    notes = [f"{what} at most {limit:,} rows a side." for what, limit in limits.items() if largest > limit]
    if learned_rows < evidence.comparison.n_rows[0]:
        notes.append(f"Rules are learned from {learned_rows:,} real rows, and counted in all rows.")
    if evidence.wholes and (n_judged := len(evidence.wholes.census.sample)) < sum(evidence.n_units):
        notes.append(f"Whole units are judged on {n_judged:,} of both tables. Raise training_rows to judge more.")
    if evidence.scorecard.copying.flagged and evidence.searched.n_listed < evidence.comparison.n_rows[1]:
        notes.append(
            f"The rows that expose someone include the near copies among {evidence.searched.n_listed:,} synthetic "
            "rows. Raise copy_rows to search more."
        )
    return notes
