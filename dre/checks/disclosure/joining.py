"""Joining the ledger, once every row of the tables is in it."""

from collections.abc import Mapping
from functools import partial

from dre.checks.disclosure.board import KEYS, tally_keys, tally_sensitive
from dre.checks.disclosure.histories import MEMBER_ROWS, UNDATED_ROWS, tally_histories
from dre.checks.disclosure.ledger import Ledger
from dre.checks.disclosure.plan import ROWS, ROWS_WITH_TEXTS, VALUES
from dre.checks.disclosure.tally import Tally
from dre.checks.disclosure.values import tally_values
from dre.checks.disclosure.verbatim import tally_rows

Tallies = Mapping[str, Tally]  # These are by topic.

_TALLIES = {ROWS: tally_rows, ROWS_WITH_TEXTS: tally_rows, VALUES: tally_values, KEYS: tally_keys}


def tallied(ledger: Ledger, size_ratio: float, is_in_order: bool) -> Tallies:
    """The other table has `size_ratio` times as many rows as the real one. `is_in_order` if the rows' order counts."""
    tallies: dict[str, Tally] = {}
    for topic in ledger.topics:
        if topic in (MEMBER_ROWS, UNDATED_ROWS):
            tallies |= tally_histories(ledger.parts(topic), topic == MEMBER_ROWS, is_in_order)
        else:
            tally = _TALLIES.get(topic) or partial(tally_sensitive, size_ratio=size_ratio)
            tallies[topic] = Tally.merged([tally(joined) for joined in ledger.parts(topic)])
    return tallies
