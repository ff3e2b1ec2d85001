"""Whether a text that only the release has, a label or a column's name, echoes a real value that must stay secret.

The texts are sought in every real column and in all real rows. A text may not be quoted if it is or holds a value that
one to four units in some column have, or any identifier or free text. The same goes for a text that is cut out of one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from dre.columns.cells import Cells, stored_cells
from dre.columns.folding import folded, numbers_of, parts_of, squeezed, words_of
from dre.columns.numbers import matches
from dre.columns.pairing import Column
from dre.columns.quoting import is_quotable
from dre.columns.raw import RawTable
from dre.columns.steps import Recipe
from dre.models.arrays import Flags, Floats, Ints, first_of_each, hash_together
from dre.models.sums import Sums
from dre.rule_of_five import MIN_COUNT

MAX_LENGTH = 120  # A longer text has too many parts to seek, and so is never quoted.
MIN_DIGITS = 3  # Some row has every shorter number, so one counts only in the column that the text is about.
MIN_CUT_LETTERS = 4
MIN_CUT_WORDS = 3  # Fewer words than this turn up in free text by chance.
PHRASES_A_PATTERN = 200
_AS_STORED, _AS_READ = _VIEWS = range(2)


class Suspect(NamedTuple):
    column: str | None  # The label is one of this column's. This is None if the text is a column's name.
    text: str


@dataclass(frozen=True, repr=False)
class Echoes:
    """The search for some suspects. Each count is of a part, a spelling or a phrase, in one view of a real column.

    Attributes
    ----------
    suspects : Each with its folded words.
    parts : The squeezed texts that the suspects hold, each with its place among the counts.
    numbers : The numbers that the suspects spell. `number_parts` gives the part that spells each.
    spellings : Each suspect in lower case, since a rare "A-" and a common "A+" are one text once they are folded.
    phrases : The suspects that may be cut out of a longer value. The counts are of parts, spellings and then these.
    """

    columns: Sequence[tuple[Column, Recipe]]
    suspects: dict[Suspect, list[str]]
    parts: pa.Array
    numbers: Floats
    number_parts: Ints
    spellings: pa.Array
    phrases: dict[Suspect, str]

    @classmethod
    def of(cls, suspects: Sequence[Suspect], columns: Sequence[tuple[Column, Recipe]]) -> Echoes:
        suspects = [each for each in suspects if len(each.text) <= MAX_LENGTH]
        texts = pa.array([each.text for each in suspects], pa.large_string())
        words = dict(zip(suspects, words_of(texts.to_pylist()), strict=True))
        parts = {part: place for place, part in enumerate(sorted(set().union(*map(parts_of, words.values()))))}
        spelled = {(number, parts[digits]) for each in words.values() for number, digits in numbers_of(each)}
        numbers, places = np.array(sorted(spelled)).reshape(-1, 2).T
        phrases = {
            suspect: phrase
            for suspect, phrase in zip(suspects, folded(texts).to_pylist(), strict=True)
            if sum(map(str.isalpha, phrase)) >= MIN_CUT_LETTERS
        }
        all_parts = pa.array(list(parts), pa.large_string())
        return cls(columns, words, all_parts, _coarse(numbers), places.astype(int), pc.utf8_lower(texts), phrases)

    def count(self, real: RawTable) -> Sums:
        """The units of each count, and how many of them hold an identifier or free text."""
        found = [np.empty((3, 0), np.int64)]
        for index, (column, recipe) in enumerate(self.columns):
            views = {_AS_STORED: stored_cells(real.cells.column(recipe.stored_name))}
            if len(self.numbers):
                read = recipe.read(real)
                views[_AS_READ] = Cells.of_numbers(read.numbers, read.meaning)
            for view, every in views.items():
                cells = every if real.unit_keys is None else _once_a_unit(every, real.unit_keys)
                first = (index * len(_VIEWS) + view) * self._width
                for places, rows, is_secret in self._matches(column, cells):
                    found.append(np.array([first + places, rows, rows * is_secret], np.int64))
        return Sums.of(*np.hstack(found))

    def cleared(self, counted: Sums) -> set[Suspect]:
        """The suspects that may be quoted, given the counts of all real rows."""
        telling, common = defaultdict[int, set[str]](set), set[tuple[str, int]]()
        for key, rows, secret_rows in zip(counted.keys.tolist(), *counted.totals.tolist(), strict=True):
            name, place = self.columns[key // self._width // len(_VIEWS)][0].name, key % self._width
            if secret_rows or rows < MIN_COUNT:
                telling[place].add(name)
            else:
                common.add((name, place))
        places = {part: place for place, part in enumerate(self.parts.to_pylist())}
        cut_out = {suspect for place, suspect in enumerate(self.phrases, self._first_phrase) if place in telling}
        # Equal spellings are counted at the place of the first.
        spellings = pc.index_in(self.spellings, self.spellings).to_numpy() + len(places)

        def is_harmless(suspect: Suspect, words: list[str], spelling: int) -> bool:
            if (suspect.column, places.get("".join(words))) in common:  # It may respell a label that can be quoted.
                return suspect.column not in telling.get(spelling, ())
            if suspect in cut_out or spelling in telling:
                return False
            return not any(
                _tells_of(name, part, suspect, words)
                for part in parts_of(words)
                for name in telling.get(places[part], ())
            )

        each_suspect = zip(self.suspects.items(), spellings.tolist(), strict=True)
        return {suspect for (suspect, words), spelling in each_suspect if is_harmless(suspect, words, spelling)}

    @property
    def _first_phrase(self) -> int:
        return len(self.parts) + len(self.spellings)

    @property
    def _width(self) -> int:
        return self._first_phrase + len(self.phrases)

    def _matches(self, column: Column, cells: Cells) -> Iterator[tuple[Ints, Ints, Flags | bool]]:
        """Places among the counts, the rows for each, and whether their value is secret however many hold it."""
        if len(self.numbers) and cells.meaning == "numeric":
            magnitudes = np.sort(_coarse(np.abs(cells.numbers)))
            rows = np.searchsorted(magnitudes, self.numbers, "right") - np.searchsorted(magnitudes, self.numbers)
            # Different numbers with the same digits must not add up to a common value, so only the rarest counts.
            order = np.argsort(rows, kind="stable")[np.count_nonzero(rows == 0) :]
            places, firsts = np.unique(self.number_parts[order], return_index=True)
            yield places, rows[order][firsts], column.secret is not None
        elif len(self.numbers):
            cells = cells.all_labels()
        if not len(cells.vocabulary):
            return
        texts = folded(cells.vocabulary)

        def among(labels: Ints, places: Ints) -> tuple[Ints, Ints, Flags]:
            is_secret = ~is_quotable(column.name, column.secret, cells.vocabulary.take(labels))
            return places, cells.label_counts[labels], is_secret

        searches = (squeezed(texts), self.parts, 0), (pc.utf8_lower(cells.vocabulary), self.spellings, len(self.parts))
        for values, sought, first in searches:
            found = pc.index_in(values, sought).fill_null(-1).to_numpy().astype(np.int64)
            yield among(np.flatnonzero(found >= 0), first + found[found >= 0])
        yield among(*self._holding_phrases(texts, MIN_CUT_WORDS if column.secret == "free text" else 1))

    def _holding_phrases(self, texts: pa.Array, min_words: int) -> tuple[Ints, Ints]:
        """The position of each text that holds a phrase, and the place of that phrase among the counts."""
        phrases = [
            each for each in enumerate(self.phrases.values(), self._first_phrase) if each[1].count(" ") > min_words
        ]
        found = [np.empty((2, 0), np.int64)]
        for first in range(0, len(phrases), PHRASES_A_PATTERN):
            group = phrases[first : first + PHRASES_A_PATTERN]
            holders = np.flatnonzero(matches(texts, "|".join(phrase for _, phrase in group)))
            for place, phrase in group if len(holders) else ():
                own = holders[matches(texts.take(holders), phrase)]
                found.append(np.array([own, np.full(len(own), place)]))
        positions, places = np.hstack(found)
        return positions, places


def _once_a_unit(cells: Cells, units: Ints) -> Cells:
    """Without the cells that repeat a value of their own unit."""
    together = hash_together([units, hash_array(cells.numbers), cells.labels], len(units))
    return cells.taken(np.flatnonzero(first_of_each(together)))


def _coarse(numbers: Floats) -> Floats:
    """Fractions in single precision, in which a column may be stored, and in which labels spell them."""
    with np.errstate(over="ignore"):
        return np.where(numbers == numbers.round(), numbers, numbers.astype(np.float32))


def _tells_of(column: str, part: str, suspect: Suspect, words: list[str]) -> bool:
    """Whether a part of a suspect is more than a chance match with a value of this real column."""
    whole = "".join(words)
    if part == whole or len(part) >= (MIN_DIGITS if part.isdecimal() else 2) or column == suspect.column:
        return True
    return "".join(words_of([column])[0]) in parts_of(words)
