"""Each column's share of the divergence.

A small tree model learns on one part of the rows. On the others, each row's gain in log-likelihood is shared
out by the Shapley values of its log-ratio, so the columns' parts add up to that model's divergence.
"""

from dataclasses import replace
from itertools import chain

import lightgbm
import numpy as np

from dre.checks.fidelity.distributions import Bar, bars, noise_level, side_shares
from dre.checks.fidelity.divergences import Utility, divergence_terms, score
from dre.columns.pairing import Role
from dre.features.encoded import Encoded
from dre.models.aggregation import held_out_risks
from dre.models.arrays import Floats, generator
from dre.models.losses import LOGISTIC
from dre.models.rows import Pooled, Sample
from dre.models.threads import core_share
from dre.models.trees import STOPS, quick_booster, staged_scores, tree_matrix
from dre.record import Record
from dre.settings import Kind, Settings

TRAINING_ROWS = 30_000
EXPLAINED_ROWS = 3_000
GIVEAWAY_SHARE = 0.5  # of the whole divergence, shown by one column alone
GIVEAWAY_FLOOR = 0.05  # bits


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


def column_results(encoded: Encoded, sample: Sample, divergence: float, settings: Settings) -> list[ColumnResult]:
    """`divergence` is what the portfolio found, or 0 if that is within chance."""
    weights, noise = sample.balanced_weights(), noise_level(sample)
    shares = {
        name: side_shares(binned.ids, len(binned), weights, sample.n_real) for name, binned in encoded.bins.items()
    }
    alone = {
        name: max(0, divergence_terms(*table).sum() - noise * (table.shape[1] - 1)) for name, table in shares.items()
    }
    parts = dict.fromkeys(alone, 0.0)
    if divergence > 0:
        parts = _shapley_parts(encoded, sample, settings)
        if not any(parts.values()):  # too few rows for trees
            parts = alone
    total = sum(parts.values()) or 1
    results = []
    for column in encoded.columns:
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
                histogram=bars(encoded.bins[name].names, shares[name]) if used else [],
            )
        )
    return results


def _held_out_by_quick_trees(sample: Sample, settings: Settings, rows: int) -> tuple[lightgbm.Booster, Pooled]:
    rng = generator(settings.seed, "blame")
    rounds = int(np.clip(np.sqrt(min(sample.effective_rows())), 8, 100))
    booster = quick_booster(sample, sample.subsample(TRAINING_ROWS, rng, sample.first_part), rounds, settings.seed)
    return booster, sample.among(sample.subsample(rows, rng, ~sample.first_part))


def _shapley_parts(encoded: Encoded, sample: Sample, settings: Settings) -> dict[str, float]:
    booster, unseen = _held_out_by_quick_trees(sample, settings, EXPLAINED_ROWS)
    values = np.asarray(booster.predict(tree_matrix(unseen.rows), pred_contrib=True, num_threads=core_share()))
    # Noise that the trees fitted gains nothing here, and costs what it adds to the variance; half the
    # log-ratio keeps that cost from hiding a small true gain.
    log_ratios = values.sum(axis=1) / 2
    log_ratios = np.where(np.abs(log_ratios) < 1e-6, 1e-6, log_ratios)
    gain_rates = (1 - LOGISTIC.value(unseen.labels, log_ratios) / np.log(2)) / log_ratios
    terms: Floats = (unseen.balanced_weights() * gain_rates)[:, None] * values[:, :-1]
    gains = np.maximum(0, terms.sum(axis=0) - 1.5 * np.sqrt((terms**2).sum(axis=0)))  # less what chance gives
    parts = dict.fromkeys(encoded.bins, 0.0)
    for owner, gain in zip(chain(*encoded.encoder.owners), gains, strict=True):
        parts[owner] += gain / 2
    return parts


def giveaway(
    encoded: Encoded,
    sample: Sample,
    columns: list[ColumnResult],
    unrounded: set[str],
    divergence: float,
    settings: Settings,
) -> Giveaway | None:
    floor = max(GIVEAWAY_FLOOR, GIVEAWAY_SHARE * divergence)
    names = [
        column.name
        for column in sorted(columns, key=lambda column: -column.blame)
        if column.name in unrounded or max(column.divergence or 0, column.blame * divergence) >= floor
    ]
    if not names or divergence < GIVEAWAY_FLOOR or len(encoded.bins) == 1:
        return None
    if len(names) == len(encoded.bins):
        return Giveaway(columns=names, score_without=None)
    rest = replace(sample, rows=encoded.rows_without(set(names)))
    booster, unseen = _held_out_by_quick_trees(rest, settings, TRAINING_ROWS)
    # Later rounds may fit only noise, and cost more than a small fault gains.
    path = staged_scores(booster, tree_matrix(unseen.rows), STOPS)
    best = held_out_risks(LOGISTIC, path, unseen.labels, unseen.balanced_weights()).argmin()
    return Giveaway(columns=names, score_without=score(unseen, path[:, best]))
