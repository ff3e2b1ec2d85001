"""Rows of a grid that are no records: totals, and notes under the table."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dre.columns.numbers import LARGEST, matches, read_numbers
from dre.errors import UnreadableError
from dre.models.arrays import Flags, Floats, Ints

MAX_FOOTER_ROWS = 40
TAIL_ROWS = 80  # So many last rows are looked at before any column is added up.
FAR_ROWS = 10  # So many empty rows, beyond twice those between records, set a note apart.
TOWERING = 2  # A total is at least so many times the largest of its terms.
MIN_TERMS = 10  # Fewer numbers than this could add up to the next one by chance.
SUM_ERROR = 1e-3  # A total may be off by this share, since its terms may have been rounded for display.

_SUMMARY_WORDS = (
    "(grand |sub-?|overall )?totals?|totaa?le?|sum|summe|somme|suma|(ins)?gesamt|gesamtergebnis|all|合计",
    "mean|average|avg|median|min(imum)?|max(imum)?|count|std|sd",
)
_SUMMARY = rf"(?i)^\s*({'|'.join(_SUMMARY_WORDS)})\s*([:(].*)?$"
_SUBTOTAL = r"(?i)\b(sub|zwischen|gesamt)?(total|summe|ergebnis)\b"


def without_footer(table: pa.Table, filled: Ints, is_whole: bool) -> tuple[pa.Table, bool]:
    """The table up to its last record, and whether more than empty rows came after it.

    `filled` counts each row's cells that are not blank. Unless `is_whole`, these are only the table's last rows.
    """
    positions = np.flatnonzero(filled)
    if len(positions) <= MIN_TERMS:
        return table, False
    tail = _Tail(table, filled, positions, is_whole)
    tail.check_for_subtotals()
    first = next((row for row in tail.suspects() if tail.is_footer_from(row)), len(positions))
    end = positions[first - 1] + 1
    # A few empty rows at the end may be records with every value missing.
    is_cut = first < len(positions) or len(table) - end > FAR_ROWS + 2 * _longest_gap(positions)
    return table[: end if is_cut else None], first < len(positions)


def starts_with_totals(table: pa.Table, filled: Ints, is_whole: bool) -> bool:
    """Whether the first row adds up the others."""
    positions = np.flatnonzero(filled)[::-1]
    tail = _Tail(table, filled, positions, is_whole)
    return (
        len(positions) > MIN_TERMS
        and bool(tail.towers[-1].any())
        and tail.is_summary(len(positions) - 1, len(positions) - 1)
    )


@dataclass(frozen=True, repr=False)
class _Tail:
    """The rows at `positions`, which are not empty and are numbered from 0 here."""

    table: pa.Table
    filled: Ints
    positions: Ints
    is_whole: bool

    @cached_property
    def texts(self) -> pa.Array:
        """The cells of the last rows, a column after another."""
        positions = self.positions[-TAIL_ROWS:]
        last = self.table[positions.min() : positions.max() + 1].take(positions - positions.min())
        return pa.chunked_array([chunk for column in last.columns for chunk in column.chunks]).combine_chunks()

    def _as_rows(self, cells: np.ndarray) -> np.ndarray:
        return cells.reshape(self.table.num_columns, -1).T

    @cached_property
    def is_summary_word(self) -> Flags:
        return self._as_rows(matches(self.texts, _SUMMARY))

    @cached_property
    def towers(self) -> Flags:
        """Which cells of the last rows stand far above those before them."""
        sizes = self._as_rows(np.nan_to_num(np.abs(_numbers(self.texts)).min(axis=0), posinf=0))
        largest = np.maximum.accumulate(np.vstack([np.zeros(sizes.shape[1]), sizes[:-1]]))
        return (sizes / TOWERING > largest) & (largest > 0)

    def _is_sparse(self, rows: int | slice) -> Flags:
        return self.filled[self.positions[rows]] <= max(1, self.table.num_columns // 2)

    def suspects(self) -> range:
        """The last rows, as far up as each might be a note or a summary."""
        flags = self._is_sparse(slice(-TAIL_ROWS, None)) | (self.towers | self.is_summary_word).any(axis=1)
        n_suspects = min(int(np.argmin(np.append(flags[::-1], False))), MAX_FOOTER_ROWS, len(self.positions) // 2)
        return range(len(self.positions) - n_suspects, len(self.positions))

    def is_footer_from(self, first: int) -> bool:
        return all(
            self._is_note(row, first) or self.is_summary(row, first) for row in range(first, len(self.positions))
        )

    def _is_note(self, row: int, n_records: int) -> bool:
        """A row of few cells that lies far below the records, or has fewer than any and stands apart or is prose."""
        if not self._is_sparse(row):
            return False
        gap = self.positions[n_records] - self.positions[n_records - 1] - 1
        if gap > FAR_ROWS + 2 * _longest_gap(self.positions[:n_records]):
            return True
        cells = enumerate(self._cells(row))
        is_prose = any(re.search(r"[^\W\d]{2}[ :]", cell) and self._is_only_one(cell, index) for index, cell in cells)
        is_apart = gap > 0 or n_records < row
        return self._has_fewest_cells(row, n_records) and bool(is_apart or is_prose)

    def _is_only_one(self, cell: str, index: int) -> bool:
        """Whether no other row has this text in the column. One that the records have is a label."""
        return bool(pc.sum(pc.equal(self.table.column(index), cell)).as_py() == 1)

    def _has_fewest_cells(self, row: int, n_records: int) -> bool:
        return bool(self.filled[self.positions[row]] < self.filled[self.positions[:n_records]].min())

    def is_summary(self, row: int, n_records: int) -> bool:
        """A row that adds up a column, or is named Total or Mean and is unlike a record."""
        from_end, cells = row - len(self.positions), self._cells(row)
        named = np.flatnonzero(self.is_summary_word[from_end]).tolist()
        is_named = any(self._is_only_one(cells[index], index) for index in named)
        n_sums = n_towering = n_means = 0
        for index in range(len(cells)) if is_named else np.flatnonzero(self.towers[from_end]):
            numbers = self._column(int(index))
            value, terms = numbers[:, row], np.nan_to_num(numbers[:, :n_records])
            total, counts = terms.sum(axis=1), np.count_nonzero(~np.isnan(numbers[:, :n_records]), axis=1)
            towering = (np.abs(value) / TOWERING > np.abs(terms).max(axis=1)) & (total != 0)
            adds_up = np.isclose(value, total, SUM_ERROR, 0) if self.is_whole else np.abs(value) >= np.abs(total)
            n_sums += bool((towering & adds_up & (np.count_nonzero(terms, axis=1) >= MIN_TERMS)).any())
            n_towering += bool(towering.any())
            n_means += bool(np.isclose(value, total / counts.clip(1), 10 * SUM_ERROR, 0).any())
        has_new_gaps = self._has_fewest_cells(row, n_records)
        is_unlike_a_record = n_towering or has_new_gaps or n_records < row or 2 * n_means >= len(cells) - 1 > 0
        return n_sums >= (1 if self.is_whole else 2) or (is_named and bool(is_unlike_a_record))

    def check_for_subtotals(self) -> None:
        """They end each group, so the last rows show which column names them."""
        for index in np.flatnonzero(self._as_rows(matches(self.texts, _SUBTOTAL))[-3:].any(axis=0)).tolist():
            ends = np.flatnonzero(matches(self.table.column(index).take(self.positions), _SUBTOTAL))
            starts = np.append(0, ends[:-1] + 1)
            for other in range(self.table.num_columns) if len(ends) > 2 else ():
                numbers = np.nan_to_num(self._column(other))
                before = np.cumsum(numbers, axis=1) - numbers
                sums = before[:, ends] - before[:, starts]
                adds_up = np.isclose(numbers[:, ends], sums, SUM_ERROR, 0) & (sums != 0) & (ends - starts > 2)
                if adds_up.any(axis=0).mean() > 0.6:
                    raise UnreadableError("has rows of subtotals among its records. Remove them.")

    def _cells(self, row: int) -> list[str]:
        return [column[int(self.positions[row])].as_py() for column in self.table.columns]

    def _column(self, index: int) -> Floats:
        return _numbers(self.table.column(index).take(self.positions).combine_chunks())


def _numbers(texts: pa.Array) -> Floats:
    """Shape (2, texts): with a decimal point where that is open, and with a decimal comma."""
    readings = read_numbers(pc.utf8_trim_whitespace(texts))
    return np.array([readings.values("."), readings.values(",")]).clip(-LARGEST, LARGEST)


def _longest_gap(positions: Ints) -> int:
    return int(np.diff(positions).max(initial=1)) - 1
