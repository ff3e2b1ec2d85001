"""The keys of a report. `report.json` is their JSON, and `docs/report.schema.json` its schema."""

from typing import Any, Literal

from dre.checks.disclosure.check import Disclosure
from dre.checks.disclosure.copying import Copying
from dre.checks.fidelity.divergences import Utility
from dre.checks.registry import Sections
from dre.checks.scorecard import Scorecard
from dre.checks.verdict import CheckResult, Status, Verdict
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


class TableResult(Record):
    """One table of a database. Its columns, findings and rules are in the report's lists, named TABLE.COLUMN."""

    name: str
    role: Literal["units", "child", "lookup"]
    links: list[str]
    """Those to its parents."""
    units_of: str | None
    """The table whose units its rows belong to; null for a lookup."""
    real_rows: int | None
    """Null if they are those of one to four units."""
    synthetic_rows: int
    utility: Utility | None
    """Of its single rows. Null, like the keys below, for a lookup or a table with under 20 units."""
    checks: list[CheckResult]
    """Of its single rows. A doubt here counts in the verdict only if the whole units do not settle it."""
    copying: Copying | None
    disclosure: Disclosure | None


class HistoryEntry(Record):
    release: str
    version: int
    created: str
    status: Status
    utility: Utility
    copying_share: float | None
    changes: list[str]
    """What got better or worse since the entry before."""


class Trial(Record):
    """The release, kept to so many rows."""

    rows: int
    status: Status
    utility: Utility


class Selection(Record):
    """How `dre repair` chose the rows that the rest of the report is about."""

    original: Trial
    """The release as it was given."""
    trials: list[Trial]
    """Each size that was judged, the largest first."""
    breaking_share: float
    """Of the original rows, those that were dropped for breaking a rule."""
    exposing_share: float | None
    """Those that were dropped for exposing someone. Null for one to four."""
    judged_on: Literal["holdout", "reserved rows", "all real rows"]
    """The real rows behind the score. All of them count where rows were dropped only for their faults."""
    considered_rows: int | None
    """If whole units were chosen only among the sampled ones, their rows."""
    unmended: list[str]
    """The faults that selection cannot mend."""


class Identity(Record):
    schema_version: Literal[1, 2] = 2
    """A report keeps the format that it was written in. Format 1 lacks the keys that have a default."""
    dataset: str | None = None
    release: str | None = None
    version: int | None = None
    verdict: Verdict


class ReportData(Sections, Scorecard, Identity):
    """All that a report holds. Its page and its text are made from this alone."""

    holdout: Scorecard | None
    """What real data that the synthesizer never saw scores."""
    tables: list[TableResult] = []
    """Empty unless there are links. The table of the people comes first."""
    selection: Selection | None = None
    """Null unless this is the report of a repaired release."""
    models: list[ModelResult]
    history: list[HistoryEntry] = []
    """The data set's latest reports, this one last."""
    provenance: Provenance
