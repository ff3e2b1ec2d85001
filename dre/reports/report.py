"""The report as users hold it: its keys, its rows' ratios and weights, and the files that it can write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pandas as pd
from fsspec.compression import compr
from pydantic import PrivateAttr

from dre.checks.fidelity.weighting import Weighting
from dre.models.arrays import Floats
from dre.names import COMPRESSIONS
from dre.reports.frames import frames_of
from dre.reports.html import notebook_frame, report_page
from dre.reports.rows import RowScores
from dre.reports.schema import ReportData

_NO_ROWS = "report.json holds no rows. They are in rows.parquet, in the store's private folder."


class Report(ReportData):
    """Whether a release can stand in for the real table, and where it is wrong.

    `dre.evaluate` makes one, and `dre.Store` reads the published ones. Its attributes are the keys of report.json.

    Attributes
    ----------
    verdict : Its `status` is "pass", "fail" or "inconclusive". It has `reasons`, and the named `checks` behind it.
    utility : The `score`, from 0 to 1, and its 95% `interval`.
    findings, columns, pairs, regions : Where the release is wrong.
    rules, analyses : The rules that it breaks, and the coefficients of the named regressions.
    units, structure, tables : Who the people are, the faults in how their rows hang together, and any linked tables.
    copying : The share of the release that copies real rows.
    disclosure : How well an intruder can recognise real people, or learn about them.
    selection : For a repaired release, how its rows were chosen.
    exposed_rows : The synthetic rows that expose someone. A stored report has them in its private rows.parquet.
    weights, real_ratios, synthetic_ratios, log_ratios : A number for each row. A stored report has none of these.

    Examples
    --------
    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> report = dre.evaluate(rng.normal(0, 1, (500, 2)), rng.normal(1, 1, (500, 2)))
    >>> [(check.name, check.status) for check in report.verdict.checks if check.status != "not run"]
    [('fidelity', 'fail'), ('rules', 'fail'), ('disclosure', 'pass')]
    >>> len(report.weights), round(float(report.weights.mean()), 6)
    (500, 1.0)
    """

    _rows: RowScores | None = PrivateAttr(None)
    _exposed_rows: pd.DataFrame | None = PrivateAttr(None)
    _tables: dict[str, Report] = PrivateAttr({})

    def with_rows(self, rows: RowScores) -> Self:
        """Return a copy that has these scores of its rows."""
        report = self.model_copy()
        report._rows = rows
        return report

    def with_exposed_rows(self, rows: pd.DataFrame) -> Self:
        """Return a copy that has this list of the rows that expose someone."""
        report = self.model_copy()
        report._exposed_rows = rows
        return report

    def with_tables(self, tables: dict[str, Report]) -> Self:
        """Return a copy that has these reports of its linked tables."""
        report = self.model_copy()
        report._tables = tables
        return report

    @property
    def table_reports(self) -> dict[str, Report]:
        """For linked tables, the report on each one's single rows, with their ratios and weights. Otherwise empty."""
        return dict(self._tables)

    def with_provenance(self, **facts: object) -> Self:
        """Return a copy with these keys of `provenance` replaced."""
        return self.model_copy(update={"provenance": self.provenance.model_copy(update=facts)})

    def row_blocks(self, side: int) -> Iterator[tuple[Floats, Floats | None]]:
        """Yield the ratios of the real (0) or synthetic (1) rows a block at a time, the latter with their weights."""
        rows = self._row_scores()
        weighting = Weighting.fit(self.repair.power, self.repair.cap, rows.synthetic_mean) if side else None
        return ((np.exp(block), weighting(block) if weighting else None) for block in rows.blocks(side))

    @cached_property
    def weights(self) -> Floats:
        """Stabilised weights, one for each synthetic row in input order, with mean 1. See `repair`."""
        return np.concatenate([weights for _, weights in self.row_blocks(1) if weights is not None])

    @cached_property
    def log_ratios(self) -> Floats:
        """Held-out log(p_real / p_synthetic) of the real rows, and then of the synthetic ones."""
        return self._row_scores().whole()

    @property
    def real_ratios(self) -> Floats:
        """Held-out p_real / p_synthetic of each real row."""
        return np.exp(self.log_ratios[: self.provenance.real.rows])

    @property
    def synthetic_ratios(self) -> Floats:
        """Held-out p_real / p_synthetic of each synthetic row."""
        return np.exp(self.log_ratios[self.provenance.real.rows :])

    @property
    def exposed_rows(self) -> pd.DataFrame:
        """Each `synthetic_row` that exposes someone, that person's `real_row`, and the `reason`. Rows count from 0.

        For linked tables, `table` says where the rows are.
        """
        if self._tables:
            found = [each.exposed_rows.assign(table=name) for name, each in self._tables.items()]
            return pd.concat(found, ignore_index=True)
        if self._exposed_rows is None:
            raise AttributeError(_NO_ROWS)
        return self._exposed_rows.copy()

    def _row_scores(self) -> RowScores:
        if self._rows is None:
            raise AttributeError(_NO_ROWS)
        return self._rows

    def to_dict(self) -> dict[str, Any]:
        """Return the content of report.json as plain Python values."""
        return self.model_dump(mode="json")

    def to_json(self) -> str:
        """Return the text of report.json."""
        return self.model_dump_json(indent=1)

    def to_frames(self) -> dict[str, pd.DataFrame]:
        """Return the report's lists as data frames of plain cells.

        Returns
        -------
        dict : By name: checks, columns, histograms, findings, rules, pairs, regions, structure, tables, coefficients,
            subgroups, measures, models, history and trials. A frame with nothing to list is empty, and has its columns.
        """
        return frames_of(self)

    def to_html(self) -> str:
        """Return the text of report.html, a page that needs no other file."""
        return report_page(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.json and report.html. Neither holds anything about single rows.

        Parameters
        ----------
        folder : Where to write them. It is made if it does not exist.
        """
        contents = {"report.json": self.to_json(), "report.html": self.to_html()}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            Path(folder, name).write_text(text, encoding="utf-8")

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        """Write each synthetic row's held-out ratio and weight as CSV.

        Parameters
        ----------
        path : The file to write, which only its owner may read. A name that ends in .gz is compressed.
        """
        blocks = self.row_blocks(1)
        with _private_file(Path(path)) as file:
            file.write(b"ratio,weight\n")
            for ratios, weights in blocks:
                np.savetxt(file, np.column_stack([ratios, np.asarray(weights)]), fmt="%.8g", delimiter=",")

    def save_exposed_rows(self, path: str | os.PathLike[str]) -> None:
        """Write `exposed_rows` as CSV. The file is as confidential as the real table.

        Parameters
        ----------
        path : The file to write, which only its owner may read. A name that ends in .gz is compressed.
        """
        rows = self.exposed_rows
        with _private_file(Path(path)) as file:
            file.write(rows.to_csv(index=False).encode())

    def _repr_html_(self) -> str:
        return notebook_frame(self)

    def __repr__(self) -> str:
        return f"<Report: {self.verdict.status}, score {self.utility.score:.3f}>"

    __str__ = __repr__


@contextmanager
def _private_file(path: Path) -> Iterator[IO[bytes]]:
    path.touch(0o600)
    with path.open("wb") as stored, compr[COMPRESSIONS.get(path.suffix[1:])](stored, mode="wb") as file:
        yield file


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Report.model_json_schema(mode="serialization"),
    }
