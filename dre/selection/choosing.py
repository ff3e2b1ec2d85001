"""From a number of rows to the rows themselves, in every table of the release."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dre.io.partitions import taken
from dre.io.sampling import draws_of
from dre.models.arrays import Flags, Floats, Ints, generator
from dre.models.rows import Rows
from dre.selection import drawing
from dre.selection.faults import Faults, Masks
from dre.selection.links import with_links_intact
from dre.selection.margins import Margins
from dre.selection.ratios import SelectionRatios
from dre.selection.runs import Run

RESERVED_SHARE = 0.2  # Without a holdout, selection learns nothing from this share of the real units.
AMPLE_CHOICE = 10  # With so many sampled rows for each that is kept, the other rows are not worth scoring.


@dataclass(repr=False)
class Chooser:
    """Chooses among the candidates of the release's own run. It learns its ratios when it first has a choice to make.

    `usual_share` is about the share of the eligible rows that will be asked for.
    """

    run: Run
    faults: Faults
    has_holdout: bool
    usual_share: float = field(init=False, default=0.25)

    @property
    def seed(self) -> int:
        return self.run.comparison.settings.seed

    @cached_property
    def is_used(self) -> Flags:
        """Which real rows of the sample the selection learns from."""
        sample = self.run.sample
        return self.has_holdout | (draws_of(sample.units[: sample.n_real], self.seed + 1) >= RESERVED_SHARE)

    @cached_property
    def sizes(self) -> Floats:
        """Each sampled candidate's rows in the main table."""
        return (
            np.bincount(self.run.members[self.run.main][1], minlength=len(self.run.sample) - self.run.sample.n_real)
            * 1.0
        )

    def eligible(self, is_faulty: Masks | None = None) -> tuple[Flags, Ints]:
        """Which sampled candidates have no faulty row, and the sound rows outside the sample. Units have no others."""
        is_faulty, is_eligible = is_faulty or self.faults.either, self.sizes > 0
        for name, (rows, candidates) in self.run.members.items():
            is_eligible[candidates[is_faulty[name][rows]]] = False
        is_other = ~is_faulty[self.run.main] & (self.run.census is None)
        is_other[self.run.members[self.run.main][0]] = False
        return is_eligible, np.flatnonzero(is_other)

    def n_eligible(self) -> int:
        is_eligible, others = self.eligible()
        return int(self.sizes @ is_eligible) + len(others)

    def lost_to(self, is_faulty: Masks) -> tuple[float, int]:
        """The share of the main table's rows that these faulty rows take with them, and the number of candidates."""
        is_eligible, others = self.eligible(is_faulty)
        n_given = self.sizes.sum() if self.run.census else self.run.n_rows[self.run.main]
        n_others_lost = int(n_given - self.sizes.sum()) - len(others)
        return float((self.sizes @ ~is_eligible + n_others_lost) / n_given), int((~is_eligible).sum()) + n_others_lost

    def choose(self, n_rows: int, by_ratios: bool = True) -> Masks:
        """So many rows of the main table, or as near as whole units come from below."""
        (is_chosen, others), rng = self.eligible(), generator(self.seed, "selection")
        if self.sizes @ is_chosen >= AMPLE_CHOICE * n_rows:
            others = others[:0]
        if (share := n_rows / (self.sizes @ is_chosen + len(others))) < 1:
            n_others = round(share * len(others))
            candidates, sizes = np.flatnonzero(is_chosen), self.sizes[is_chosen]
            odds, features, other_odds = (
                self._odds(candidates, n_rows - n_others, others)
                if by_ratios
                else (np.zeros(len(sizes)), np.empty((len(sizes), 0)), np.zeros(len(others)))
            )
            is_chosen[candidates] = drawing.balanced(odds, sizes, n_rows - n_others, features, rng)
            others = others[drawing.in_order_drawn(other_odds, np.ones(len(others)), n_others, rng)]
        kept = {name: ~each for name, each in self.faults.either.items()}
        for name, (rows, owners) in self.run.members.items():
            kept[name][:] = False
            kept[name][rows[is_chosen[owners]]] = True
        kept[self.run.main][others] = True
        return with_links_intact(kept, self.run.layout, self.run.sources) if self.run.layout else kept

    @cached_property
    def _ratios(self) -> SelectionRatios:
        rng = generator(self.seed, "selection ratios")
        return SelectionRatios.learn(self.run, self.is_used, self.eligible()[0], self.usual_share, rng)

    @cached_property
    def _unsampled_ratios(self) -> Floats:
        log_ratios = np.zeros(self.run.n_rows[self.run.main], np.float32)
        for numbers, rows, _ in self._encoded(self.eligible()[1]):
            log_ratios[numbers] = self._ratios.of_unsampled(rows)
        return log_ratios

    def _odds(self, candidates: Ints, total: int, others: Ints) -> tuple[Floats, Floats, Floats]:
        """The log-odds of keeping these candidates, their margins, and the log-odds of the rows outside the sample."""
        sample, sizes, log_ratios = self.run.sample, self.sizes[candidates], self._ratios.sampled[candidates]
        offset, chances = drawing.offset_for(log_ratios, sizes, total), np.zeros(len(self.sizes))
        chances[candidates] = np.exp(np.minimum(log_ratios + offset, 0))
        margins = Margins.of(sample, self.is_used, chances)
        weights = sample.survey_weights[sample.n_real + candidates]
        features = margins.features(sample.rows[sample.n_real + candidates], weights / weights.mean())
        # The first feature holds the number of rows in place.
        design, n_kept = np.column_stack([sizes / sizes.mean(), features]), total / sizes.mean()
        totals, penalties = np.append(n_kept, 0 * margins.penalties), np.append(1e-3, n_kept * margins.penalties)
        slopes = drawing.tilt(odds := drawing.log_odds(log_ratios, offset), design, totals, penalties)
        other_odds = [
            drawing.log_odds(self._unsampled_ratios[numbers], offset)
            + margins.features(rows, own / weights.mean()) @ slopes[1:]
            for numbers, rows, own in self._encoded(others)
        ]
        return odds + design @ slopes, features, np.concatenate([np.empty(0), *other_odds])

    def _encoded(self, wanted: Ints) -> Iterator[tuple[Ints, Rows, Floats]]:
        """The numbers, features and survey weights of some rows of the main table, a partition at a time."""
        comparison = self.run.comparison
        for batch in self.run.sources[self.run.main].batches(comparison.settings) if len(wanted) else ():
            if len(places := np.flatnonzero(np.isin(batch.row_numbers, wanted, kind="table"))):
                cells = comparison.encoding.nesting.unpacked(taken(batch, places))
                yield cells.row_numbers, comparison.encoding.replay(cells, 1), comparison.survey_weights[1].read(cells)
