"""A column as a few states that rules can name: its labels, its few numbers or their signs, and missing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.cells import TIMES, Cells
from dre.columns.quoting import Secret, is_quotable, stand_in
from dre.features.bins import shortened
from dre.features.calendar import calendar_part
from dre.features.formulas import storage_error
from dre.models.arrays import Flags, Floats, Ints, count_units
from dre.rule_of_five import MIN_COUNT

ROWS_A_VALUE = 4  # Numbers that repeat so often on average may be codes, and so each is a state.
FEW_NUMBERS = 50  # Among more numbers than this, a new one is no sign of a fault.
_GENERAL = ("missing", "below 0", "0", "above 0", "a date")


@dataclass(frozen=True, repr=False, eq=False)
class States:
    """The states that real rows have, the commonest first. Any other gets the code `len(counts)`."""

    labels: pa.Array
    values: Floats | None  # These are the distinct numbers, if each is a state.
    spelled: pa.Array  # The labels come first, and then the values.
    order: Ints  # This gives the code of each of _GENERAL, then of each label and value, and last of any other.
    counts: Ints
    unit_counts: Ints
    part: str | None = None  # With this, the states are of one part of a date, such as its weekday.
    column: str = ""  # This and `secret` decide which states may be quoted.
    secret: Secret | None = None

    @classmethod
    def fit(cls, cells: Cells, units: Ints, part: str | None = None) -> Self:
        cells = _part_of(cells, part)
        distinct, counts = cells.number_counts
        is_code = 0 < len(distinct) * ROWS_A_VALUE <= counts.sum() and np.count_nonzero(counts == 1) < counts.sum() / 20
        labels = cells.vocabulary.filter(cells.label_counts > 0).sort()
        spelled = pa.concat_arrays([labels, cells.spell(distinct if is_code else distinct[:0]).cast(labels.type)])
        size, nothing = len(_GENERAL) + len(spelled) + 1, np.empty(0, int)
        plain = cls(labels, distinct if is_code else None, spelled, np.arange(size), nothing, nothing)
        counts = np.bincount(codes := plain.codes(cells), minlength=size)
        ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        order = np.full(size, len(ranked), np.int32)
        order[ranked] = np.arange(len(ranked))
        by_unit = np.argsort(units)
        return replace(
            plain,
            order=order,
            counts=counts[ranked],
            unit_counts=count_units(codes[by_unit], units[by_unit], size)[ranked],
            part=part,
        )

    def codes(self, cells: Cells) -> Ints:
        cells = _part_of(cells, self.part)
        unseen, numbers, is_time = len(self.order) - 1, cells.numbers, cells.meaning in TIMES
        by_label = (
            len(_GENERAL) + pc.index_in(cells.vocabulary, self.labels).fill_null(unseen - len(_GENERAL)).to_numpy()
        )
        if np.isnan(numbers).all():
            return self.order[cells.spread(by_label, 0)]
        if self.values is None:
            by_number = (
                np.full(len(numbers), 4) if cells.meaning == "date" else 2 + (numbers > 1e-9) * 1 - (numbers < -1e-9)
            )
        else:
            nearest = np.searchsorted(self.values[1:] / 2 + self.values[:-1] / 2, numbers)
            is_near = np.abs(numbers - self.values[nearest]) <= storage_error(self.values, is_time)[nearest] + 1e-12
            by_number = np.where(is_near, len(_GENERAL) + len(self.labels) + nearest, unseen)
        return self.order[np.where(np.isnan(numbers), cells.spread(by_label, 0), by_number)]

    @property
    def has_only_signs(self) -> bool:
        """Whether the column has numbers, and a number's state is only its sign or that it is a date."""
        return bool((self.order[1 : len(_GENERAL)] < len(self.counts)).any())

    @property
    def has_many_values(self) -> bool:
        return self.values is not None and len(self.values) > FEW_NUMBERS

    def can_name(self, code: int) -> bool:
        return bool(self.unit_counts[code] >= MIN_COUNT)

    def name(self, code: int) -> str:
        place = int(np.argmax(self.order == code))
        if place < len(_GENERAL):
            return _GENERAL[place]
        position = place - len(_GENERAL)
        text = shortened(self.spelled[position].as_py()) if self._is_quotable[position] else stand_in(code)
        return f"“{text}”" if place < len(_GENERAL) + len(self.labels) else text

    def of_column(self, name: str, secret: Secret | None) -> Self:
        return replace(self, column=name, secret=secret)

    @cached_property
    def _is_quotable(self) -> Flags:
        return is_quotable(self.column, self.secret, self.spelled)


def _part_of(cells: Cells, part: str | None) -> Cells:
    return Cells.of_numbers(calendar_part(cells.numbers, part)) if part else cells
