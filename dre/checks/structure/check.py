"""The structure check: the release fails if a person's rows, or linked tables, do not hang together as the real do."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dre.checks.check import UNSEEN, Check, Judgement
from dre.checks.evidence import Evidence
from dre.checks.fidelity.divergences import Utility
from dre.checks.fidelity.pictures import Picture
from dre.checks.keyless import request_for_key
from dre.checks.structure.blame import Blame, blame, modelled_faults
from dre.checks.structure.findings import StructureFinding, broken_habits, wrong_count
from dre.checks.structure.steps import step_pictures
from dre.columns.identifiers import KEY_WORD
from dre.columns.matching import as_words
from dre.models.sums import Sums
from dre.record import Record
from dre.settings import Settings
from dre.units.wholes import Wholes

MAX_LISTED, MAX_REASONS = 50, 6


class Units(Record):
    column: str | None
    """Rows that share its value are one unit. Null if clusters stand in, because no column says whose a row is."""
    reason: str
    real: int
    synthetic: int
    row_score: float
    """The score of single rows. For linked tables it is that of the worst table."""
    row_utility: Utility
    """The same, with its interval."""
    are_whole: bool
    """Whether `utility`, `divergences` and `propensity` are of whole units. If not, they are of single rows."""
    order: list[str] = []
    blame: list[Blame] = []
    pictures: list[Picture] = []
    """Where the structure is at fault, the columns whose moves within a unit differ most."""


class Structure(Record):
    units: Units | None = None
    """Null when every row is its own unit."""
    structure: list[StructureFinding] = []
    """Each of these fails the release."""


def unit_noun(name: str) -> str:
    """The plural for the units of a key or a table, as "patients" for patient_id."""
    words = KEY_WORD.sub("", as_words(name)).split()
    if len(words) != 1 or not re.fullmatch("[a-z]{4,}", word := words[0]) or word in ("email", "phone", "name"):
        return "units"
    irregular = {"person": "people", "people": "people", "child": "children", "children": "children", "staff": "staff"}
    return irregular.get(word) or (word if word.endswith("s") else re.sub("(?<=[^aeiou])y$", "ie", word) + "s")


def faults(wholes: Wholes, utility: Utility, noun: str) -> list[StructureFinding]:
    """What counting shows comes first, the most widespread first, and then what only the models show."""
    census = wholes.census
    counted, related = [], set()
    for each in broken_habits(census.habits, census.n_tried, noun, census.settings):
        # A wrong parent breaks the relation of every column that it has, so the nearest pair speaks for all.
        if each.fault not in ("agreement", "order") or (each.fault, each.table, each.link) not in related:
            counted.append(each)
        related.add((each.fault, each.table, each.link))
    return [*sorted(counted, key=lambda each: -(each.synthetic_share or 0)), *modelled_faults(wholes, utility, noun)]


def judgement(
    found: Sequence[StructureFinding], units: Units, n_units: float, noun: str, settings: Settings
) -> Judgement:
    section = Structure(units=units, structure=list(found[:MAX_LISTED]))
    if found:
        more = [f"There are {len(found) - MAX_REASONS} more faults of structure."] * (len(found) > MAX_REASONS + 1)
        return Judgement("fail", [each.description for each in found[: MAX_REASONS + (not more)]] + more, section)
    if n_units < settings.min_rows:
        return Judgement("inconclusive", [f"A fault of structure {UNSEEN} in {n_units:,.0f} {noun}."], section)
    return Judgement("pass", [f"The rows of synthetic {noun} hang together as the real ones do."], section)


def judge(evidence: Evidence) -> Judgement:
    comparison, wholes = evidence.comparison, evidence.wholes
    grouping, clusters = comparison.grouping, comparison.clusters
    if not (grouping or clusters):
        return Judgement("not run", ["Every row is taken for a person of its own."], Structure())
    units = Units(
        column=grouping and grouping.column,
        reason=grouping.reason if grouping else "rows cluster, and no column says how",
        real=evidence.n_units[0],
        synthetic=evidence.n_units[1],
        row_score=evidence.row_utility.score,
        row_utility=evidence.row_utility,
        are_whole=wholes is not None,
        order=[each.order for each in wholes.census.members if each.order] if wholes else [],
        blame=blame(wholes) if wholes else [],
    )
    if grouping is None:
        return Judgement(
            "inconclusive", [request_for_key(clusters.columns if clusters else ())], Structure(units=units)
        )
    if wholes is None:
        reason = f"Rows that share {grouping.column} count as one unit, but the release need not keep them together."
        if grouping.is_kept_whole:
            reason = f"Whole units cannot be compared, since the release lacks {grouping.column} or it never repeats."
        return Judgement("not run", [reason], Structure(units=units))
    noun = unit_noun(grouping.column)
    found = [*_wrong_sizes(wholes, noun), *faults(wholes, evidence.scorecard.utility, noun)]
    units = units.model_copy(update={"pictures": step_pictures([wholes.census]) if found else []})
    return judgement(found, units, wholes.census.sample.counted_units(), noun, evidence.settings)


def _wrong_sizes(wholes: Wholes, noun: str) -> Iterator[StructureFinding]:
    sample, (sizes,) = wholes.census.sample, wholes.census.sizes().values()
    is_kept = sample.thinned(np.random.default_rng(0))  # With survey weights, the counts are those of the population.
    counts = [Sums.of(sizes[side[is_kept[side]]]) for side in sample.sides]
    yield from filter(None, [wrong_count(counts, noun, "rows", 1, wholes.census.settings)])


CHECK = Check("Do people's rows hang together as the real ones do?", judge, Structure)
