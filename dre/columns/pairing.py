"""The one typing step: each real column with its counterpart, read alike and given a kind."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from dre.columns.alike import StoredColumn, read_alike
from dre.columns.cells import Cells
from dre.columns.declarations import Declaration, declarations
from dre.columns.identifiers import holds_identifiers
from dre.columns.kinds import Decision, decide, is_unnamed
from dre.columns.matching import as_words, match_columns
from dre.columns.prose import is_prose
from dre.columns.quoting import Secret, holds_free_text
from dre.columns.reading import Conventions, TableReader
from dre.columns.steps import Reading, Recipe
from dre.errors import InputError
from dre.settings import Kind, Settings

Role = Literal["compared", "left out", "excluded", "weight", "absent", "extra"]


@dataclass(frozen=True)
class Column:
    """What was decided about a column, and why."""

    name: str
    kind: Kind
    role: Role
    reason: str
    secret: Secret | None = None  # This is set, whatever the declared kind, if no value of the column may be quoted.


@dataclass(frozen=True, repr=False)
class ColumnPair:
    column: Column
    real: Cells | None
    synthetic: Cells | None
    conventions: Conventions = field(default_factory=Conventions)
    recipes: tuple[Recipe, ...] = ()  # There is one for each table that has the column.


def pair_columns(
    real_reader: TableReader, other_reader: TableReader, settings: Settings, keys: Mapping[str, str]
) -> Iterator[ColumnPair]:
    """One column at a time, so that only one is ever held in its wide form. `keys` gives each key its reason."""
    readers, real, synthetic = (real_reader, other_reader), real_reader.table, other_reader.table
    counterparts = match_columns(real.names, real.has_names, synthetic)
    if all(map(is_unnamed, counterparts)):
        raise InputError(
            f"{real.label} and t{synthetic.label[1:]} have no shared columns. "
            "Check that these are the right files and that each starts with a row of column names."
        )
    for name, declared in declarations(real.names, synthetic.names, settings).items():
        if name in keys:
            declared = replace(declared, kind="key", kind_reason=keys[name])
        if declared.exclusion and not declared.is_weight:
            reading, decision, secret = _read_alone(readers[0], name, declared)
            column = Column(name, declared.kind or decision.kind, "excluded", declared.exclusion, secret)
            yield ColumnPair(column, None, None, recipes=(reading.recipe,))
        else:
            yield _read_pair(readers, name, counterparts.get(name), declared)
    for name in synthetic.names:
        if name not in counterparts.values():
            _, decision, _ = _read_alone(readers[1], name, Declaration())
            yield ColumnPair(Column(name, decision.kind, "extra", "only the release has it"), None, None)


def _read_alone(reader: TableReader, name: str, declared: Declaration) -> tuple[Reading, Decision, Secret | None]:
    reading, is_identifying = reader.read_leniently(name), holds_identifiers(name, reader.stored(name).cells)
    return reading, *_decided(name, reading.cells, None, is_identifying, declared)


def _decided(
    name: str, real: Cells, synthetic: Cells | None, is_identifying: bool, declared: Declaration
) -> tuple[Decision, Secret | None]:
    """The kind that the real column has by itself, and what forbids quoting its values."""
    decision = decide(name, real, synthetic)
    if is_identifying and decision.kind not in ("key", "text"):
        decision = Decision("key", "its values identify people")
    kind = declared.kind or decision.kind
    if kind == "text" and is_prose(as_words(name), real.vocabulary):
        return decision, "free text"
    if is_identifying or kind in ("key", "text"):
        return decision, "identifiers"
    is_text = decision.kind == "text" or (kind == "categorical" and holds_free_text(name, real.vocabulary))
    return decision, "free text" if is_text else None


def _read_pair(
    readers: tuple[TableReader, TableReader], name: str, counterpart: str | None, declared: Declaration
) -> ColumnPair:
    stored = [StoredColumn(readers[0], name)] + ([] if counterpart is None else [StoredColumn(readers[1], counterpart)])
    is_identifying = holds_identifiers(name, stored[0].coded.cells)
    # An identifier serves as it stands, even if some of its values could be read as dates or numbers in two ways.
    as_read = replace(declared, kind="key") if is_identifying and not declared.kind else declared
    sides, conventions = read_alike(stored, as_read)
    real, synthetic = sides[0].cells, sides[1].cells if len(sides) == 2 else None
    decision, secret = _decided(name, real, synthetic, is_identifying, declared)
    if declared.kind:
        _check_declared(declared.kind, real, f"{readers[0].table.label} has a column, {name}, that")
        decision = Decision(declared.kind, declared.kind_reason)
    if decision.kind == "numeric" and conventions.long_numbers and (base := conventions.long_numbers.base):
        decision = replace(decision, reason=f"{decision.reason}, counted from {base:,}")
    role: Role = "left out" if decision.kind == "key" else "compared"
    if decision.kind == "text" and secret != "free text":
        role, decision = "left out", replace(decision, reason=f"{decision.reason}, and it holds names, not prose")
    if declared.is_weight:
        role, decision = "weight", Decision("numeric", "it holds the survey weights")
    elif synthetic is None and not is_unnamed(name):
        role, decision = "absent", replace(decision, reason="the release lacks it")
    column = Column(name, decision.kind, role, decision.reason, secret)
    return ColumnPair(column, real, synthetic, conventions, tuple(side.recipe for side in sides))


def _check_declared(kind: Kind, real: Cells, subject: str) -> None:
    has_labels_only = len(real.vocabulary) and not len(real.number_counts[0])
    if kind in ("numeric", "date") and has_labels_only:
        remedy = "Give its format with --date-format" if kind == "date" else "Declare it categorical"
        raise InputError(f"{subject} is declared {kind} and has no such value. {remedy}.")
