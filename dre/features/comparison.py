"""The real table and one other, encoded alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dre.columns.matching import match_names
from dre.columns.pairing import Column
from dre.features.descriptions import Descriptions
from dre.features.encoding import Encoding
from dre.features.weights import SurveyWeights
from dre.io.grouping import Grouping
from dre.models.arrays import Ints
from dre.models.clusters import Clusters
from dre.models.folds import FoldFinder
from dre.models.samples import Sample
from dre.models.sums import Sums
from dre.settings import Settings


@dataclass(frozen=True, repr=False)
class Comparison:
    """The samples of two tables, ready for the models. Side 0 is the real table, and side 1 the other.

    Attributes
    ----------
    columns : What was decided about every column of either table.
    descriptions : This is None when only the ratios are wanted, and no report.
    n_rows : The rows of each whole table.
    row_numbers : Where each side's sampled rows stand in their table.
    replicates : For each sampled row of the release, which of its copies it belongs to, from 0.
    notes : Sentences on rows that were not read as records.
    other_names : The columns of the other table, as it stores them. They are not all safe to show.
    grouping : Which column gives the units, if one does.
    clusters : The clusters that stand in for units, if rows plainly cluster and no column says how.
    n_tables : So many tables share the verdict's false alarms.
    counts : What was counted in the sampled rows while their cells were at hand, by name and side.
    learned : What each check took from those cells, by the check's name.
    """

    sample: Sample
    encoding: Encoding
    survey_weights: tuple[SurveyWeights, ...]
    columns: tuple[Column, ...]
    descriptions: Descriptions | None
    n_rows: tuple[int, int]
    row_numbers: tuple[Ints, Ints]
    replicates: Ints
    notes: tuple[str, ...]
    settings: Settings
    other_names: tuple[str, ...] = ()
    grouping: Grouping | None = None
    clusters: Clusters | None = None
    n_tables: int = 1
    counts: Mapping[tuple[str, int], Sums] = field(default_factory=dict)
    learned: Mapping[str, Any] = field(default_factory=dict)

    @property
    def n_replicates(self) -> int:
        return int(self.replicates.max()) + 1

    @property
    def n_cells(self) -> int:
        """The size of the sample, as its rows times its features."""
        return len(self.sample) * self.sample.rows.n_features

    @property
    def has_wholes(self) -> bool:
        """Whether whole units are judged: the release must keep them together, and has the key that shows it."""
        if not (self.grouping and self.grouping.is_kept_whole and self.sample.is_clustered):
            return False
        key = next(each for each in self.columns if each.name == self.grouping.column)
        # A key that is not included is not missed, and so has no role that would show its absence.
        return key.role == "left out" or bool(match_names([key.name], self.other_names))

    @cached_property
    def fold_finder(self) -> FoldFinder:
        return FoldFinder(self.sample, self.settings.seed)

    def sampled_among(self, side: int, first_row: int, n_rows: int) -> tuple[Ints, Ints]:
        """The sampled rows within a run of one table's rows: their positions in the run, and in the sample."""
        numbers = self.row_numbers[side]
        places = np.flatnonzero((first_row <= numbers) & (numbers < first_row + n_rows))
        return numbers[places] - first_row, places + side * self.sample.n_real
