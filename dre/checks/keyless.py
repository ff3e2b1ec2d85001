"""Rows that plainly belong together, where no column says how. A release must not fail for that."""

from collections.abc import Sequence
from dataclasses import replace

from dre.checks.check import Judgement
from dre.checks.evidence import Evidence
from dre.words import listed


def request_for_key(columns: Sequence[str]) -> str:
    return (
        f"Rows come in small clusters that are alike in {listed(list(columns))}, as one person's rows "
        "are, and no column says whose they are. Add that key to both tables and name it with --unit. If each row is "
        "a different person, say so with --unit rows."
    )


def with_doubt_for_clusters(judgement: Judgement, evidence: Evidence) -> Judgement:
    """A failure that people's own other rows may have caused is left open. It never becomes a pass."""
    if judgement.status != "fail" or not judgement.rests_on_independence or not evidence.clustering_columns:
        return judgement
    reasons = [request_for_key(evidence.clustering_columns)]
    reasons += [f"The clusters may explain this: {each}" for each in judgement.reasons]
    return replace(judgement, status="inconclusive", reasons=reasons)
