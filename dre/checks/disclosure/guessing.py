"""A model that guesses a person's sensitive value from the rows nearest to them in the keys.

A model that generalises would hide what a release has memorised. This one follows single rows wherever they are close.
"""

from collections.abc import Sequence

import numpy as np

from dre.checks.disclosure.board import Fraction, Questions
from dre.checks.disclosure.records import Read, RecordReader, Records
from dre.checks.disclosure.search import Queries
from dre.models.arrays import Flags, Ints, at_most, one_a_unit

PEOPLE, TABLE_ROWS = 5_000, 50_000
VOTERS = 5
CLOSE_DEVIATIONS = 0.1
TIE_DISTANCE = 0.01  # Rows within this distance get about the same vote.


def guess_rates(
    questions: Questions,
    reader: RecordReader,
    tables: Sequence[tuple[Read, Ints]],
    rng: np.random.Generator,
    device: str,
) -> dict[str, dict[str, Fraction]]:
    """For each sensitive column, the people guessed right.

    `tables` are the real one, the release and any holdout, each with the units of its rows.
    """
    keys = [reader.only(questions.keys).read(read, np.arange(len(units)), units) for read, units in tables]
    secrets = {
        name: [reader.only([name]).read(read, np.arange(len(units)), units) for read, units in tables]
        for name in questions.sensitive
    }
    # Each of these gives the people's table, and then the table that the model learns from.
    tasks = {"real": (0, 1), "fresh": (0, 0)} | ({"outside": (2, 1)} if len(tables) > 2 else {})
    rates: dict[str, dict[str, Fraction]] = {name: {} for name in secrets}
    for task, (asked, known) in tasks.items():
        people = at_most(one_a_unit(keys[asked].units, rng), PEOPLE, rng)
        table = keys[known][at_most(np.arange(len(keys[known])), min(TABLE_ROWS, len(keys[1])), rng)]
        records = keys[asked][people]
        queries = Queries(records, np.zeros(records.values.shape, np.float32), np.full(len(people), asked == known))
        nearest = queries.search(table, VOTERS, device)["distance"]
        votes = (TIE_DISTANCE - nearest.scores) ** -2
        for name, values in secrets.items():
            voters = [values[known][rows] for rows in nearest.rows.T]
            support = [(votes * np.transpose([_agree(one, other) for other in voters])).sum(axis=1) for one in voters]
            guesses = values[known][nearest.rows[np.arange(len(people)), np.argmax(support, axis=0)]]
            rates[name][task] = int(_agree(guesses, values[asked][people]).sum()), len(people)
    return rates


def _agree(one: Records, other: Records) -> Flags:
    are_numbers = ~(one.is_label | other.is_label)[:, 0]
    is_close = (np.abs(one.numbers - other.numbers) <= CLOSE_DEVIATIONS).any(axis=1)
    return (one.values == other.values)[:, 0] | (are_numbers & is_close)
