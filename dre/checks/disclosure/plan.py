"""What the disclosure check seeks in every row of the tables, and what it finds in their samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dre.checks.disclosure.board import Fraction, Questions
from dre.checks.disclosure.exact_values import ExactValues, exact_values
from dre.checks.disclosure.guessing import guess_rates
from dre.checks.disclosure.histories import MEMBER_ROWS, UNDATED_ROWS, member_entries
from dre.checks.disclosure.ledger import HOLDOUT, REAL, RELEASE, Entries, entries
from dre.checks.disclosure.membership import NEIGHBOURS, Targets
from dre.checks.disclosure.near_copies import FIRST_PLANTED, near_copies
from dre.checks.disclosure.planting import planted_copies
from dre.checks.disclosure.rarity import Rarity
from dre.checks.disclosure.records import Read, RecordReader, Records
from dre.checks.disclosure.search import Finder, Matches, Queries
from dre.checks.disclosure.texts import TextSearch
from dre.checks.disclosure.values import ValueSearch
from dre.columns.matching import match_columns, match_names
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.features.comparison import Comparison
from dre.features.encoding import Encoding
from dre.features.ngrams import texts_of
from dre.models.arrays import Flags, Ints, at_most, generator, hash_together, one_a_unit

# These are topics of the ledger: rows without their free texts, rows with them, and identifiers.
ROWS, ROWS_WITH_TEXTS, VALUES = "rows", "rows with texts", "values"
COPIES, MEMBERS, TEXTS = "copies", "members", "texts"  # Each match is named by one of these and its measure or column.
LISTED_PAIRS = 5 * 10**9  # Once copies are certain, so many further pairs of rows are compared, to list them all.

Found = Mapping[tuple[str, str], Matches]


def of_topic(found: Found, topic: str) -> dict[str, Matches]:
    return {name: each for (own, name), each in found.items() if own == topic}


@dataclass(frozen=True, repr=False)
class Search:
    """All that is needed to search a further batch of rows.

    Attributes
    ----------
    queries, groups : Real, synthetic and planted rows whose best real matches are sought, and which of those each is.
    undated : Which columns make up a history without its dates. There are none if the table has no dates.
    targets : The people of the membership attack, whose best synthetic matches are sought.
    finders : For each side, what seeks those queries or those people among its rows outside the sample.
    """

    encoding: Encoding
    reader: RecordReader
    rarity: Rarity
    queries: Queries
    groups: Ints
    texts: Mapping[str, TextSearch]
    values: ValueSearch
    questions: Questions
    undated: Flags
    targets: Targets | None
    finders: Mapping[int, Finder]

    def scan(self, side: int, cells: RawTable, device: str) -> tuple[Found, dict[str, Entries]]:
        """The matches among some rows of one side, and those rows' entries for the ledger, by topic."""
        records = _records(self.reader, _reader(self.encoding, cells, side), cells)
        matches = self.finders[side].search(records, device) if side in self.finders else {}
        return self.completed(side, cells, records, matches)

    def completed(
        self, side: int, cells: RawTable, records: Records, matches: Mapping[str, Matches]
    ) -> tuple[Found, dict[str, Entries]]:
        """The rest of a scan, once the side's finder has given its matches."""
        read, rows = _reader(self.encoding, cells, side), cells.row_numbers
        found = {(COPIES if side == REAL else MEMBERS, name): each for name, each in matches.items()}
        if side == REAL:
            found |= {
                (TEXTS, name): each.search(texts_of(read(name)), rows, records.units)
                for name, each in self.texts.items()
            }
        is_text = np.array([name in self.reader.free_texts for name in self.reader.names])
        rarities = self.rarity.of_rows(records.values, ~is_text)
        topics = {ROWS: entries(side, records.hashes, rows, rarities.astype(int), cells.unit_keys)}
        if cells.unit_keys is not None:
            topics[MEMBER_ROWS] = member_entries(side, cells, records.hashes, rarities)
            if self.undated.any():
                hashes = hash_together(records.values[:, self.undated].T, len(rows))
                of_undated = self.rarity.of_rows(records.values, self.undated)
                topics[UNDATED_ROWS] = member_entries(side, cells, hashes, of_undated)
        if is_text.any():
            hashes = hash_together([records.hashes, *records.values[:, is_text].T], len(rows))
            rarities += self.rarity.of_rows(records.values, is_text)
            topics[ROWS_WITH_TEXTS] = entries(side, hashes, rows, rarities.astype(int), cells.unit_keys)
        if self.values.sought:
            topics[VALUES] = self.values.entries(side, cells)
        return found, topics | dict(self.questions.entries(self.reader, read, side, cells))


@dataclass(frozen=True, repr=False)
class Searched:
    """The search, and what the sampled rows gave.

    Attributes
    ----------
    further_copies : Near copies among the sampled synthetic rows that are no queries, each above its real row.
    n_listed : So many synthetic rows have been searched for near copies, with the queries.
    guessed : The model's counts for each sensitive column.
    holdout_fault : Why a holdout that was given cannot be read like the real table.
    """

    search: Search
    found: Found
    entries: list[dict[str, Entries]]
    exact_values: list[ExactValues]
    further_copies: Ints
    n_listed: int
    guessed: Mapping[str, Mapping[str, Fraction]]
    holdout_fault: str | None


