"""What nearly every real unit keeps to: a column that stays the same or only rises, or a date after its parent's.

Each habit is counted in the units of both tables. The structure check decides whether the release breaks it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dre.columns.cells import TIMES
from dre.columns.keys import NO_KEY
from dre.columns.kinds import is_named_key, is_unnamed
from dre.models.arrays import Flags, Floats, Ints, count_units, first_of_each
from dre.units.features import related_pairs, running_totals
from dre.units.members import Member, Node
from dre.units.traits import Trait

MAX_EXCEPTIONS = 0.05  # What more of the real units break is no habit.
MAX_AGREEMENT_EXCEPTIONS = (
    0.25  # Two tables' columns may differ more often, as a customer's town and their branch's do.
)
MIN_CONTRAST, MIN_EXPECTED = 3, 10  # Rows that were dealt at random would break a habit in so many more units.


@dataclass(frozen=True, repr=False)
class Habit:
    """`breach` is a sentence's start, which the units that break the habit complete.

    Attributes
    ----------
    broken, eligible : For each side, the units that break it, and those with the rows that it takes to do so.
    is_strict : Whether a single breach is a fault, where no real unit has one.
    breakers : The numbers of the units that break it.
    """

    kind: str
    table: str
    columns: tuple[str, ...]
    breach: str
    broken: Ints
    eligible: Ints
    noun: str = ""
    is_strict: bool = False
    link: str | None = None
    breakers: Ints = field(default_factory=lambda: np.empty(0, int))


class Habits:
    """Tries habits on the rows of one table, and keeps those of the real units."""

    def __init__(self, member: Member, rng: np.random.Generator) -> None:
        self.member, self.found, self.n_tried = member, list[Habit](), 0
        self.sides = (np.arange(len(member)) >= member.n_real) * 1
        self.dealt = np.concatenate([rng.permutation(member.n_real), np.arange(member.n_real, len(member))])

    def _units(self, rows: Flags) -> Ints:
        return count_units(self.sides[rows], self.member.units[rows], 2)

    def _try(
        self,
        kind: str,
        traits: tuple[Trait, ...],
        breach: str,
        rows: tuple[Flags, Flags, Flags],
        limit: float = MAX_EXCEPTIONS,
    ) -> bool:
        """`rows` are those that could break the habit, those that do, and those that would if dealt at random."""
        self.n_tried += 1
        n_real, (possible, breaks, by_chance) = self.member.n_real, rows
        # Most habits are none, which shows in the rows before any unit is counted.
        n_broken, n_expected = (int(np.count_nonzero((possible & each)[:n_real])) for each in (breaks, by_chance))
        if n_expected < max(MIN_EXPECTED, 2 * n_broken):
            return False
        eligible, broken, expected = (self._units(possible & each) for each in rows)
        if broken[0] > limit * eligible[0] or expected[0] < max(MIN_EXPECTED, MIN_CONTRAST * broken[0]):
            return False
        link = next((each.path[0] for each in traits[::-1] if each.path), str(self.member.link or "")) or None
        names = tuple(each.name for each in traits)
        breakers = np.unique(self.member.units[possible & breaks])
        self.found.append(Habit(kind, self.member.table, names, breach, broken, eligible, link=link, breakers=breakers))
        return True

    def try_column(self, trait: Trait) -> None:
        """Those of a column among siblings."""
        if not self.member.has_siblings:
            return
        runs, dealt = self.member.siblings, trait.taken(self.dealt)
        is_later = trait.is_known & ~runs.are_new(trait.is_known * 1)
        is_new, new_by_chance = runs.are_new(trait.values), runs.are_new(dealt.values) & dealt.is_known
        if self._try("constant", (trait,), f"{trait.name} changes within", (is_later, is_new, new_by_chance)):
            return
        self._try("distinct", (trait,), f"{trait.name} repeats within", (is_later, ~is_new, ~new_by_chance))
        if self.member.times is None or trait.numbers is None or dealt.numbers is None:
            return
        changes, by_chance = (each - runs.earlier(each, np.nan) for each in (trait.numbers, dealt.numbers))
        is_step = ~np.isnan(changes) & (self.member.times > runs.earlier(self.member.times, np.nan))
        for sign, verb in ((1, "falls"), (-1, "rises")):
            breach = f"{trait.name} {verb} from one step to the next within"
            self._try("monotone", (trait,), breach, (is_step, sign * changes < 0, sign * by_chance < 0))
        usual = np.median(real) if len(real := changes[is_step & (self.sides == 0)]) else 0
        if usual:
            rows = is_step, ~np.isclose(changes, usual), ~np.isclose(by_chance, usual)
            self._try("even steps", (trait,), f"{trait.name} moves by uneven steps within", rows)

    def try_relations(self, member: Member) -> None:
        """Those between two columns, given the member with its traits."""
        for total, amount, is_kept in running_totals(member) if member.has_steps else ():
            is_step = total.is_known & amount.is_known & (member.siblings.earlier(total.values, 0) > 0)
            breach = f"{total.name} does not move by {amount.name} within"
            self._try("running total", (total, amount), breach, (is_step, ~is_kept, is_step))
        for one, other in related_pairs(member):
            is_known, names = one.is_known & other.is_known, _names(one, other)
            rows = is_known, one.values != other.values, one.values[self.dealt] != other.values
            if self._try(
                "agreement", (one, other), "{} differs from {} in".format(*names), rows, MAX_AGREEMENT_EXCEPTIONS
            ):
                continue
            if one.numbers is not None and other.numbers is not None and one.meaning == other.meaning:
                self._try_orders(one, other, one.numbers - other.numbers, one.numbers[self.dealt] - other.numbers)

    def _try_orders(self, one: Trait, other: Trait, gaps: Floats, by_chance: Floats) -> None:
        first, second = _names(one, other)
        for sign, word in zip(
            (1, -1), ("before", "after") if one.meaning in TIMES else ("below", "above"), strict=True
        ):
            rows = ~np.isnan(gaps), sign * gaps < 0, sign * by_chance < 0
            self._try("order", (one, other), f"{first} is {word} {second} in", rows)


def _names(one: Trait, other: Trait) -> tuple[str, str]:
    """Where two links lead to one column, each is named with the key that it starts from."""
    if one.name != other.name:
        return one.name, other.name
    first, second = (f"{each.name} (by {each.path[0].partition('=')[0]})" for each in (one, other))
    return first, second


def primary_keys(node: Node) -> Iterator[Habit]:
    """The columns, other than those of links and units, that are named like a key and never repeat in the real rows."""
    for name in (name for name in node.sides[0].names if is_named_key(name) and not is_unnamed(name)):
        if (
            name in node.keys
            or name in {link.foreign_key for link in node.parents}
            or name in node.settings.exclude
            or node.settings.types.get(name, "key") != "key"
        ):
            continue
        sides = [keys[keys != NO_KEY] for keys in node.key_hashes(name)]
        repeats = np.array([len(keys) - first_of_each(keys).sum() for keys in sides])
        if (
            not repeats[0]
            and len(sides[0]) == node.n_real
            and not node.settings.copies
            and node.sides[1].replicates is None
        ):
            column = f"{node.name}.{name}" if node.name else name
            eligible = np.array(list(map(len, sides)))
            yield Habit(
                "repeated key",
                node.name,
                (column,),
                f"The key {column} is repeated in",
                repeats,
                eligible,
                "rows",
                True,
            )
