"""Immutable versions of each release's report.

A version is claimed by creating its private `rows.parquet`, which also carries the report. Whoever finds a
claim without its public files writes them, so a crash or a race leaves one whole version and needs no lock.
"""

import hmac
import os
import re
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet
from pydantic import ValidationError

from dre.errors import InputError, StoreError
from dre.io.parquet import footer_bytes
from dre.names import checked_name
from dre.reports.html import index_page
from dre.reports.report import Report
from dre.settings import RESOURCE_SETTINGS, Settings
from dre.store.history import history
from dre.store.storage import open_storage
from dre.urls import without_secrets
from dre.version import code_version

Digests = Mapping[str, str]  # These are plain SHA-256 hashes by role: real, synthetic and perhaps holdout.

HISTORY_LENGTH = 24
_SECRET = "private/.secret"
_REPORT_PATH = re.compile(r"reports/([^/]+)/([^/]+)/v(\d+)/report\.json")
_ROWS = pa.schema(
    {
        "side": pa.dictionary(pa.int8(), pa.string()),
        "row": pa.int64(),
        "ratio": pa.float64(),
        "weight": pa.float64(),
        "exposes": pa.int64(),
        "reason": pa.string(),
    }
)


@dataclass(frozen=True)
class StoredVersion:
    dataset: str
    release: str
    number: int
    report: Report | None  # This is None if its file is damaged.


