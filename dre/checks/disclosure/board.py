"""What a disclosure board asks for, given the keys that an intruder knows and the columns that they want to learn.

The definitions are those of Raab, Nowok and Dibben (2024), Practical privacy metrics for synthetic data.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln, ndtri

from dre.checks.disclosure.chance import FALSE_ALARMS
from dre.checks.disclosure.ledger import HOLDOUT, REAL, RELEASE, Entries, Grouped, entries, once_a_unit
from dre.checks.disclosure.records import Read, RecordReader
from dre.checks.disclosure.tally import Tally, pairs_of
from dre.checks.syntax import Malformed
from dre.checks.usable import absent_among
from dre.columns.matching import match_names
from dre.columns.raw import RawTable
from dre.errors import InputError
from dre.features.comparison import Comparison
from dre.models.arrays import Floats, Ints, hash_together
from dre.models.sums import Sums
from dre.record import Record
from dre.rule_of_five import is_safe, rounded

KEYS = "keys"  # The ledger has the keys under this topic, and each sensitive column under `sensitive_topic`.
LARGEST_GROUP = 40  # No one whose keys more real people share could be unique in a fresh sample.
MIXTURE_STEPS = 3_000

Fraction = tuple[float, float]  # This is a count of people, and the number that it is out of.


class Rates(Record):
    """Each is null if it rests on one to four people, or could not be measured."""

    real: float | None
    """What the release gives for the people in the real table."""
    outside: float | None
    """What it gives for the people in the holdout."""
    fresh: float | None
    """What fresh real data in place of the release would give for the people in the real table."""


class Inference(Record):
    """How well one sensitive column can be inferred from the keys."""

    column: str
    disco: Rates
    """Of all people, those whose keys occur in the release, always with their own true value."""
    tcap: Rates
    """The same people, out of those whose keys occur in the release."""
    model: Rates
    """People whose value the nearest synthetic rows give. A number counts within a tenth of a standard deviation."""
    flagged: bool | None
    """Whether real people are surely more exposed than outsiders by over max_inference_gain. Null without a holdout."""


def sensitive_topic(name: str) -> str:
    return f"sensitive {name}"


@dataclass(frozen=True)
class Questions:
    """The columns as the real table spells them. Those that the release lacks give nothing away, and are left out."""

    keys: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        settings = comparison.settings
        keys, sensitive = _named(settings.keys, "keys", comparison), _named(settings.sensitive, "sensitive", comparison)
        if both := [name for name in sensitive if name in keys]:
            raise InputError(f"The settings keys and sensitive both name {both[0]!r}. Name it in only one of them.")
        if sensitive and not settings.keys:
            readers = comparison.encoding.readers
            keys = tuple(name for name in readers if name not in sensitive and readers[name].column.kind != "text")
        return cls(keys, sensitive if keys else ())

    def entries(self, reader: RecordReader, read: Read, side: int, cells: RawTable) -> Iterator[tuple[str, Entries]]:
        rows, units = cells.row_numbers, cells.unit_keys
        if self.keys:
            keys = hash_together((reader.hash_cells(name, read(name)) for name in self.keys), len(rows))
            yield KEYS, entries(side, keys, rows, units=units)
            for name in self.sensitive:
                yield sensitive_topic(name), entries(side, keys, rows, reader.hash_cells(name, read(name)), units)


def _named(names: tuple[str, ...], setting: str, comparison: Comparison) -> tuple[str, ...]:
    found = match_names(list(dict.fromkeys(names)), comparison.encoding.real_names)
    if unknown := [name for name in names if name not in found]:
        raise InputError(f"The setting {setting} names {unknown[0]!r}, which is no column of the real table.")
    try:
        absent = absent_among(list(found.values()), comparison)
    except Malformed as fault:
        raise InputError(f"The setting {setting} {fault}. Declare its kind with --types, or name another.") from None
    return tuple(name for name in found.values() if name not in absent)


def tally_keys(joined: Entries) -> Tally:
    grouped = Grouped(joined)
    real, release, holdout = grouped.counts
    is_replicated = (real == 1) & (release == 1)
    # An outsider would be unique in the real table if no one in it has their keys.
    sums = Sums.of(real.clip(max=LARGEST_GROUP), real, is_replicated, holdout * ((real == 0) & (release == 1)), holdout)
    pairs = pairs_of(joined, grouped, (joined["side"] == RELEASE) & is_replicated[grouped.groups])
    return Tally({"people": sums}, {"replicated": pairs})


def replicated_uniques(tally: Tally, size_ratio: float, n_people: float) -> Rates:
    """Of all people, those who are unique on the keys in the real table and in the release."""
    sums = tally.sums["people"]
    n_real, replicated, outside, n_holdout = sums.totals.sum(axis=1)
    fresh = _fresh_uniques(sums.counts(LARGEST_GROUP + 1)[1:-1], size_ratio)
    scale = min(1, n_people / n_real)  # A person whose keys change has several entries.
    return _rates(*(scale * np.array([(replicated, n_real), (outside, n_holdout), (fresh, n_real)])))


def _fresh_uniques(people: Ints, size_ratio: float) -> float:
    """So many would be replicated by a fresh sample, given how many `people` share their keys with 0, 1, ... others.

    Each person's number of others is Poisson with a mean of their own, and those means are fitted as a mixture.
    """
    means, others = np.geomspace(1e-5, LARGEST_GROUP, 80), np.arange(len(people))[:, None]
    chances = np.exp(others * np.log(means) - means - gammaln(others + 1))
    weights = np.ones(len(means))
    for _ in range(MIXTURE_STEPS if people.any() else 1):
        weights *= (people / (chances @ weights + 1e-300)) @ chances
    return float(weights @ (size_ratio * means * np.exp(-(1 + size_ratio) * means)))


def tally_sensitive(joined: Entries, size_ratio: float) -> Tally:
    """An entry's detail is the hash of the sensitive value. The sums are by side, and count people."""
    joined = joined[np.lexsort((joined["detail"], joined["key"]))] if joined["unit"].any() else joined
    joined = joined[once_a_unit(joined)]  # A person whose value changes counts with one of their values.
    valued = joined.copy()
    valued["key"] = hash_together([joined["key"], joined["detail"]], len(joined))
    # For each side and entry, so many rows have the entry's keys, and so many its keys and its value too.
    with_keys, with_value = (each.counts[:, each.groups] for each in map(Grouped, (joined, valued)))
    is_matched = with_keys[RELEASE] > 0
    is_correct = is_matched & (with_value[RELEASE] == with_keys[RELEASE])
    # The other real rows stand for fresh data. Each is left out with this chance if the release is the smaller table.
    left_out = max(0, 1 - size_ratio)
    others, agreeing = (np.maximum(each[REAL] - 1, 0) for each in (with_keys, with_value))
    fresh = left_out ** (others - agreeing) * (1 - left_out**agreeing), 1 - left_out**others
    return Tally({"people": Sums.of(joined["side"], np.ones(len(joined)), is_correct, is_matched, *fresh)})


