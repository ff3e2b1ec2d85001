"""Copies that no table of a database shows alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.util import hash_array

from dre.checks.disclosure.histories import Histories
from dre.checks.disclosure.ledger import entries
from dre.checks.disclosure.verbatim import tally_rows
from dre.columns.cells import TIMES
from dre.models.arrays import Ints, hash_together
from dre.units.census import Census
from dre.units.members import Member


def _row_hashes(member: Member) -> Ints:
    return hash_together((each.values for each in member.traits), len(member))


def _undated(member: Member) -> Member:
    traits = [each for each in member.traits if each.meaning not in TIMES and each.column != member.order]
    return replace(member, traits=traits)


def histories_across_tables(census: Census, n_tests: int) -> Histories:
    """Those with their dates, or else those whose dates were shifted."""
    undated = replace(census, members=[_undated(member) for member in census.members])
    found = _histories(census, 2 * n_tests, True), _histories(undated, 2 * n_tests, False)
    return max(found, key=lambda each: each.copied.flagged)


def _histories(census: Census, n_tests: int, is_dated: bool) -> Histories:
    """The sampled units whose rows in all tables are those of a real unit. Pairs are rows of the units' table."""
    n_units, first = len(census.sample), census.members[0]
    hashes, rarities, rows = np.zeros(n_units, np.uint64), np.zeros(n_units), np.zeros(n_units, int)
    for number, member in enumerate(census.members):
        np.add.at(hashes, member.units, hash_array(_row_hashes(member) + np.uint64(number + 1)))
        for values in (pd.factorize(each.values)[0] for each in member.traits):
            rarities += np.bincount(member.units, np.log(len(values) / np.bincount(values)[values]), n_units)
    rows[first.units] = first.row_numbers
    sides = [
        entries(side, hashes[own], rows[own], rarities[own].astype(int)) for side, own in enumerate(census.sample.sides)
    ]
    return Histories.of(tally_rows(np.concatenate(sides)), census.settings.allowed_verbatim_share, n_tests, is_dated)


def has_real_rows(member: Member) -> bool:
    """Whether the release repeats some row of a table that is too small for the search for copies."""
    real, release = np.split(_row_hashes(member), [member.n_real])
    distinct, counts = np.unique(real, return_counts=True)
    # Where most real rows have a double, a match says nothing.
    return bool(member.traits and counts.max(initial=0) < 3 and np.isin(release, distinct[counts == 1]).any())
