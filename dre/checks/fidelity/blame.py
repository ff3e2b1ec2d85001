"""Each column's share of the divergence, and the columns that give the release away."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import chdtri

from dre.checks.evidence import Evidence
from dre.checks.fidelity.attribution import Part, quick_rounds, split_for_blame
from dre.checks.fidelity.distributions import SPARSE_CELL_NOISE, Bar, bars, noise_level, side_shares
from dre.checks.fidelity.divergences import Utility, divergence_terms, score
from dre.checks.fidelity.pictures import Picture, clearest, close_ups
from dre.checks.fidelity.ratios import Ratios
from dre.columns.pairing import Role
from dre.models.aggregation import held_out_risks
from dre.models.crosstables import Screened
from dre.models.losses import LOGISTIC
from dre.models.trees import STOPS, quick_booster, staged_scores, tree_matrix
from dre.record import Record
from dre.settings import Kind

HISTOGRAM_CHANCE = 0.01  # This is the chance that noise alone gets any column blamed by its histogram.
MIN_EXPLAINED = 0.1  # Columns that explain less of the divergence than this are not named: the fault lies elsewhere.
TWIN_SHARE = 0.9  # A column whose histogram shows this share of what the most blamed one shows is as much at fault.
# A column with the first share of the blame gets a close-up, if that shows so many times what its histogram does.
CLOSE_UP_SHARE, CLOSE_UP_GAIN = 0.03, 1.5
GIVEAWAY_SHARE = 0.5  # A column gives the release away if it alone shows this share of the divergence.
GIVEAWAY_FLOOR = 0.05  # Below this many bits, nothing counts as given away.

BlameMethod = Literal["trees", "histograms"]


class ColumnResult(Record):
    name: str
    kind: Kind
    used: bool
    role: Role
    reason: str
    """Why it has this kind, or is not used."""
    blame: float
    """Its share of the divergence. The shares add up to 1, or are all 0 when no column is surely at fault."""
    own: float
    """The part of the blame that the column shows by itself."""
    relations: float
    """The rest: its relations with other columns."""
    divergence: float | None
    """Of this column alone, in bits; null when it is not used."""
    histogram: list[Bar]
    """For free text, this and the divergence are of the number of characters."""
    close_up: Picture | None = None
    """The fine detail in which a blamed column differs, where its histogram shows much less."""


class Giveaway(Record):
    """Columns that by themselves tell the tables apart."""

    columns: list[str]
    score_without: Utility | None
    """From the smaller model behind the blame; null when no other column is left, or too few units."""


def column_results(evidence: Evidence, divergence: float) -> tuple[list[ColumnResult], BlameMethod | None]:
    """`divergence` is what the portfolio found, or 0 if that is within chance. Then no column is blamed."""
    sample, bins = evidence.sample, evidence.descriptions.bins | evidence.descriptions.lengths
    weights, noise = sample.balanced_weights(), noise_level(sample)
    shares = {name: side_shares(binned.ids, len(binned), weights, sample.n_real) for name, binned in bins.items()}
    seen = {name: divergence_terms(*table).sum() for name, table in shares.items()}
    alone = {name: max(0, float(seen[name] - noise * (len(binned) - 1))) for name, binned in bins.items()}
    parts: dict[str, Part] = {}
    method: BlameMethod | None = None
    if divergence > 0:
        parts, method = evidence.parts(), "trees"
        floors = {name: chdtri(len(each), HISTOGRAM_CHANCE / len(bins)) for name, each in bins.items()}
        sure = {name: alone[name] for name in bins if seen[name] > SPARSE_CELL_NOISE * noise * floors[name]}
        if parts:
            parts |= _shared_with_twins(parts, sure)
        else:
            parts, method = {name: Part(bits, 0) for name, bits in sure.items()}, "histograms"
    total = sum(own + relations for own, relations in parts.values())
    if total <= MIN_EXPLAINED * divergence:
        parts, method, total = {}, None, 1
    results = []
    for column in evidence.columns:
        name, used = column.name, column.role == "compared"
        own, relations = parts.get(name, Part(0, 0))
        closer = (
            clearest(close_ups(sample, evidence.comparison.encoding, name)) if own > CLOSE_UP_SHARE * total else None
        )
        results.append(
            ColumnResult(
                name=name,
                kind=column.kind,
                used=used,
                role=column.role,
                reason=column.reason,
                blame=(own + relations) / total,
                own=own / total,
                relations=relations / total,
                divergence=round(alone[name], 5) if used else None,
                histogram=bars(bins[name].names, shares[name]) if used else [],
                close_up=closer if closer and closer.divergence > CLOSE_UP_GAIN * alone[name] else None,
            )
        )
    return results, method


def _shared_with_twins(parts: dict[str, Part], alone: dict[str, float]) -> dict[str, Part]:
    """Two columns can show one fault, as a code and its label do, and a model then needs only one of them.

    Nothing tells which is at fault, so they share the blame. `alone` is what each histogram surely shows, in bits.
    """
    own = {name: parts[name].own if name in parts else 0 for name in alone}
    leader = max(parts, key=lambda name: parts[name].own)
    if alone.get(leader, 0) <= parts[leader].own / 2:
        return {}
    twins = {name for name in alone if alone[name] >= TWIN_SHARE * alone[leader] and own[name] < own[leader] / 2}
    group = [name for name in alone if name == leader or name in twins]
    rate = sum(own[name] for name in group) / sum(alone[name] for name in group)
    return {name: parts.get(name, Part(0, 0))._replace(own=rate * alone[name]) for name in group}


def giveaway(
    evidence: Evidence, columns: list[ColumnResult], unrounded: set[str], divergence: float
) -> Giveaway | None:
    sample, n_compared = evidence.sample, len(evidence.comparison.encoding.readers)
    floor = max(GIVEAWAY_FLOOR, GIVEAWAY_SHARE * divergence)
    names = [
        column.name
        for column in sorted(columns, key=lambda column: -column.blame)
        if column.name in unrounded or max(column.divergence or 0, column.blame * divergence) >= floor
    ]
    if not names or divergence < GIVEAWAY_FLOOR or n_compared == 1:
        return None
    if len(names) == n_compared:
        return Giveaway(columns=names, score_without=None)
    rest = replace(sample, rows=evidence.comparison.encoding.without(sample.rows, set(names)))
    learns, unseen = split_for_blame(rest, evidence.settings.seed)
    if not all((*learns.effective_units(), *unseen.effective_units())):  # A few units can all fall in one part.
        return Giveaway(columns=names, score_without=None)
    tables = Screened.whole(learns).fit()
    start = tables.log_ratios(learns.rows)
    booster = quick_booster(learns, np.ones(len(learns), bool), quick_rounds(learns), evidence.settings.seed, start)
    # Later rounds may fit only noise, and cost more than a small fault gains.
    path = np.insert(staged_scores(booster, tree_matrix(unseen.rows), STOPS), 0, 0, axis=1)
    path += tables.log_ratios(unseen.rows)[:, None]
    best = held_out_risks(LOGISTIC, path, unseen.labels, unseen.balanced_weights()).argmin()
    return Giveaway(columns=names, score_without=score(Ratios.of(unseen, path[:, best])))
