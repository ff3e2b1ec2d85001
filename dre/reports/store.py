"""Immutable versions of each release's report.

A version is claimed by creating its private `rows.parquet`, which also carries the report. Whoever finds a
claim without its public files writes them, so a crash or a race leaves one whole version and needs no lock.
"""

import hmac
import io
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
from pydantic import ValidationError

from dre.errors import InputError, StoreError
from dre.models.arrays import block_slices
from dre.names import checked_name
from dre.reports.history import history
from dre.reports.html import index_page
from dre.reports.schema import Report
from dre.reports.storage import open_storage
from dre.settings import RESOURCE_SETTINGS, Settings
from dre.version import code_version

Digests = Mapping[str, str]  # plain SHA-256 by role: real, synthetic and perhaps holdout

HISTORY_LENGTH = 24
_SECRET = "private/.secret"
_ROWS = pa.schema(
    {"side": pa.dictionary(pa.int8(), pa.string()), "row": pa.int64(), "ratio": pa.float64(), "weight": pa.float64()}
)


class Store:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        with self._explained():
            self._storage = open_storage(self.location)

    def locate(self, report: Report, name: str = "report.html") -> str:
        area = "private" if name == "rows.parquet" else "reports"
        return self._storage.locate(f"{area}/{report.dataset}/{report.release}/v{report.version}/{name}")

    def reports(self, dataset: str | None = None) -> list[Report]:
        """Every version of a data set, or of the whole store, oldest first."""
        with self._explained():
            folder = "reports" if dataset is None else f"reports/{checked_name(dataset, 'dataset')}"
            paths = [path for path in self._storage.files_under(folder) if re.search(r"/v\d+/report\.json$", path)]
            return sorted(
                (self._read(f"{folder}/{path}") for path in paths),
                key=lambda report: report.provenance.created,
            )

    def latest(self, dataset: str, release: str) -> Report | None:
        with self._explained():
            folder = f"reports/{checked_name(dataset, 'dataset')}/{checked_name(release, 'release')}"
            versions = [re.fullmatch(r"v(\d+)/report\.json", path) for path in self._storage.files_under(folder)]
            last = max((int(found[1]) for found in versions if found), default=0)
            return self._read(f"{folder}/v{last}/report.json") if last else None

    def current(
        self, dataset: str, release: str, digests: Digests, settings: Settings, any_code: bool = False
    ) -> Report | None:
        """The latest version, if it came from these bytes and settings and, unless `any_code`, this code."""
        report = self.latest(dataset, release)
        if report is None or not (any_code or report.provenance.versions["dre"] == code_version()):
            return None
        # A setting that a later release added counts only once the user changes it.
        stored, wanted = (
            Settings().model_dump(mode="json") | report.provenance.settings,
            settings.model_dump(mode="json"),
        )
        is_same = all(stored[name] == value for name, value in wanted.items() if name not in RESOURCE_SETTINGS)
        return report if is_same and self._has_inputs(report, digests) else None

    def publish(self, report: Report, dataset: str, release: str, digests: Digests) -> Report:
        """Store a report as the release's next version, unless the latest is its equal."""
        settings = Settings(**report.provenance.settings)
        with self._explained():
            while True:
                version = 1 + (last.version or 0 if (last := self.latest(dataset, release)) else 0)
                if published := self.current(dataset, release, digests, settings):
                    break
                folder = f"{dataset}/{release}/v{version}"
                claim = self._as_version(report, dataset, release, version, digests)
                self._storage.create(f"private/{folder}/rows.parquet", _rows_file(claim))
                winner = _report_in(self._storage.read(f"private/{folder}/rows.parquet") or b"")
                pages = {"report.html": winner.to_html().encode(), "report.json": winner.to_json().encode()}
                self._storage.create_folder(f"reports/{folder}", pages)
            self.write_index()
        return published

    def write_index(self) -> None:
        """A page for people only: nothing reads it back. It is rewritten until no other writer got between."""
        listed = None
        while listed != (
            paths := {path for path in self._storage.files_under("reports") if path.endswith("/report.json")}
        ):
            listed, datasets = paths, dict[str, list[Report]]()
            for report in self.reports():
                datasets.setdefault(str(report.dataset), []).append(report)
            self._storage.replace("reports/index.html", index_page(dict(sorted(datasets.items()))).encode())

    def refuse(self, dataset: str, release: str, digests: Digests, settings: Settings) -> None:
        """Remember that these inputs were bad, so that the schedule does not try them again."""
        with self._explained():
            self._storage.create(self._refusal(dataset, release, digests, settings), b"refused")

    def was_refused(self, dataset: str, release: str, digests: Digests, settings: Settings) -> bool:
        with self._explained():
            return self._storage.read(self._refusal(dataset, release, digests, settings)) is not None

    def _refusal(self, dataset: str, release: str, digests: Digests, settings: Settings) -> str:
        facts = repr((dataset, release, sorted(digests.items()), settings.model_dump_json(exclude_defaults=True)))
        return f"private/.refused/{self.keyed(facts)}"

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
        entries = history([*self.reports(dataset)[-HISTORY_LENGTH:], report])
        return report.model_copy(update={"history": entries[-HISTORY_LENGTH:]})

    def _read(self, path: str) -> Report:
        try:
            return Report.model_validate_json(self._storage.read(path) or b"")
        except ValidationError:
            raise StoreError(
                f"The stored report {self._storage.locate(path)} is damaged or from a newer dre. Restore it or upgrade."
            ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            raise StoreError(f"The store ({self.location}) cannot be used: {cause}. Check --store.") from None


def _rows_file(report: Report) -> bytes:
    schema, buffer = _ROWS.with_metadata({"report": report.to_json()}), io.BytesIO()
    sides = np.split(report.log_ratios, [report.provenance.real.rows])
    with parquet.ParquetWriter(buffer, schema) as writer:
        for side, log_ratios in enumerate(sides):
            for block in block_slices(len(log_ratios), 32):
                rows = np.arange(block.start, block.stop)
                names = pa.DictionaryArray.from_arrays(np.full(len(rows), side, np.int8), ["real", "synthetic"])
                weights = report.weights[block] if side else pa.nulls(len(rows), pa.float64())
                writer.write_batch(pa.record_batch([names, rows, np.exp(log_ratios[block]), weights], schema=schema))
    return buffer.getvalue()


def _report_in(rows_file: bytes) -> Report:
    return Report.model_validate_json(parquet.read_schema(pa.BufferReader(rows_file)).metadata[b"report"])
