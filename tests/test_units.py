"""Whatever draws, holds out or counts rows does so by unit. Here each run of ten rows is made one person."""

import numpy as np
import pandas as pd
import pytest

import dre
from dre.columns.raw import RawTable
from tests.helpers import encode, quick_report, read_table

VISITS = 10


def by_person(monkeypatch):
    monkeypatch.setattr(RawTable, "units", property(lambda table: table.row_numbers // VISITS))


def patients(rng, n_people, shift=0.0):
    traits = np.repeat(rng.normal(shift, 1, (n_people, 3)), VISITS, axis=0)
    return pd.DataFrame(traits + rng.normal(0, 0.01, traits.shape), columns=["height", "weight", "pulse"])


def test_samples_and_folds_keep_people_whole(rng, monkeypatch):
    by_person(monkeypatch)
    table = patients(rng, 300)
    assert set(np.unique(read_table(table, training_rows=995).rows.units, return_counts=True)[1]) == {VISITS}
    sample = encode(table, patients(rng, 300)).sample
    assert sample.effective_units() == (300, 300)
    assert not np.ptp(sample.folds.reshape(-1, VISITS), axis=1).any()
    taken = sample.subsample(500, rng).reshape(-1, VISITS).sum(axis=1)
    assert (set(taken), taken.sum()) == ({0, VISITS}, 1_000)


def test_two_groups_of_people_are_told_apart_only_if_rows_are_taken_for_people(rng, monkeypatch):
    first, second = patients(rng, 200), patients(rng, 200)
    by_row = quick_report(first, second)
    assert (by_row.verdict.status, by_row.test.p_value < 0.2) == ("fail", True)
    by_person(monkeypatch)
    report = quick_report(first, second)
    assert (report.utility.score > 0.97, report.test.rows) == (True, (200, 200))
    assert report.verdict.status == "inconclusive"
    assert "200 effective rows" in report.verdict.reasons[-1]
    assert dre.two_sample_test(first, second).p_value > 0.05


def test_the_interval_is_as_wide_as_with_one_row_a_person(rng, monkeypatch):
    real, shifted = patients(rng, 600), patients(rng, 600, shift=0.6)
    narrowest = np.ptp(quick_report(real[::VISITS], shifted[::VISITS], models="kernel").utility.interval)
    by_person(monkeypatch)
    assert np.ptp(quick_report(real, shifted, models="kernel").utility.interval) == pytest.approx(narrowest, rel=0.2)


def test_one_persons_values_are_never_shown_however_many_rows_they_have(rng, monkeypatch):
    real, release = (patients(rng, 100).assign(town="Bigton", floor=rng.integers(3, size=1_000)) for _ in range(2))
    real.loc[: VISITS - 1, ["town", "floor"]] = ["Hermitage", 7_654]
    shown = quick_report(real, release).to_json()
    assert ("Hermitage" in shown, '"7654"' in shown) == (True, True)
    by_person(monkeypatch)
    shown = quick_report(real, release).to_json()
    assert ("Hermitage" in shown, '"7654"' in shown, "“7654”" in shown) == (False, False, False)
