"""The library's function that repairs a release, and what it returns."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from dre.columns.matching import match_names
from dre.errors import InputError
from dre.evaluation import chosen_settings
from dre.io import sinks
from dre.io.databases import Database, Input, open_inputs
from dre.io.opening import Table
from dre.io.sources import Source
from dre.local import LocalExecutor, Progress
from dre.names import checked_name
from dre.options import Options, with_setting_keywords
from dre.reports.report import Report
from dre.selection.faults import Masks
from dre.selection.runs import ALONE
from dre.selection.search import Search
from dre.settings import Settings


class Repaired:
    """Some of a release's own rows, and the report on them. `dre.repair` makes one.

    Attributes
    ----------
    table : The rows as a data frame, in their first order. For linked tables, a dict of data frames by name.
    report : Their report. Its `selection` says what was dropped, and what each size that was tried scores.
    rows : Where they stand in the release, from 0. For linked tables, a dict by name.

    Examples
    --------
    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> release = rng.normal(0.5, 1, (1500, 2))
    >>> repaired = dre.repair(rng.normal(0, 1, (600, 2)), release, rows=300, models="tables")
    >>> bool((repaired.table.to_numpy() == release[repaired.rows]).all())
    True
    """

    def __init__(
        self, report: Report, given: Table, inputs: Mapping[str, Input], sources: Mapping[str, Source], kept: Masks
    ) -> None:
        self.report, self._given, self._inputs, self._sources, self._kept = report, given, inputs, sources, kept

    @cached_property
    def table(self) -> Any:
        return self._by_table({name: self._frame(name) for name in self._kept})

    @property
    def rows(self) -> Any:
        return self._by_table({name: np.flatnonzero(each) for name, each in self._kept.items()})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows in the release's own format, a partition at a time.

        Parameters
        ----------
        path : A new file, or a new folder if the release is one. The suffix .csv, .tsv, .parquet or .xlsx converts
            the rows to that format, and .gz, .bz2, .xz or .zip compresses them.
        """
        check_target(path, self._inputs)
        with sinks.staged(Path(path)) as target:
            for name, source in self._sources.items():
                own = target if name == ALONE else target / _file_name(name, source)
                sinks.write_rows(source, self._kept[name], own, partial(self._frame, name))

    def _by_table[Value](self, values: dict[str, Value]) -> Value | dict[str, Value]:
        return values.get(ALONE, values)

    def _frame(self, name: str) -> pd.DataFrame:
        given = self._given
        if isinstance(given, Mapping):
            given = {str(key): each for key, each in given.items()}
            given = given[match_names([name], list(given))[name]]
        return sinks.frame_of(given, self._sources[name], self._kept[name], Settings(**self.report.provenance.settings))

    def __repr__(self) -> str:
        return f"<Repaired: {self.report.provenance.synthetic.rows:,} rows, {self.report}>"


@with_setting_keywords
def repair(
    real: Table,
    synthetic: Table,
    *,
    rows: int | None = None,
    holdout: Table | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
    metadata: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Repaired:
    """Keep the part of a release that comes nearest to the real table.

    Rows that break a rule or expose someone are dropped, and the rest are selected by their ratios, a whole person at
    a time. No cell is changed and no row is repeated, so a kind of row that the release lacks stays missing. Selection
    reads the real table, and so voids any differential-privacy guarantee that the synthesizer gave.

    Parameters
    ----------
    real, synthetic : As for `dre.evaluate`. The larger the release is than needed, the more can be mended.
    rows : How many to keep. Whole people may come to a few less. By default, as many as still pass.
    holdout : Real rows that the synthesizer never saw, on which the result is judged. Without them, a fifth of
        the real table is reserved for that.
    out : A new file to write the rows to, as `Repaired.save` does. It is checked before any work is done.
    settings : Several of the keywords below at once. A keyword that is given wins over it.
    metadata : The path of an SDV metadata file that declares the columns' types.
    progress : A function that is told the name of each stage as it starts.
    **options

    Returns
    -------
    Repaired : The `table` and its `report`. Look at the verdict: a repaired release may still fail.

    Raises
    ------
    InputError : A table or a setting cannot be used, or too few sound rows are left.

    Examples
    --------
    >>> import dre, numpy as np
    >>> rng = np.random.default_rng(0)
    >>> repaired = dre.repair(rng.normal(0, 1, (600, 2)), rng.normal(0.5, 1, (1500, 2)), rows=300, models="tables")
    >>> len(repaired.table), repaired.report.utility.score > repaired.report.selection.original.utility.score
    (300, True)
    """
    if rows is not None and (not isinstance(rows, Integral) or rows < 1):
        raise InputError(f"rows must be a whole number above 0, and {rows!r} is not.")
    chosen = chosen_settings(settings, metadata, options)
    inputs = open_inputs(real, synthetic, holdout, chosen)
    if out is not None:
        check_target(out, inputs)
    search = Search(LocalExecutor(progress), inputs, chosen)
    kept, report = search.result(rows and int(rows))
    origin = report.provenance.synthetic.model_copy(update={"file_name": None if out is None else Path(out).name})
    repaired = Repaired(report.with_provenance(synthetic=origin), synthetic, inputs, search.original.sources, kept)
    if out is not None:
        repaired.save(out)
    return repaired


def check_target(path: str | os.PathLike[str], inputs: Mapping[str, Input]) -> None:
    sources = [
        own for each in inputs.values() for own in (each.tables.values() if isinstance(each, Database) else [each])
    ]
    sinks.check_free(target := Path(path), sources)
    if isinstance(release := inputs["synthetic"], Source) and not sinks.can_write(release, target.name):
        raise InputError(
            f"The release cannot be written as {target.name}. End the name in .csv, .tsv, .parquet or .xlsx."
        )
    for each in inputs.values():
        if (
            isinstance(each, Database)
            and each.location
            and target.resolve().is_relative_to(Path(each.location).resolve())
        ):
            raise InputError(f"{target} would become part of the {each.role} folder. Choose another place.")


def _file_name(table: str, source: Source) -> str:
    """A linked table keeps its file's name, unless that format cannot be written."""
    is_writable = source.file_name and sinks.can_write(source, source.file_name)
    return str(source.file_name) if is_writable else f"{checked_name(table, 'table')}.csv"
