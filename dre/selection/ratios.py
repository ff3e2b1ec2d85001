"""The log-ratios that selection goes by. They are learned in rounds, each on what the one before leaves wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dre.models.arrays import Flags, Floats, Ints
from dre.models.portfolio import Aggregate
from dre.models.rows import Rows
from dre.models.samples import Sample
from dre.selection.drawing import offset_for
from dre.selection.runs import Run

# The noise of one fit is a fault that selection would add, so each round averages fits on different folds.
ROUNDS, FITS_A_ROUND = 5, 2
UNIT_ROUNDS = 2  # A fit of whole units costs several of single rows.
# A regularised model never finds a row impossible, so the last round starts with the low ratios squared, and undoes
# that wherever real rows show it to be wrong. It doubles their noise, and is done in full only from so many real units.
SHARPENING_UNITS = 20_000
MANY_VALUES, MAX_COUNTED_COLUMNS = 100, 20
MIN_HOLDERS = 3  # In half of the real rows, a value with fewer holders counts as unseen. It may be one person's.


@dataclass(frozen=True, repr=False)
class ValueCounts:
    """How often each table holds a row's exact number. Trees have too few bins to find hundreds of spikes unaided.

    Each table is counted in two halves, and a row gets the counts of the half that it is not in.
    """

    columns: dict[int, tuple[Floats, Floats]]  # Each has its distinct numbers, and their (halves, numbers, sides).

    @classmethod
    def of(cls, sample: Sample, halves: Ints) -> ValueCounts:
        found, is_counted = dict[int, tuple[Floats, Floats]](), sample.survey_weights > 0
        for column, numbers in enumerate(sample.rows.standard.T):
            distinct, positions = np.unique(numbers, return_inverse=True)
            if MANY_VALUES < len(distinct) < 0.99 * len(numbers) and len(found) < MAX_COUNTED_COLUMNS:
                cells = (halves * len(distinct) + positions) * 2 + sample.is_real
                counts = np.bincount(cells[is_counted], minlength=4 * len(distinct)).reshape(2, -1, 2)
                counts[..., 1] *= counts[..., 1] >= MIN_HOLDERS
                found[column] = distinct, np.floor(2 * np.log2(counts + 1)).astype(np.float32)
        return cls(found)

    def added_to(self, rows: Rows, halves: Ints) -> Rows:
        features = [rows.derived]
        for column, (distinct, counts) in self.columns.items():
            positions = np.searchsorted(distinct, numbers := rows.standard[:, column]).clip(max=len(distinct) - 1)
            is_seen = (distinct[positions] == numbers) | np.isnan(numbers)
            features.append(counts[1 - halves, positions] * is_seen[:, None])
        # The suspect pairs go by position, and the codes come after the derived numbers.
        shift = 2 * len(self.columns)
        suspects = tuple(
            (a + shift * (a >= rows.n_ordered), b + shift * (b >= rows.n_ordered)) for a, b in rows.suspects
        )
        return replace(rows, derived=np.hstack(features), suspects=suspects)


@dataclass(frozen=True, repr=False)
class Round:
    """It adds the mean of its fits to the log of the chances that it starts from.

    Those are min(1, exp(log-ratio + offset)), with the ones under `average` raised to the power 1 + sharpening.
    """

    offset: float
    average: float
    sharpening: float
    fits: list[tuple[ValueCounts, Aggregate | None]] = field(default_factory=list)

    def start(self, log_ratios: Floats) -> Floats:
        log_chances = np.minimum(log_ratios + self.offset, 0)
        return log_chances + self.sharpening * np.minimum(log_chances - np.log(self.average), 0)


@dataclass(frozen=True, repr=False)
class SelectionRatios:
    """`sampled` has the log-ratio of each sampled candidate, but for a constant."""

    sampled: Floats
    rounds: Sequence[Round]

    @classmethod
    def learn(
        cls, run: Run, is_used: Flags, is_eligible: Flags, share: float, rng: np.random.Generator
    ) -> SelectionRatios:
        """Learn from the `is_used` real rows, for keeping about this share of the eligible candidates."""
        whole, rounds = run.sample, list[Round]()
        log_ratios: Floats = np.zeros(len(is_eligible))
        n_rounds, n_fits = (UNIT_ROUNDS, 1) if run.census else (ROUNDS, FITS_A_ROUND)
        sharpening = min(1, len(np.unique(whole.units[: whole.n_real][is_used])) / SHARPENING_UNITS)
        for number in range(1, n_rounds + 1):
            offset = offset_for(log_ratios[is_eligible], np.ones(is_eligible.sum()), share * is_eligible.sum())
            rounds.append(Round(offset, share, sharpening * (number == n_rounds)))
            log_ratios = rounds[-1].start(log_ratios)
            weights = whole.survey_weights * np.concatenate([is_used, is_eligible * np.exp(log_ratios)])
            for _ in range(n_fits):
                draws = rng.permutation(whole.units.max() + 1)[whole.units]
                folds, halves = draws % whole.n_folds, draws // whole.n_folds % 2
                sample = replace(whole, survey_weights=weights, folds=folds)
                counts = ValueCounts({}) if run.census else ValueCounts.of(sample, halves)
                found, model = run.refit(replace(sample, rows=counts.added_to(sample.rows, halves)))
                log_ratios = log_ratios + found[whole.n_real :] / n_fits
                rounds[-1].fits.append((counts, model))
        return cls(log_ratios, rounds)

    def of_unsampled(self, rows: Rows) -> Floats:
        """No model has seen these rows, so the models of any one fold serve."""
        log_ratios, halves = np.zeros(len(rows)), np.zeros(len(rows), int)
        for each in self.rounds:
            found = [model.log_ratio(counts.added_to(rows, halves), 0) for counts, model in each.fits if model]
            log_ratios = each.start(log_ratios) + np.mean(found, axis=0)
        return log_ratios
