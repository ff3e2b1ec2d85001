"""Survey weights, on one scale in a table's sample and in all its partitions."""

from dataclasses import dataclass

import numpy as np

from dre.columns.raw import RawTable
from dre.columns.steps import Recipe
from dre.errors import InputError
from dre.limits import MIN_ROWS
from dre.models.arrays import Floats


@dataclass(frozen=True, repr=False)
class SurveyWeights:
    """One table's weights, scaled to a mean of 1 in its sample. Without a recipe, every row weighs 1."""

    recipe: Recipe | None = None
    divisor: float = 1

    @classmethod
    def fit(cls, recipe: Recipe, sample: RawTable) -> SurveyWeights:
        stored = cls(recipe).read(sample)
        weights = stored / (stored.max() or 1)
        if weights.sum() ** 2 < MIN_ROWS * max(float(weights @ weights), 1):
            raise InputError(
                f"{sample.label} has weights in column {recipe.stored_name} that leave fewer than {MIN_ROWS} "
                "effective rows. Check that it is the weight column."
            )
        return cls(recipe, float(stored.max() * weights.mean()))

    def read(self, table: RawTable) -> Floats:
        if self.recipe is None:
            return np.ones(len(table))
        weights = self.recipe.read(table).numbers
        if (bad := ~(weights >= 0)).any():
            raise InputError(
                f"{table.label} has a weight in column {self.recipe.stored_name} that is missing, negative or no "
                f"number, such as in data row {table.row_numbers[np.argmax(bad)] + 1}. Mend or remove such rows."
            )
        return weights / self.divisor
