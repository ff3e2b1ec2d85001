"""How well the membership attack does, on people whom its model never saw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.membership import Targets
from dre.checks.disclosure.search import Matches
from dre.models.arrays import Flags, Floats, Ints
from dre.record import Interval, Record
from dre.rule_of_five import is_safe

FALSE_POSITIVES = 0.01
DRAWS = 4_000
MIN_PEOPLE = 100  # With fewer outsiders, 1% of them is no one.


class AttackResult(Record):
    auc: float
    true_positive_rate: float
    """The share of real people who are recognised, where 1% of outsiders are wrongly taken for real."""
    interval: Interval
    """Of that rate, at 95%."""


class SingleAttack(Record):
    name: str
    auc: float
    true_positive_rate: float


class Membership(AttackResult):
    """The aggregate of several attacks. An attack gives a lower bound on the risk: a better one may exist."""

    unusual: AttackResult | None
    """Among the tenth of the people whose values are rarest. Null if those are under 100 outsiders."""
    attacks: list[SingleAttack]


@dataclass(frozen=True, repr=False)
class Attacked:
    membership: Membership
    pairs: Ints  # These are the synthetic rows that are closest to the recognised people, each above that person's row.


def attacked(targets: Targets, in_release: Mapping[str, Matches], rng: np.random.Generator) -> Attacked:
    scores, is_member, is_unusual = targets.combined(in_release), targets.is_member, targets.is_unusual
    attacks = targets.attacks(in_release)
    ranks = _ranks(scores, attacks["rare cells shared"], rng)
    singles = {name: performance(_ranks(each, each, rng), is_member, rng) for name, each in attacks.items()}
    has_unusual = min(np.sum(is_unusual & is_member), np.sum(is_unusual & ~is_member)) >= MIN_PEOPLE
    membership = Membership(
        **dict(performance(ranks, is_member, rng)),
        unusual=performance(ranks[is_unusual], is_member[is_unusual], rng) if has_unusual else None,
        attacks=[SingleAttack(name=name, **each.model_dump(exclude={"interval"})) for name, each in singles.items()],
    )
    is_recognised = is_member & (ranks > np.quantile(ranks[~is_member], 1 - FALSE_POSITIVES))
    by_cells, by_distance = (singles[name] for name in ("rare cells shared", "distance against the reference"))
    closest = in_release["rare cells" if by_cells.auc >= by_distance.auc else "distance"].rows[:, 0]
    return Attacked(membership, np.stack([closest, targets.queries.records.row_numbers])[:, is_recognised])


def _ranks(scores: Floats, second: Floats, rng: np.random.Generator) -> Ints:
    """Ties are broken by a second score and then at random, so that exactly 1% of the outsiders can be chosen."""
    return np.argsort(np.lexsort((rng.random(len(scores)), second, scores)))


def performance(ranks: Ints, is_member: Flags, rng: np.random.Generator) -> AttackResult:
    """The interval allows for the threshold, which rests on a few outsiders, as well as for the members' number."""
    members, outsiders = np.sort(ranks[is_member]), np.sort(ranks[~is_member])[::-1]
    # So many members score above the highest outsider, the second highest, and so on. The first entry is for none.
    above = np.concatenate([[0], len(members) - np.searchsorted(members, outsiders), [len(members)]])
    count = above[max(1, round(FALSE_POSITIVES * (len(outsiders) + 1)))]
    past_threshold = rng.binomial(len(outsiders), FALSE_POSITIVES, DRAWS)
    low, high = (
        np.quantile(rng.beta(found + 0.5, len(members) - found + 0.5), level)
        for found, level in ((above[past_threshold], 0.025), (above[past_threshold + 1], 0.975))
    )
    # A count of one to four people is shown as the nearer of none and all, and its interval is rounded outwards.
    rate, digits = (count / len(members), 3) if is_safe(count, len(members)) else (round(count / len(members)), 2)
    low, high = np.floor(min(low, rate) * 10**digits) / 10**digits, np.ceil(max(high, rate) * 10**digits) / 10**digits
    auc = above[1:-1].mean() / len(members)
    return AttackResult(auc=round(auc, 3), true_positive_rate=round(rate, 3), interval=(low, high))