class Store:
    """The published reports in a folder or on an object store. A version never changes once it is there.

    Parameters
    ----------
    location : A folder, or a URL such as s3://bucket/store. It is made when the first report is published.

    Examples
    --------
    >>> import dre, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store = dre.Store(folder)
    ...     store.reports("census"), store.latest("census", "january")
    ([], None)
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = without_secrets(os.fspath(location))
        with self._explained():
            self._storage = open_storage(os.fspath(location))

    def locate(self, report: Report, name: str = "report.html") -> str:
        """The path or URL of a published report's file: report.html, report.json or rows.parquet."""
        area = "private" if name == "rows.parquet" else "reports"
        return self._storage.locate(f"{area}/{report.dataset}/{report.release}/v{report.version}/{name}")

    def reports(self, dataset: str | None = None) -> list[Report]:
        """Read every version of every release. A damaged one is left out, with a warning.

        Parameters
        ----------
        dataset : The data set's name in the store. By default, all data sets are read.

        Returns
        -------
        list of Report : The oldest first.
        """
        with self._explained():
            versions = self._versions(dataset)
        for damaged in (each for each in versions if each.report is None):
            warnings.warn(self._damage(damaged), stacklevel=2)
        return [each.report for each in versions if each.report]

    def latest(self, dataset: str, release: str) -> Report | None:
        """Read a release's last version. If that is damaged it is an error, since no earlier one may pass for it.

        Parameters
        ----------
        dataset, release : Their names in the store.

        Returns
        -------
        Report or None : None if the release has never been published.
        """
        with self._explained():
            last = self._last_version(dataset, release)
        if last and last.report is None:
            raise StoreError(self._damage(last))
        return last.report if last else None

    def current(
        self, dataset: str, release: str, digests: Digests, settings: Settings, any_code: bool = False
    ) -> Report | None:
        """The latest version, if it came from these bytes and settings and, unless `any_code`, this code."""
        with self._explained():
            last = self._last_version(dataset, release)
        code = None if any_code else code_version()
        return last.report if last and self._was_made_from(last.report, digests, settings, code) else None

    def publish(self, report: Report, dataset: str, release: str, digests: Digests) -> Report:
        """Store a report as the release's next version, unless the latest is its equal. One call adds at most one."""
        origin = digests, Settings(**report.provenance.settings), report.provenance.versions["dre"]
        with self._explained():
            last = self._last_version(dataset, release)
            version, published = (last.number, last.report) if last else (0, None)
            # Each turn either wins its claim, which ends the loop, or passes a version that a rival has claimed.
            while published is None or not self._was_made_from(published, *origin):
                version += 1
                claim = self._as_version(report, dataset, release, version, digests)
                published = self._claim(claim)
                if published and published.to_json() == claim.to_json():
                    break
        self.write_index()
        return published

    def _claim(self, report: Report) -> Report | None:
        """Whichever report claimed this version first, now with its public files. None if that claim is damaged."""
        folder = f"{report.dataset}/{report.release}/v{report.version}"
        self._storage.create(f"private/{folder}/rows.parquet", partial(_write_rows, report))
        try:
            with self._storage.open(f"private/{folder}/rows.parquet") as rows_file:
                winner = _report_in(rows_file)
        except FileNotFoundError:
            raise StoreError(
                f"The store ({self.location}) lost a file as soon as it was written. Check --store."
            ) from None
        if winner:
            pages = {"report.html": winner.to_html().encode(), "report.json": winner.to_json().encode()}
            self._storage.create_folder(f"reports/{folder}", pages)
        return winner

    def write_index(self) -> None:
        """A page for people only: nothing reads it back. It is rewritten until no other writer got between."""
        listed = None
        with self._explained():
            while listed != (found := self._versions_in("reports")):
                listed = found
                self._storage.replace("reports/index.html", index_page(self._versions()).encode())

    def refuse(self, dataset: str, release: str, digests: Digests, settings: Settings) -> None:
        """Remember that these inputs were bad, so that the schedule does not try them again."""
        with self._explained():
            self._storage.create(self._refusal(dataset, release, digests, settings), b"refused")

    def was_refused(self, dataset: str, release: str, digests: Digests, settings: Settings) -> bool:
        with self._explained():
            return self._storage.read(self._refusal(dataset, release, digests, settings)) is not None

    def _refusal(self, dataset: str, release: str, digests: Digests, settings: Settings) -> str:
        facts = repr((dataset, release, sorted(digests.items()), settings.model_dump_json(exclude_defaults=True)))
        return f"private/.refusals/{self.keyed(facts)}"

    def page(self, path: str) -> bytes | None:
        """A public file, by its path under reports/. No other path gives anything."""
        if path != "index.html" and not re.fullmatch(r"([^./\\\0][^/\\\0]*/){2}v\d+/report\.(html|json)", path):
            return None
        with self._explained():
            return self._storage.read(f"reports/{path}")

    def keyed(self, text: str) -> str:
        """A hash that only the holder of private/ can check."""
        with self._explained():
            if (secret := self._storage.read(_SECRET)) is None:
                self._storage.create(_SECRET, secrets.token_bytes(32))
                return self.keyed(text)
        return hmac.new(secret, text.encode(), "sha256").hexdigest()

    def _was_made_from(self, report: Report | None, digests: Digests, settings: Settings, code: str | None) -> bool:
        if report is None or code not in (None, report.provenance.versions["dre"]):
            return False
        # A setting that a later release added counts only once the user changes it.
        stored = Settings().model_dump(mode="json") | report.provenance.settings
        wanted = settings.model_dump(mode="json", exclude=set(RESOURCE_SETTINGS))
        return all(stored[name] == value for name, value in wanted.items()) and self._has_inputs(report, digests)

    def _has_inputs(self, report: Report, digests: Digests) -> bool:
        stored = {role: getattr(report.provenance, role) for role in ("real", "synthetic", "holdout")}
        hashes = {role: record.keyed_hash for role, record in stored.items() if record}
        return hashes == {role: self.keyed(f"{role} {digest}") for role, digest in digests.items()}

    def _as_version(self, report: Report, dataset: str, release: str, version: int, digests: Digests) -> Report:
        origin = report.provenance
        inputs = {
            role: getattr(origin, role).model_copy(update={"keyed_hash": self.keyed(f"{role} {digest}")})
            for role, digest in digests.items()
        }
        identity = {"dataset": dataset, "release": release, "version": version}
        report = report.model_copy(update=identity).with_provenance(**inputs)
        earlier = [each.report for each in self._versions(dataset) if each.report]
        entries = history([*earlier[-HISTORY_LENGTH:], report])
        return report.model_copy(update={"history": entries[-HISTORY_LENGTH:]})

    def _versions_in(self, folder: str) -> set[tuple[str, str, int]]:
        """The data set, release and number of each version in a folder."""
        found = (_REPORT_PATH.fullmatch(f"{folder}/{path}") for path in self._storage.files_under(folder))
        return {(each[1], each[2], int(each[3])) for each in found if each}

    def _versions(self, dataset: str | None = None) -> list[StoredVersion]:
        """Oldest first, and then the damaged ones."""
        folder = "reports" if dataset is None else f"reports/{checked_name(dataset, 'dataset')}"
        versions = [self._read(*each) for each in sorted(self._versions_in(folder))]
        whole = [(each.report.provenance.created, each) for each in versions if each.report]
        return [each for _, each in sorted(whole, key=itemgetter(0))] + [each for each in versions if not each.report]

    def _last_version(self, dataset: str, release: str) -> StoredVersion | None:
        found = self._versions_in(f"reports/{checked_name(dataset, 'dataset')}/{checked_name(release, 'release')}")
        return self._read(*max(found)) if found else None

    def _read(self, dataset: str, release: str, number: int) -> StoredVersion:
        try:
            content = self._storage.read(f"reports/{dataset}/{release}/v{number}/report.json")
            return StoredVersion(dataset, release, number, Report.model_validate_json(content or b""))
        except ValidationError:
            return StoredVersion(dataset, release, number, None)

    def _damage(self, version: StoredVersion) -> str:
        place = self._storage.locate(f"reports/{version.dataset}/{version.release}/v{version.number}/report.json")
        return f"The stored report {place} is damaged or from a newer dre. Restore it or upgrade."

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            cause = " ".join(map(without_secrets, cause.split()))
            raise StoreError(f"The store ({self.location}) cannot be used: {cause}. Check --store.") from None


