"""Each column's share of the divergence.

A small tree model learns on one part of the rows. On the others, each row's gain in log-likelihood is shared
out by the Shapley values of its log-ratio, so the columns' parts add up to that model's divergence.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from dre.checks.evidence import Evidence
from dre.checks.fidelity.distributions import Bar, bars, noise_level, side_shares
from dre.checks.fidelity.divergences import Utility, divergence_terms, score
from dre.checks.fidelity.ratios import Ratios
from dre.columns.pairing import Role
from dre.models.aggregation import held_out_risks
from dre.models.arrays import Floats, generator
from dre.models.losses import LOGISTIC
from dre.models.samples import Pooled, Sample
from dre.models.threads import core_share
from dre.models.trees import STOPS, quick_booster, staged_scores, tree_matrix
from dre.record import Record
from dre.settings import Kind, Settings

if TYPE_CHECKING:
    from lightgbm import Booster

TRAINING_ROWS = 30_000
EXPLAINED_ROWS = 3_000
CHANCE_ERRORS = 1.5  # This many standard errors are taken off each feature's gain, so that noise gets no blame.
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
    """Its share of the divergence. The shares add up to 1, or are all 0 when no divergence was found."""
    own: float
    """The part of the blame that its own distribution shows."""
    relations: float
    """The rest: its relations with other columns."""
    divergence: float | None
    """Of this column alone, in bits; null when it is not used."""
    histogram: list[Bar]


class Giveaway(Record):
    """Columns that by themselves tell the tables apart."""

    columns: list[str]
    score_without: Utility | None
    """From the smaller model behind the blame; null when no other column is left."""


def column_results(evidence: Evidence, divergence: float) -> tuple[list[ColumnResult], BlameMethod | None]:
    """`divergence` is what the portfolio found, or 0 if that is within chance. Then no column is blamed."""
    sample, bins = evidence.sample, evidence.descriptions.bins
    weights, noise = sample.balanced_weights(), noise_level(sample)
    shares = {name: side_shares(binned.ids, len(binned), weights, sample.n_real) for name, binned in bins.items()}
    alone = {
        name: max(0, divergence_terms(*table).sum() - noise * (table.shape[1] - 1)) for name, table in shares.items()
    }
    parts = dict.fromkeys(alone, 0.0)
    method: BlameMethod | None = None
    if divergence > 0:
        parts, method = _shapley_parts(evidence), "trees"
        if not any(parts.values()):
            parts, method = alone, "histograms"
    total = sum(parts.values()) or 1
    results = []
    for column in evidence.comparison.columns:
        name, used = column.name, column.role == "compared"
        blame = parts.get(name, 0) / total
        own = min(blame, alone.get(name, 0) / total)
        results.append(
            ColumnResult(
                name=name,
                kind=column.kind,
                used=used,
                role=column.role,
                reason=column.reason,
                blame=blame,
                own=own,
                relations=blame - own,
                divergence=round(alone[name], 5) if used else None,
                histogram=bars(bins[name].names, shares[name]) if used else [],
            )
        )
    return results, method


def _held_out_by_quick_trees(sample: Sample, settings: Settings, rows: int) -> tuple["Booster", Pooled]:
    rng = generator(settings.seed, "blame")
    rounds = int(np.clip(np.sqrt(min(sample.effective_units())), 8, 100))
    booster = quick_booster(sample, sample.subsample(TRAINING_ROWS, rng, sample.first_part), rounds, settings.seed)
    return booster, sample.among(sample.subsample(rows, rng, ~sample.first_part))


def _shapley_parts(evidence: Evidence) -> dict[str, float]:
    booster, unseen = _held_out_by_quick_trees(evidence.sample, evidence.settings, EXPLAINED_ROWS)
    values = np.asarray(booster.predict(tree_matrix(unseen.rows), pred_contrib=True, num_threads=core_share()))
    # Noise that the trees fitted gains nothing here, and costs what it adds to the variance; half the
    # log-ratio keeps that cost from hiding a small true gain.
    log_ratios = values.sum(axis=1) / 2
    log_ratios = np.where(np.abs(log_ratios) < 1e-6, 1e-6, log_ratios)
    gain_rates = (1 - LOGISTIC.value(unseen.labels, log_ratios) / np.log(2)) / log_ratios
    terms: Floats = (unseen.balanced_weights() * gain_rates)[:, None] * values[:, :-1]
    gains = np.maximum(0, terms.sum(axis=0) - CHANCE_ERRORS * np.sqrt((terms**2).sum(axis=0)))
    parts, encoding = dict.fromkeys(evidence.descriptions.bins, 0.0), evidence.comparison.encoding
    for block, gain in zip(encoding.number_blocks + encoding.code_blocks, gains, strict=True):
        for name in block.columns:
            parts[name] += gain / 2 / len(block.columns)
    return parts


def giveaway(
    evidence: Evidence, columns: list[ColumnResult], unrounded: set[str], divergence: float
) -> Giveaway | None:
    sample, n_compared = evidence.sample, len(evidence.descriptions.bins)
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
    booster, unseen = _held_out_by_quick_trees(rest, evidence.settings, TRAINING_ROWS)
    # Later rounds may fit only noise, and cost more than a small fault gains.
    path = staged_scores(booster, tree_matrix(unseen.rows), STOPS)
    best = held_out_risks(LOGISTIC, path, unseen.labels, unseen.balanced_weights()).argmin()
    return Giveaway(columns=names, score_without=score(Ratios.of(unseen, path[:, best])))
