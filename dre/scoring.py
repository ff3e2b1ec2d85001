"""Scoring every row of a partition. What remains of it is a log-ratio for each row, and a summary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dre.checks.disclosure.ledger import Entries, narrowed
from dre.checks.disclosure.plan import Searched
from dre.checks.evidence import ECHOES, RATIOS, claim_name
from dre.checks.fidelity.ratios import ratio_sums
from dre.checks.registry import CHECKS
from dre.checks.summary import Summary
from dre.columns.raw import RawTable
from dre.features.comparison import Comparison
from dre.io.partitions import Partition, taken
from dre.limits import MAX_ROWS
from dre.models.arrays import Floats
from dre.models.devices import if_present
from dre.models.portfolio import Aggregate
from dre.models.rows import Rows
from dre.models.sums import Sums

Counts = dict[tuple[str, int], Sums]
Fitted = Mapping[str, tuple[Comparison, Aggregate]]  # These are by the role of the table beside the real one.


@dataclass(frozen=True, repr=False)
class Scored:
    """Some partitions, under each comparison that they are part of.

    Attributes
    ----------
    summaries : Those of the rows outside the sample, by the role of the table beside the real one.
    log_ratios : One for each row of a single partition, from the comparison with the release. Merging drops them.
    entries : What the rows outside the sample add to each comparison's ledger, by topic. Merging drops these too.
    """

    summaries: Mapping[str, Summary]
    log_ratios: Floats | None = None
    entries: Sequence[tuple[str, Mapping[str, Entries]]] = ()

    @classmethod
    def merged(cls, parts: Sequence[Scored]) -> Scored:
        roles = dict.fromkeys(role for part in parts for role in part.summaries)
        return cls({role: Summary.merged([p.summaries[role] for p in parts if role in p.summaries]) for role in roles})


def count_rows(comparison: Comparison, side: int, cells: RawTable, rows: Rows) -> Counts:
    """All that a report needs counted in some rows of one side. Every row passes through here once."""
    if comparison.descriptions is None:
        return {}
    counts = {claim_name(name): claim.count(cells, side) for name, claim in comparison.descriptions.claims.items()}
    if side == 0 and comparison.descriptions.echoes:
        counts[ECHOES] = comparison.descriptions.echoes.count(cells)
    for check in CHECKS.values():
        counts |= check.count(comparison, side, cells, rows)
    return {(name, side): sums for name, sums in counts.items()}


def score_partition(
    partition: Partition, batches: Iterable[RawTable], side: int, fitted: Fitted, searched: Mapping[str, Searched]
) -> Scored:
    """The sampled rows have their held-out ratios already, so `batches` may be empty if the partition has no others."""
    log_ratios = {role: np.empty(partition.n_rows, np.float32) for role in fitted}
    summaries, entries = {role: Summary({}) for role in fitted}, []
    for role, (comparison, model) in fitted.items():
        in_partition, in_sample = comparison.sampled_among(side, partition.first_row, partition.n_rows)
        log_ratios[role][in_partition] = model.held_out_log_ratios[in_sample]
    for batch in batches:
        for role, (comparison, model) in fitted.items():
            sampled, _ = comparison.sampled_among(side, int(batch.row_numbers[0]), len(batch))
            if len(sampled) < len(batch):
                cells = taken(batch, np.delete(np.arange(len(batch)), sampled))
                cells = comparison.encoding.nesting.unpacked(cells)
                found, counts = _score_unsampled(comparison, model, side, cells)
                matches, topics = (
                    searched[role].search.scan(side, cells, if_present(comparison.settings.device))
                    if role in searched
                    else ({}, {})
                )
                log_ratios[role][cells.row_numbers - partition.first_row] = found
                summaries[role] = Summary.merged([summaries[role], Summary(counts, matches)])
                entries.append((role, {topic: narrowed(block) for topic, block in topics.items()}))
    return Scored(summaries, log_ratios.get("synthetic"), entries)


def _score_unsampled(comparison: Comparison, model: Aggregate, side: int, cells: RawTable) -> tuple[Floats, Counts]:
    weights, rows = comparison.survey_weights[side].read(cells), comparison.encoding.replay(cells, side)
    log_ratios, folds = np.empty(len(rows)), comparison.fold_finder.folds_of(rows)
    for fold in range(comparison.sample.n_folds):
        log_ratios[folds == fold] = model.log_ratio(rows[folds == fold], fold)
    counts = count_rows(comparison, side, cells, rows)
    if (echoes := counts.get((ECHOES, side))) and comparison.sample.is_clustered:
        # One person's rows may lie in many batches, so these show that a value occurs, but never that it is common.
        counts[ECHOES, side] = Sums(echoes.keys, echoes.totals / MAX_ROWS)
    return log_ratios, counts | {(RATIOS, side): ratio_sums(log_ratios, weights)}