def _write_rows(report: Report, file: IO[bytes]) -> None:
    """The rows pass through memory a block at a time. Those of linked tables also name their table."""
    tables = report.table_reports
    schema = (_ROWS.append(pa.field("table", pa.string())) if tables else _ROWS).with_metadata(
        {"report": report.to_json()}
    )
    with parquet.ParquetWriter(file, schema, use_dictionary=["side", "reason", "table"]) as writer:
        for name, own in (tables or {"": report}).items():
            for columns in _row_columns(own):
                writer.write_table(pa.table(columns + [pa.repeat(name, len(columns[0]))] * bool(tables), schema=schema))


def _row_columns(report: Report) -> Iterator[list[pa.Array]]:
    exposed = pa.table(report.exposed_rows)
    for side in (0, 1):
        first = 0
        for ratios, weights in report.row_blocks(side):
            names = pa.DictionaryArray.from_arrays(np.full(len(ratios), side, np.int8), ["real", "synthetic"])
            rows, first = np.arange(first, first + len(ratios)), first + len(ratios)
            weight = pa.nulls(len(ratios), pa.float64()) if weights is None else weights
            lines = exposed.take(pc.index_in(rows, exposed["synthetic_row"][: len(exposed) * side]))
            yield [names, rows, ratios, weight, lines["real_row"], lines["reason"].cast(pa.string())]


def _report_in(rows_file: IO[bytes]) -> Report | None:
    """This is None if the file is damaged. A failure to fetch it is an error, since the claim may well be whole."""
    footer = footer_bytes(rows_file)
    try:
        return Report.model_validate_json(parquet.read_schema(pa.BufferReader(footer)).metadata[b"report"])
    except OSError, ValueError:
        return None
