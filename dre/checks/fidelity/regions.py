"""Short rules for where the release lacks or invents rows: found on some rows, measured on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import chdtri

from dre.checks.fidelity.distributions import noise_level, side_shares
from dre.checks.fidelity.divergences import divergence_terms
from dre.features.bins import Binned, quoted
from dre.models.arrays import Flags, Floats, count_units, generator
from dre.models.samples import Pooled, Sample
from dre.record import Record
from dre.rule_of_five import MIN_COUNT, is_safe, percent, rounded

SEARCH_ROWS = 50_000
TRIES = 3  # This many rules are sought for missing rows, and as many for invented ones.
LONGER_RULE_GAIN = 1.25  # A further condition must multiply a rule's divergence by this.
CHANCE = 0.01  # This is the chance of reporting a region when the tables have one distribution.
MIN_RATIO = 1.1
# Where only one table has rows, the divergence exceeds its chi-square form by this share.
ONE_SIDED_EXCESS = 2 * np.log(2) - 1


class Region(Record):
    columns: list[str]
    description: str
    fault: Literal["missing", "invented"]
    real_share: float
    """0 stands for fewer than five of the real rows that measured it."""
    synthetic_share: float
    divergence: float
    """What it adds to the Jensen-Shannon divergence, in bits."""
    is_one_value: bool = False
    """Whether it is a single label or number of one column."""


@dataclass(frozen=True)
class Conditions:
    """All the conditions on one column: each is a set of its bins."""

    members: Flags  # The shape is (conditions, bins).
    texts: list[str]
    is_one_value: list[bool]


Rule = dict[str, int]  # A rule has one condition for each of its columns.


def conditions_on(name: str, binned: Binned) -> Conditions:
    bins, n_ranges = np.arange(len(binned)), len(binned.bounds)
    spans = [(first, last) for last in range(n_ranges) for first in range(last + 1)]
    # Single bins and open-ended ranges come first, so that they win ties.
    spans.sort(key=lambda span: (span[0] != span[1], span[0] != 0 and span[1] != n_ranges - 1))
    sets = [((bins >= first) & (bins <= last), f"is {binned.range_name(first, last)}") for first, last in spans]
    labels = [(index, quoted(binned.names[index])) for index in bins[n_ranges:]]
    sets += [(bins == index, f"is {label}") for index, label in labels]
    sets += [(bins != index, f"is not {label}") for index, label in labels]
    members = np.array([members for members, _ in sets])
    is_value = [bool(low and high and low.value == high.value) for low, high in binned.bounds] + [True] * len(labels)
    is_one_value = (members.sum(axis=1) == 1) & (members @ np.array(is_value))
    return Conditions(members, [f"{name} {text}" for _, text in sets], is_one_value.tolist())


class Search:
    def __init__(self, pooled: Pooled, ids: Mapping[str, np.ndarray], conditions: Mapping[str, Conditions]) -> None:
        self.pooled, self.ids, self.conditions = pooled, ids, conditions

    def covers(self, rule: Rule) -> Flags:
        return reduce(
            np.logical_and,
            (self.conditions[name].members[index][self.ids[name]] for name, index in rule.items()),
        )

    def best_rule(self, weights: Floats, sign: int) -> Rule | None:
        """Pairs are searched in full, since a broken relation shows in neither column alone."""
        options = [
            max(
                (self._best(names, weights, sign) for names in combinations(self.ids, size)),
                key=lambda found: found[0],
            )
            for size in (1, 2)
            if len(self.ids) >= size
        ]
        if others := [name for name in self.ids if name not in options[-1][1]]:
            pair = options[-1][1]
            inside = weights * self.covers(pair)
            value, third = max((self._best((name,), inside, sign) for name in others), key=lambda found: found[0])
            options.append((value, pair | third))
        margin = 3 * noise_level(self.pooled)  # The luckiest of many conditions gains this much by chance.
        best_value, best = 0.0, None
        for value, rule in options:
            if value > LONGER_RULE_GAIN * best_value + margin * len(rule):
                best_value, best = value, rule
        return best

    def _best(self, names: Sequence[str], weights: Floats, sign: int) -> tuple[float, Rule]:
        members = [self.conditions[name].members.astype(float) for name in names]
        shape = [matrix.shape[1] for matrix in members]
        cells = np.ravel_multi_index([self.ids[name] for name in names], shape)
        shares = side_shares(cells, int(np.prod(shape)), weights, self.pooled.n_real).reshape(2, shape[0], -1)
        shares = members[0] @ shares
        real, synthetic = shares @ members[1].T if len(names) == 2 else shares[:, :, 0]
        # The chi-square form orders regions as the divergence does, at a fraction of the cost.
        gaps = np.maximum(sign * (real - synthetic), 0)
        spreads = gaps**2 / (real + synthetic + 1e-300)
        values = spreads * (1 + ONE_SIDED_EXCESS * spreads / (real + synthetic + 1e-300)) / (4 * np.log(2))
        place = np.unravel_index(values.argmax(), values.shape)
        return round(float(values[place]), 12), dict(zip(names, map(int, place), strict=True))


def regions(sample: Sample, bins: Mapping[str, Binned], names: Sequence[str], seed: int) -> list[Region]:
    """Rules of up to three conditions on the named columns, worst first."""
    names = sorted(names, key=lambda name: bool(bins[name].bounds))  # A label wins a tie with its numeric code.
    conditions = {name: conditions_on(name, bins[name]) for name in names}
    finds = sample.subsample(SEARCH_ROWS, generator(seed, "regions"), sample.first_part)
    finder, measurer = (
        Search(sample.without_columns().among(rows), {name: bins[name].ids[rows] for name in names}, conditions)
        for rows in (finds, ~sample.first_part)
    )
    if min(*finder.pooled.effective_units(), *measurer.pooled.effective_units()) < 2 * MIN_COUNT:
        return []
    found = []
    for sign in (1, -1):
        weights, is_new = finder.pooled.balanced_weights(), np.ones(len(measurer.pooled), bool)
        for _ in range(TRIES):
            rule = finder.best_rule(weights, sign)
            if rule is None or (region := _measure(measurer, rule, sign, is_new)) is None:
                break
            found.append(region)
            weights, is_new = weights * ~finder.covers(rule), is_new & ~measurer.covers(rule)
    return sorted(found, key=lambda region: -region.divergence)


def _measure(measurer: Search, rule: Rule, sign: int, is_new: Flags) -> Region | None:
    """A rule must hold beyond chance on the rows that no earlier rule covers."""
    pooled, inside = measurer.pooled, measurer.covers(rule)
    weights = pooled.balanced_weights()
    fresh = side_shares((inside & is_new).astype(int), 2, weights, pooled.n_real)
    is_sure = divergence_terms(*fresh).sum() > noise_level(pooled) * chdtri(1, CHANCE)
    real, synthetic = side_shares(inside.astype(int), 2, weights, pooled.n_real)[:, 1]
    more, fewer = (real, synthetic)[::sign]
    real_units = pooled.units[: pooled.n_real]
    outside, count = count_units(inside[: pooled.n_real].astype(int), real_units, 2).tolist()
    if not is_sure or sign * (fresh[0, 1] - fresh[1, 1]) <= 0 or more < MIN_RATIO * fewer:
        return None
    if count < MIN_COUNT and (sign > 0 or inside.sum() < 2 * MIN_COUNT):
        return None
    if count < MIN_COUNT or not is_safe(count, count + outside):
        real = float(count >= MIN_COUNT)
    in_real = percent(real) if 0 < real < 1 else "all or nearly all" if real else "few or none"
    text = " and ".join(measurer.conditions[name].texts[index] for name, index in rule.items())
    return Region(
        columns=list(rule),
        description=f"{text}: {in_real} of real rows, {percent(synthetic)} of synthetic",
        fault="missing" if sign > 0 else "invented",
        real_share=rounded(real, 2),
        synthetic_share=rounded(synthetic, 2),
        divergence=rounded(float(divergence_terms(np.array(real), np.array(synthetic))), 2),
        is_one_value=[measurer.conditions[name].is_one_value[index] for name, index in rule.items()] == [True],
    )
