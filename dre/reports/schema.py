"""The typed report. `report.json` is its JSON, and `docs/report.schema.json` its schema."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PrivateAttr

from dre.checks.fidelity.divergences import Utility
from dre.checks.scorecard import Diagnosis, Scorecard
from dre.checks.verdict import Status, Verdict
from dre.models.arrays import Floats
from dre.record import Record


class ModelResult(Record):
    family: str
    name: str
    settings: dict[str, int | float | str]
    held_out_risk: float
    """Under the aggregate's loss."""
    weight: float
    converged: bool
    """A model that did not converge is left out of the aggregate."""
    iterations: int
    residual: float | None
    clipped_share: float
    """Of its held-out scores, outside the range of its link."""
    device: str


class Copies(Record):
    """Several copies of one release. The rest of the report is about all of them pooled."""

    scores: list[Utility]
    mean: float
    standard_deviation: float


class InputRecord(Record):
    file_name: str | None
    rows: int
    keyed_hash: str | None = None
    """HMAC-SHA-256 under the store's secret; null outside a store."""
    sha256: str | None = None
    """Only of a release that is known to be no copy: a plain hash confirms a guessed table."""


class FlowRun(Record):
    id: str
    name: str


class Provenance(Record):
    real: InputRecord
    synthetic: InputRecord
    holdout: InputRecord | None
    simulated: bool
    """The tables are the demo's, not real data."""
    sampling: list[str]
    settings: dict[str, Any]
    seed: int
    aggregate_loss: str
    clipped_share: float
    """Of the aggregate's held-out ratios."""
    versions: dict[str, str]
    created: str
    timings: dict[str, float]
    """Seconds by stage, summed over its tasks."""
    flow_run: FlowRun | None


class HistoryEntry(Record):
    release: str
    version: int
    created: str
    status: Status
    utility: Utility
    copying_share: float | None
    changes: list[str]
    """What got better or worse since the entry before."""


class Identity(Record):
    schema_version: Literal[1] = 1
    dataset: str | None = None
    release: str | None = None
    version: int | None = None
    verdict: Verdict


class Report(Diagnosis, Scorecard, Identity):
    """Whether a release can stand in for the real table, and where it is wrong."""

    holdout: Scorecard | None
    """What real data that the synthesizer never saw scores."""
    copies: Copies | None
    models: list[ModelResult]
    history: list[HistoryEntry] = []
    """The data set's latest reports, this one last."""
    provenance: Provenance

    _log_ratios: Floats | None = PrivateAttr(None)
    _weights: Floats | None = PrivateAttr(None)

    def with_rows(self, log_ratios: Floats, weights: Floats) -> "Report":
        report = self.model_copy()
        report._log_ratios, report._weights = log_ratios, weights
        return report

    def with_provenance(self, **facts: object) -> "Report":
        return self.model_copy(update={"provenance": self.provenance.model_copy(update=facts)})

    @property
    def weights(self) -> Floats:
        """Stabilised weights, one for each synthetic row in input order, with mean 1. See `repair`."""
        return _present(self._weights)

    @property
    def log_ratios(self) -> Floats:
        """Held-out log(p_real / p_synthetic) of the real rows, then of the synthetic ones."""
        return _present(self._log_ratios)

    @property
    def real_ratios(self) -> Floats:
        return np.exp(self.log_ratios[: self.provenance.real.rows])

    @property
    def synthetic_ratios(self) -> Floats:
        return np.exp(self.log_ratios[self.provenance.real.rows :])

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_json(self) -> str:
        return self.model_dump_json(indent=1)

    def to_html(self) -> str:
        from dre.reports.html import report_page

        return report_page(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.json and report.html. Neither holds anything about single rows."""
        contents = {"report.json": self.to_json(), "report.html": self.to_html()}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            Path(folder, name).write_text(text, encoding="utf-8")

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        """Write each synthetic row's held-out ratio and weight as CSV, for its owner only."""
        Path(path).touch(0o600)
        columns = np.column_stack([self.synthetic_ratios, self.weights])
        np.savetxt(path, columns, fmt="%.8g", delimiter=",", header="ratio,weight", comments="")

    def _repr_html_(self) -> str:
        from dre.reports.html import notebook_frame

        return notebook_frame(self)

    def __repr__(self) -> str:
        return f"<Report: {self.verdict.status}, score {self.utility.score:.3f}>"

    __str__ = __repr__


def _present(values: Floats | None) -> Floats:
    if values is None:
        raise AttributeError("report.json holds no rows. They are in rows.parquet, in the store's private folder.")
    return values


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Report.model_json_schema(mode="serialization"),
    }
