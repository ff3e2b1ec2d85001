"""The steps from stored cells to their values. Chosen once, on a sample, they read every partition alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import Cells, Meaning, stored_cells
from dre.columns.dates import DateUnit, Order, dates_from_numbers, read_dates
from dre.columns.durations import read_durations
from dre.columns.long_numbers import LongNumbers
from dre.columns.numbers import LARGEST, NumberReadings, matches, read_numbers, rewritten
from dre.columns.raw import DecimalMark, RawTable
from dre.errors import InputError
from dre.models.arrays import Flags, Floats

Step = Callable[[Cells], Cells]

KEPT_CELLS = 6_000_000  # The columns of a larger table are read again each time, to spare the memory.


@dataclass(frozen=True, repr=False, eq=False)
class Recipe:
    """How one column of one table is read."""

    stored_name: str
    steps: tuple[Step, ...] = ()

    def read(self, table: RawTable) -> Cells:
        if self in table.readings:
            return table.readings[self]
        cells = stored_cells(table.cells.column(self.stored_name))
        for step in self.steps:
            cells = step(cells)
        if len(table) * table.cells.num_columns <= KEPT_CELLS:
            table.readings[self] = cells
        return cells


@dataclass(frozen=True, repr=False)
class Reading:
    """A column's cells, and how they came about."""

    cells: Cells
    recipe: Recipe
    lacks_century: bool = False  # This is true if its dates had years of two digits.

    def then(self, step: Step, result: Cells | None = None) -> Reading:
        """Give `result` where choosing the step has already done its work."""
        recipe = replace(self.recipe, steps=(*self.recipe.steps, step))
        return replace(self, cells=result or step(self.cells), recipe=recipe)


def refusal(table: RawTable, reading: Reading, where: Flags | None, cause: str, remedy: str) -> InputError:
    """`where` marks the labels at fault, of which only the first one's row is named."""
    if where is not None:
        cause += f", first in data row {table.row_numbers[np.argmax(reading.cells.spread(where, False))] + 1}"
    return InputError(f"{table.label} has a column, {reading.recipe.stored_name}, whose {cause}. {remedy}")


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


def in_ranges(numbers: Floats, ranges: Sequence[tuple[float, float]]) -> Flags:
    return np.any([(low <= numbers) & (numbers <= high) for low, high in ranges], axis=0)


def ranges_as_states(cells: Cells, ranges: Sequence[tuple[float, float]]) -> Cells:
    return cells.numbers_as_labels(in_ranges(cells.numbers, ranges))


def letters_as_tags(cells: Cells) -> Cells:
    """The missing values .a to .z of Stata and SAS are exported as .a, .A, a or A."""
    tags = rewritten(pc.utf8_lower(cells.vocabulary), (r"^\.?", "."))
    return cells.relabelled(pc.if_else(matches(cells.vocabulary, r"^\.?[A-Za-z_]$"), tags, None))


def labels_as_seconds(cells: Cells, seconds: Floats, meaning: Meaning) -> Cells:
    return with_meaning(cells.without_labels(~np.isnan(seconds), seconds), meaning)


def text_as_dates(cells: Cells, formats: Sequence[str], order: Order, first_year: int) -> Cells:
    return labels_as_seconds(cells, read_dates(cells.vocabulary, formats).seconds(order, first_year), "date")


def text_as_durations(cells: Cells) -> Cells:
    return labels_as_seconds(cells, read_durations(cells.vocabulary), "duration")


def numbers_as_dates(cells: Cells, unit: DateUnit) -> Cells:
    """A number that is no date, such as 0 or 99999999 among YYYYMMDD, is a code."""
    dates = dates_from_numbers(cells.numbers, unit)
    return replace(cells.numbers_as_labels(np.isnan(dates) & ~np.isnan(cells.numbers)), numbers=dates, meaning="date")


def numbers_as_durations(cells: Cells, unit_seconds: float = 1, start: float = 0) -> Cells:
    seconds = (cells.numbers.clip(-LARGEST, LARGEST) - start) * unit_seconds
    return replace(cells, numbers=seconds.round(3), meaning="duration")


def text_as_numbers(
    cells: Cells, mark: DecimalMark, long_numbers: LongNumbers | None, readings: NumberReadings | None = None
) -> Cells:
    values = (readings or read_numbers(cells.vocabulary)).values(mark)
    values[has_word(cells, ("inf", "+inf", "infinity"))] = np.inf
    values[has_word(cells, ("-inf", "-infinity"))] = -np.inf
    return long_numbers.read(cells, values) if long_numbers else cells.without_labels(~np.isnan(values), values)
