"""The steps from stored cells to their values. Chosen once, on a sample, they read every partition alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.models.arrays import Flags, Floats
from dre.tables.cells import Cells, Meaning, stored_cells
from dre.tables.dates import DateUnit, dates_from_numbers, read_dates
from dre.tables.numbers import NumberReadings, read_numbers
from dre.tables.raw import DecimalMark, RawTable

Step = Callable[[Cells], Cells]


@dataclass(frozen=True, repr=False)
class Recipe:
    """How one column of one table is read."""

    stored_name: str
    steps: tuple[Step, ...] = ()

    def read(self, table: RawTable) -> Cells:
        cells = stored_cells(table.cells.column(self.stored_name))
        for step in self.steps:
            cells = step(cells)
        return cells


@dataclass(frozen=True, repr=False)
class Reading:
    """A column's cells, and how they came about."""

    cells: Cells
    recipe: Recipe

    def then(self, step: Step, result: Cells | None = None) -> "Reading":
        """Give `result` where choosing the step has already done its work."""
        return Reading(result or step(self.cells), replace(self.recipe, steps=(*self.recipe.steps, step)))


def has_word(cells: Cells, words: Collection[str]) -> Flags:
    """Which labels are one of the lower-case words, in any letter case."""
    wanted = pa.array(list(words), pa.large_string())
    return pc.is_in(pc.utf8_lower(cells.vocabulary), wanted).to_numpy(zero_copy_only=False)


def without_words(cells: Cells, words: Collection[str]) -> Cells:
    return cells.without_labels(has_word(cells, words))


def without_numbers(cells: Cells, numbers: Floats) -> Cells:
    return replace(cells, numbers=np.where(np.isin(cells.numbers, numbers), np.nan, cells.numbers))


def with_meaning(cells: Cells, meaning: Meaning) -> Cells:
    return replace(cells, meaning=meaning)


def words_as_truth(cells: Cells, true: Collection[str], false: Collection[str]) -> Cells:
    is_true = has_word(cells, true)
    return cells.without_labels(is_true | has_word(cells, false), is_true * 1.0)


def text_as_dates(cells: Cells, formats: Sequence[str], month_first: bool, seconds: Floats | None = None) -> Cells:
    seconds = read_dates(cells.vocabulary, formats)[month_first] if seconds is None else seconds
    return with_meaning(cells.without_labels(~np.isnan(seconds), seconds), "date")


def numbers_as_dates(cells: Cells, unit: DateUnit) -> Cells:
    return replace(cells, numbers=dates_from_numbers(cells.numbers, unit), meaning="date")


def text_as_numbers(cells: Cells, mark: DecimalMark, readings: NumberReadings | None = None) -> Cells:
    values = (readings or read_numbers(cells.vocabulary)).values(mark)
    values[has_word(cells, ("inf", "+inf", "infinity"))] = np.inf
    values[has_word(cells, ("-inf", "-infinity"))] = -np.inf
    return cells.without_labels(~np.isnan(values), values)
