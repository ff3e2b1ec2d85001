"""Whole numbers stay distinct however long they are, and rounding error is no difference."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.helpers import encode, is_same, quick_report

STORED = {
    "integers": lambda table, path: table,
    "text": lambda table, path: table.map(str),
    "decimals": lambda table, path: table.map(lambda code: Decimal(f"{code}.00")),
    "json": lambda table, path: path.write_text("".join(f'{{"x": {code}}}\n' for code in table["x"])) and path,
}


def frame(values):
    return pd.DataFrame({"x": values})


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("first", [10**8 + 1, 2**53 - 2, -(2**62), 2**64 - 9, 10**25], ids=str)
@pytest.mark.parametrize("steps", [(0, 1), (0, 1, 2, -(10**7)), (0, 10**6, -(10**6))], ids=str)
def test_long_codes_stay_distinct(tmp_path, stored, first, steps):
    codes = [first + step for step in steps]
    table = frame(codes * 12)
    saved = STORED[stored](table, tmp_path / "t.jsonl")
    assert is_same(table, saved)
    rows = encode(saved, table).sample.rows
    assert len(np.unique(np.hstack([rows.ranks, rows.codes]), axis=0)) == len(codes)


def test_a_long_constant_differs_from_its_neighbour():
    assert not is_same(frame([2**62] * 30), frame([2**62 + 1] * 30))


def test_long_measurements_stay_numbers(rng):
    table = frame(rng.integers(2**55, 2**62, 400))
    assert is_same(table, table.astype(float))
    assert quick_report(table, table // 4).verdict.status == "fail"


@pytest.mark.parametrize("spread", [300, 30_000])
def test_long_measurements_that_floats_would_merge_keep_their_differences(rng, spread):
    real, fresh = (frame(2**62 + rng.normal(0, spread, 400).astype(int)) for _ in range(2))
    assert quick_report(real, fresh.map(str)).verdict.status == "pass"
    assert quick_report(real, fresh + 3 * spread).verdict.status == "fail"
    assert len(set(encode(real, real).sample.rows.ranks[:, 0])) == real["x"].nunique()


@pytest.mark.parametrize("n_long", [1, 30])
def test_a_long_code_among_short_numbers_changes_none_of_them(n_long):
    table = frame([*range(9)] * 9 + [2**63 - 1] * n_long)
    assert len(set(encode(table, table, types={"x": "numeric"}).sample.rows.ranks[:, 0])) == 10


def test_timestamps_in_bursts_stay_numbers(rng):
    table = frame((rng.integers(10**18, 2 * 10**18, (100, 1)) + np.arange(4)).ravel())
    assert encode(table, table).columns[0].kind == "numeric"


@pytest.mark.parametrize("first", [2**62, 0])
def test_long_keys_are_keys(rng, first):
    table = frame(rng.normal(size=400)).assign(id=2**62 + np.arange(400))
    report = quick_report(table, frame(rng.normal(size=400)).assign(id=first + np.arange(400)))
    assert ([each.name for each in report.columns if not each.used], report.verdict.status) == (["id"], "pass")


def test_whole_numbers_stored_as_float32(rng):
    table = frame(rng.integers(10**8, 10**9, 10).repeat(9))
    assert is_same(table, table.astype("float32"))
    assert is_same(table.astype("float32").astype(str), table)


@pytest.mark.parametrize("constant", [0.3, 1.0, -273.15, 1e9 + 0.5, 6.02e23, 1e-20])
@pytest.mark.parametrize("side", [1, -1])
def test_rounding_error_in_a_constant(rng, constant, side):
    noisy = constant + rng.integers(-20, 21, 300) * np.spacing(constant)
    assert is_same(*(frame([constant] * 300), frame(noisy))[::side])
    assert not is_same(*(frame([constant] * 300), frame(noisy * 1.001))[::side])


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_shares_that_add_up_to_one(rng, precision):
    total = rng.dirichlet(np.ones(9), 300).astype(precision).sum(axis=1)
    assert len(set(total)) > 2
    assert is_same(frame([1] * 300), frame(total))


def test_a_noisy_constant_stored_as_float32(rng):
    table = frame(0.3 + rng.integers(-3, 4, 300) * 2.0**-54)
    assert is_same(table, table.astype("float32"))


def test_what_a_subtraction_leaves_is_zero(rng):
    first, second = rng.uniform(0, 100, (2, 300))
    residue = first + second - first - second
    assert is_same(frame(residue), frame([0] * 300))
    balance = np.where(rng.random(300) < 0.5, 0, 1 + first)
    assert is_same(frame(balance), frame(np.where(balance, balance, residue)))


@pytest.mark.parametrize(("centre", "spread"), [(0, 1e-17), (1e9, 1), (0.3, 1e-9)])
def test_a_small_spread_that_is_lost_is_a_difference(rng, centre, spread):
    report = quick_report(frame(rng.normal(centre, spread, 300)), frame([centre] * 300))
    assert "x is constant in the release only." in report.verdict.reasons
