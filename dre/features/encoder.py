"""One encoder for the real table, the holdout and every release.

What depends on the real table alone is done once: unpacking its nested columns, and reading its text as numbers, dates
and labels. The scales and the order of the levels are fitted for each comparison, on both of its tables pooled. Fitted
on the real table alone, they would treat the two sides differently, and the models would find that difference.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pandas import factorize
from pandas.util import hash_array

from dre.columns.alike import StoredColumn, read_alike
from dre.columns.arrow_types import is_text
from dre.columns.cells import stored_cells
from dre.columns.declarations import declarations
from dre.columns.identifiers import EMAIL
from dre.columns.matching import check_distinct, match_names
from dre.columns.nested import Nesting
from dre.columns.numbers import matches
from dre.columns.pairing import pair_columns
from dre.columns.raw import RawTable
from dre.columns.reading import TableReader
from dre.errors import InputError
from dre.features.comparison import Comparison
from dre.features.descriptions import Descriptions
from dre.features.fitting import Fitting
from dre.features.weights import SurveyWeights
from dre.io.grouping import Grouping
from dre.io.headers import NO_HEADER, names_are_a_record
from dre.io.partitions import taken
from dre.io.sampling import Sampled
from dre.limits import MAX_COPIES, MIN_ROWS
from dre.models.arrays import Ints, first_of_each, generator, one_a_unit
from dre.models.clusters import Clusters, find_clusters
from dre.models.folds import split_into_folds
from dre.models.samples import Pooled
from dre.settings import ROWS, Settings


@dataclass(frozen=True, repr=False)
class Encoder:
    real: TableReader
    nesting: Nesting
    n_rows: int
    grouping: Grouping | None

    @classmethod
    def of(cls, real: Sampled, settings: Settings, is_reused: bool = False) -> Encoder:
        """Keeping the real columns once they are read takes memory, so it is done only if they will be reused."""
        sample = real.rows
        if sample.replicates is not None:
            raise InputError(
                f"{sample.label} is a folder of several tables, not of the parts of one. Give the path of one table."
            )
        _check_rows(sample)
        _check_real_names(sample)
        independent = taken(sample, np.flatnonzero(first_of_each(sample.units))) if real.grouping else sample
        nesting = Nesting.of(independent, match_names([*settings.exclude, *settings.types], sample.names).values())
        is_sound = len(set(sample.names)) == len(sample.names)  # `compare` words the error, as it has both tables.
        reader = TableReader(nesting.unpacked(sample) if is_sound else sample, settings)
        if is_reused and is_sound:
            _remember_text_columns(reader)
        return cls(reader, nesting, real.outline.n_rows, real.grouping)

    def samples(self, other: Sampled, settings: Settings) -> tuple[tuple[RawTable, RawTable], Ints]:
        """The unpacked cells of both samples, and which copy of the release each of its rows belongs to."""
        table, replicates = _split_off_replicates(other.rows, settings)
        return (self.real.table, self.nesting.unpacked(table)), replicates

    def compare(
        self, other: Sampled, settings: Settings, describe: bool = True
    ) -> tuple[Comparison, tuple[RawTable, RawTable]]:
        """Encode the real table's sample together with another's. Their unpacked cells are returned too."""
        real = self.real.table
        check_distinct(real, other.rows.names)
        check_distinct(other.rows, real.names)
        _check_rows(other.rows)
        samples, replicates = self.samples(other, settings)
        comparison = self._compared(samples, other, replicates, settings, describe)
        may_cluster = samples[1].unit_keys is None and settings.unit != ROWS
        if may_cluster and (clusters := _clusters(comparison, self.grouping is not None)):
            samples = with_clusters(samples, clusters)
            comparison = replace(self._compared(samples, other, replicates, settings, describe), clusters=clusters)
        return comparison, samples

    def _compared(
        self, samples: tuple[RawTable, RawTable], other: Sampled, replicates: Ints, settings: Settings, describe: bool
    ) -> Comparison:
        real, units = samples[0], _numbered_units(samples)
        columns, weights, features = [], [SurveyWeights(), SurveyWeights()], Fitting(samples, units, settings.seed)
        descriptions, by_side = Descriptions() if describe else None, np.split(units, [len(real)])
        real_columns = []
        with_parts = settings.model_copy(update={"include": self.nesting.with_parts(settings.include)})
        keys = self.grouping.keys if self.grouping else {}
        for pair in pair_columns(self.real, TableReader(samples[1], settings), with_parts, keys):
            columns.append(column := pair.column)
            real_columns += [(column, recipe) for recipe in pair.recipes[:1]]
            if column.role == "weight":  # A release without the weight column stands for the population as it is.
                weights[: len(pair.recipes)] = map(SurveyWeights.fit, pair.recipes, samples, strict=False)
            if pair.real is None or pair.synthetic is None:
                continue
            if column.role == "compared":
                pooled = features.add(pair, pair.real, pair.synthetic)
                if descriptions:
                    descriptions.add_compared(pooled, pair.recipes, by_side)
            if column.kind in ("key", "text") and descriptions:
                descriptions.add_unique(column.name, pair.real, pair.synthetic, by_side)
        # Only a report, trees and cross-tables have a use for derived features.
        encoding, rows = features.finish(self.nesting, describe or not {"trees", "tables"}.isdisjoint(settings.models))
        if descriptions:
            descriptions = descriptions.with_echoes(real_columns, [c.name for c in columns if c.role == "extra"])

        sampled_weights = np.concatenate([each.read(sample) for each, sample in zip(weights, samples, strict=True)])
        return Comparison(
            split_into_folds(Pooled(rows, len(real), sampled_weights, units), settings),
            encoding,
            tuple(weights),
            tuple(columns),
            descriptions,
            (self.n_rows, other.outline.n_rows),
            (real.row_numbers, samples[1].row_numbers),
            replicates,
            tuple(
                f"Rows of totals or notes in the {role} table were not read as records."
                for role, sample in zip(("real", "synthetic"), samples, strict=True)
                if sample.has_footer
            ),
            settings,
            tuple(other.rows.names),
            self.grouping,
        )


def _clusters(comparison: Comparison, is_real_known: bool) -> Clusters | None:
    sample, rng = comparison.sample, generator(comparison.settings.seed, "clusters")
    real, other = sample.sides
    found = find_clusters(sample.rows, (one_a_unit(sample.units[real], rng), other), is_real_known, rng)
    sources = comparison.encoding.sources
    return found and replace(found, columns=tuple(dict.fromkeys(sources[each][0] for each in found.features)))


def with_clusters(samples: tuple[RawTable, RawTable], clusters: Clusters | None) -> tuple[RawTable, RawTable]:
    """The samples, with any clusters as their units."""
    real, other = (
        table if units is None else replace(table, unit_keys=hash_array(units) | np.uint64(1))
        for table, units in zip(samples, clusters.units if clusters else (None, None), strict=True)
    )
    return real, other


def _check_rows(sample: RawTable) -> None:
    if len(sample) < MIN_ROWS:
        raise InputError(f"{sample.label} has too few rows to fit a model. At least {MIN_ROWS} are needed.")
    if first_of_each(sample.units).sum() < MIN_ROWS:
        raise InputError(
            f"{sample.label} has too few units to fit a model. At least {MIN_ROWS} are needed: check the column "
            "that says whose each row is, choose another with --unit, or raise --training-rows if units are large."
        )
    if sample.has_names and names_are_a_record(sample.cells):
        raise InputError(f"{sample.label} {NO_HEADER}")


def _check_real_names(real: RawTable) -> None:
    """The real names are all published. One that only the release has can be shown by its position instead."""
    if (is_address := matches(pa.array(real.names), EMAIL)).any():
        raise InputError(
            f"{real.label} has an e-mail address as the name of column {is_address.argmax() + 1}, and names are "
            "published. Rename the column, or add a row that names every column if there is no header."
        )


def _remember_text_columns(reader: TableReader) -> None:
    """A fault found here is left for the comparison, which finds it again and knows more about it."""
    table = reader.table
    with suppress(InputError):
        for name, declared in declarations(table.names, (), reader.settings).items():
            if is_text(table.cells.column(name).type) and not declared.exclusion:
                (reading,), conventions = read_alike([StoredColumn(reader, name)], declared)
                reader.remembered[name, conventions] = reading


def _numbered_units(samples: Sequence[RawTable]) -> Ints:
    """The units of both samples, numbered from 0. No unit has rows in both tables."""
    real, other = (factorize(sample.units)[0] for sample in samples)
    return np.concatenate([real, other + real.max() + 1])


def _split_off_replicates(release: RawTable, settings: Settings) -> tuple[RawTable, Ints]:
    """The release without the column that numbers its copies, and the copy of each row in order of appearance."""
    replicates = np.zeros(len(release), int) if release.replicates is None else release.replicates
    if settings.copies is not None:
        name = match_names([settings.copies], release.names).get(settings.copies)
        if name is not None:
            labels = stored_cells(release.cells.column(name)).all_labels().labels
            in_file = np.argsort(release.row_numbers)
            replicates = factorize(labels[in_file])[0][np.argsort(in_file)]
            release = replace(release, cells=release.cells.drop_columns([name]))
        elif settings.copies != "files":
            raise InputError(f"The setting copies names {settings.copies!r}, which is no column of the release.")
    if replicates.max() >= MAX_COPIES or np.bincount(replicates).min() < MIN_ROWS:
        raise InputError(
            f"{release.label} has more than {MAX_COPIES} copies, or one with fewer than {MIN_ROWS} rows. "
            "Check which files or column number the copies."
        )
    return release, replicates
