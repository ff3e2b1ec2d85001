"""A report's lists as data frames whose cells are plain values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dre.checks.fidelity.divergences import Utility
from dre.checks.purposes.analyses import Estimate
from dre.reports import summary
from dre.reports.points import cost_of
from dre.reports.schema import ReportData

Line = Mapping[str, Any]

SCORE = "score score_low score_high"


def frames_of(report: ReportData) -> dict[str, pd.DataFrame]:
    """Every frame is there with all its columns, even where it has no line."""
    groups, trials = (
        report.subgroups.groups if report.subgroups else [],
        report.selection.trials if report.selection else [],
    )
    estimates = " ".join(f"{table} {table}_low {table}_high" for table in ("real", "synthetic", "holdout"))
    lists: dict[str, tuple[str, Iterable[Line]]] = {
        "checks": (
            "name status required reasons",
            (dict(each) | {"reasons": " ".join(each.reasons)} for each in report.verdict.checks),
        ),
        "columns": (
            "name kind used role reason blame own relations divergence cost",
            (dict(each) | {"cost": cost_of(each, report)} for each in report.columns),
        ),
        "histograms": (
            "column label real_share synthetic_share",
            (dict(bar, column=each.name) for each in report.columns for bar in each.histogram),
        ),
        "findings": ("column fault severe share description", map(dict, report.findings)),
        "rules": ("columns description real_share synthetic_share declared severe kind", map(dict, report.rules)),
        "pairs": (
            "first second divergence",
            (dict(each, first=each.columns[0], second=each.columns[1]) for each in report.pairs),
        ),
        "regions": ("columns description fault real_share synthetic_share divergence", map(dict, report.regions)),
        "structure": ("fault table link columns real_share synthetic_share description", map(dict, report.structure)),
        "tables": (f"name role links real_rows synthetic_rows {SCORE}", map(with_score, report.tables)),
        "coefficients": (
            f"formula outcome term {estimates} differs",
            (
                {"formula": fit.formula, "outcome": fit.outcome, "term": each.term, "differs": each.differs}
                | {
                    key: value
                    for table in ("real", "synthetic", "holdout")
                    for key, value in _spread(table, getattr(each, table)).items()
                }
                for fit in report.analyses
                for each in fit.coefficients
            ),
        ),
        "subgroups": (f"label real_share synthetic_share {SCORE} fails reason", map(with_score, groups)),
        "measures": ("measure release holdout", _measures(report)),
        "models": ("family name held_out_risk weight converged iterations device", map(dict, report.models)),
        "history": (f"release version created status {SCORE} copying_share", map(with_score, report.history)),
        "trials": (f"rows status {SCORE}", map(with_score, trials)),
    }
    return {name: frame(columns.split(), lines) for name, (columns, lines) in lists.items()}


def frame(columns: Sequence[str], lines: Iterable[Line]) -> pd.DataFrame:
    """A list of names becomes one text, with commas."""
    cells = (
        [", ".join(cell) if isinstance(cell := line.get(name), list) else cell for name in columns] for line in lines
    )
    return pd.DataFrame(list(cells), columns=columns)


def with_score(record: Any) -> Line:
    return dict(record) | _spread("score", record.utility)


def _spread(name: str, found: Utility | Estimate | None) -> dict[str, float]:
    """A figure and the ends of its interval, in three cells."""
    values = [float("nan")] * 3
    if found:
        values = [found.score if isinstance(found, Utility) else found.coefficient, *found.interval]
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _measures(report: ReportData) -> list[Line]:
    release, holdout = (summary.measures(card) if card else {} for card in (report, report.holdout))
    return [
        {"measure": name, "release": value, "holdout": holdout.get(name, float("nan"))}
        for name, value in release.items()
    ]