def search_samples(
    comparison: Comparison, cells: tuple[RawTable, RawTable], holdout: RawTable | None, questions: Questions
) -> Searched:
    """Plan the search, and run it on the samples. The other rows are searched with their partitions."""
    settings, encoding, reader = comparison.settings, comparison.encoding, RecordReader.of(comparison.encoding)
    rng, device = generator(settings.seed, "copying"), settings.device
    reads = [_reader(encoding, table, side) for side, table in enumerate(cells)]
    real, release = (_records(reader, read, table) for read, table in zip(reads, cells, strict=True))
    # Rarities and shares rest on one row of each person. Every row can be a match.
    independent = [one_a_unit(table.units, rng) for table in cells]
    tested = [at_most(rows, settings.copy_rows, rng) for rows in independent]
    apart = [
        table if len(rows) == len(table) else table[rows]
        for table, rows in zip((real, release), independent, strict=True)
    ]
    rarity = Rarity.of(apart[0])
    by_rarity = [reader.names[place] for place in rarity.rarest_columns(real.values[tested[0]])]
    planted, kinds = planted_copies(reader, reads[REAL], len(real), by_rarity, rng)
    groups = np.concatenate([np.repeat([REAL, RELEASE], list(map(len, tested))), FIRST_PLANTED + kinds])
    queries = rarity.queries(Records.joined([real[tested[0]], release[tested[1]], planted]), groups == REAL)
    finder, in_sample = Finder.started(queries, real, comparison.n_rows[REAL], 2, device)
    search = Search(
        encoding,
        reader,
        rarity,
        queries,
        groups,
        _text_searches(encoding, reads, tested, queries[groups < FIRST_PLANTED]),
        _value_search(comparison, cells),
        questions,
        _undated(comparison, reader),
        None,
        {REAL: finder},
    )
    tables, topics, holdout_fault = list(zip(reads, (real.units, release.units), strict=True)), [], None
    try:
        if holdout is not None:
            read = encoding.reader_of(holdout, settings)
            outsiders = _records(reader, read, holdout)
            search = replace(search, targets=Targets.of(real, release, outsiders, rng, device))
            tables.append((read, outsiders.units))
            topics.append(dict(questions.entries(reader, read, HOLDOUT, holdout)))
    except InputError as error:
        holdout_fault = str(error)
    of_members: dict[str, Matches] = {}
    if search.targets:
        n_release = comparison.n_rows[RELEASE]
        finder, of_members = Finder.started(search.targets.queries, release, n_release, NEIGHBOURS, device)
        search = replace(search, finders={**search.finders, RELEASE: finder})
    in_real, of_real = search.completed(REAL, cells[REAL], real, in_sample)
    in_release, of_release = search.completed(RELEASE, cells[RELEASE], release, of_members)
    untested = release[np.delete(np.arange(len(release)), tested[1])[: LISTED_PAIRS // len(real)]]
    is_whole = len(real) == comparison.n_rows[REAL]
    further, n_further = _further_copies(search, in_real, real, untested if is_whole else untested[:0], device)
    return Searched(
        search,
        {**in_real, **in_release},
        [of_real, of_release, *topics],
        exact_values(apart[0], apart[1], reader.names),
        further,
        len(tested[1]) + n_further,
        guess_rates(questions, reader, tables, rng, device) if questions.sensitive else {},
        holdout_fault,
    )


def _undated(comparison: Comparison, reader: RecordReader) -> Flags:
    order, readers = match_names(comparison.settings.order, reader.names).values(), comparison.encoding.readers
    is_time = np.array([name in order or readers[name].column.kind == "date" for name in reader.names])
    is_text = np.array([name in reader.free_texts for name in reader.names])
    return ~is_time & ~is_text & (is_time.any() and comparison.sample.is_clustered)


def _records(reader: RecordReader, read: Read, cells: RawTable) -> Records:
    return reader.read(read, cells.row_numbers, cells.units.astype(np.uint64))


def _reader(encoding: Encoding, cells: RawTable, side: int) -> Read:
    return partial(encoding.read, table=cells, side=side)


def _text_searches(
    encoding: Encoding, reads: list[Read], tested: list[Ints], queries: Queries
) -> dict[str, TextSearch]:
    return {
        name: TextSearch.of(
            pa.concat_arrays([texts_of(read(name).taken(rows)) for read, rows in zip(reads, tested, strict=True)]),
            queries.records.row_numbers,
            queries.records.units,
            queries.is_own,
        )
        for name, reader in encoding.readers.items()
        if reader.column.kind == "text"
    }


def _value_search(comparison: Comparison, cells: tuple[RawTable, RawTable]) -> ValueSearch:
    real, release = cells
    counterparts = {theirs: own for own, theirs in match_columns(real.names, real.has_names, release).items()}
    return ValueSearch.of(comparison.columns, real, release.names, counterparts, len(real) / comparison.n_rows[REAL])


def _further_copies(search: Search, found: Found, real: Records, others: Records, device: str) -> tuple[Ints, int]:
    """The near copies among the `others`, and how many were searched. That needs the whole real table at hand."""
    if len(others):
        copies = near_copies(search.queries, search.groups, of_topic(found, COPIES))
        if copies.is_telling.any():
            queries = search.rarity.queries(others, np.zeros(len(others), bool))
            return np.stack(copies.among(queries, queries.search(real, 2, device))), len(others)
    return np.empty((2, 0), int), 0