def inference(
    name: str, tally: Tally, guessed: Mapping[str, Fraction], max_gain: float | None, n_people: float
) -> Inference:
    """`guessed` has the model's counts, by the fields of `Rates`. `max_gain` is None without a usable holdout."""
    sums = tally.sums["people"]
    totals: Floats = np.zeros((len(sums.totals), 3))
    totals[:, sums.keys] = sums.totals
    totals *= min(1, n_people / totals[0, REAL])
    n_real, correct, matched, fresh_correct, fresh_matched = totals[:, REAL]
    n_outside, outside_correct, outside_matched = totals[:3, HOLDOUT]
    disco = (correct, n_real), (outside_correct, n_outside), (fresh_correct, n_real)
    tcap = [(correct, matched), (outside_correct, outside_matched), (fresh_correct, fresh_matched)]
    model = guessed["real"], guessed.get("outside", (0, 0)), guessed["fresh"]
    return Inference(
        column=name,
        disco=_rates(*disco),
        # Beside DiSCO, TCAP also gives away how many people's keys occur.
        tcap=_rates(*(each if is_safe(each[1], size) else (0, 0) for each, (_, size) in zip(tcap, disco, strict=True))),
        model=_rates(*model),
        flagged=None if max_gain is None else any(_sure_gain(*each[:2]) > max_gain for each in (disco, model)),
    )


def _rates(*fractions: Fraction) -> Rates:
    shares = (
        rounded(count / size, 4) if size and is_safe(round(count), round(size)) else None for count, size in fractions
    )
    return Rates(**dict(zip(Rates.model_fields, shares, strict=True)))


def _sure_gain(real: Fraction, outside: Fraction) -> float:
    counts, sizes = np.array([real, outside]).T
    shares = (counts + 1) / (sizes + 2)
    return float(shares[0] - shares[1] + ndtri(FALSE_ALARMS) * np.sqrt((shares * (1 - shares) / sizes).sum()))
