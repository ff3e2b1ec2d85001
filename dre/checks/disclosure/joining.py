"""Joining the ledger, once every row of the tables is in it."""

from collections import defaultdict
from collections.abc import Mapping

from dre.checks.disclosure.board import KEYS, tally_keys, tally_sensitive
from dre.checks.disclosure.ledger import Ledger
from dre.checks.disclosure.plan import ROWS, ROWS_WITH_TEXTS, VALUES
from dre.checks.disclosure.tally import Tally
from dre.checks.disclosure.values import tally_values
from dre.checks.disclosure.verbatim import tally_rows

Tallies = Mapping[str, Tally]  # These are by topic.

_TALLIES = {ROWS: tally_rows, ROWS_WITH_TEXTS: tally_rows, VALUES: tally_values, KEYS: tally_keys}


def tallied(ledger: Ledger, size_ratio: float) -> Tallies:
    """The other table has `size_ratio` times as many rows as the real one."""
    parts = defaultdict(list)
    for topic, joined in ledger.parts():
        parts[topic].append(_TALLIES[topic](joined) if topic in _TALLIES else tally_sensitive(joined, size_ratio))
    return {topic: Tally.merged(each) for topic, each in parts.items()}
