"""Faults between a person's rows, which no single row shows, and people whose rows are copied."""

import numpy as np
import pandas as pd
import pytest

import dre
from tests.helpers import check_of, disclosure_of, disclosure_report, panel, quick_report


def dealt(table, name, rng, among="visit"):
    """Every row stays a faithful one, but the column's values change hands."""
    return table.assign(**{name: table.groupby(among)[name].transform(lambda own: rng.permutation(own))})


def test_a_constant_that_changes_is_named_with_its_share(rng):
    release = dealt(panel(rng, 500), "region", rng)
    report = quick_report(panel(rng, 500), release)
    share, found = (release.groupby("patient_id").region.nunique() > 1).mean(), report.structure[0]
    assert (found.fault, found.columns, found.synthetic_share) == (
        "constant",
        ["region"],
        pytest.approx(share, abs=1e-3),
    )
    assert found.description == f"region changes within {share:.0%} of synthetic patients, and in few or no real ones."
    assert (report.units.row_score > 0.98, report.utility.score < 0.3) == (True, True)
    assert found.description in report.to_html()


def test_a_constant_that_changes_for_a_few_people_fails_where_the_score_would_pass(rng):
    release = panel(rng, 1_500)
    release.loc[release.index[:120:4], "income"] += 1
    report = quick_report(panel(rng, 1_500), release)
    assert [check_of(report, name).status for name in ("fidelity", "structure")] == ["pass", "fail"]


def test_what_only_rises_and_a_running_total(rng):
    def ledger():
        table = panel(rng, 400, 6).assign(paid=lambda rows: rng.gamma(2, 50, len(rows)).round(2))
        return table.assign(total=table.groupby("patient_id").paid.cumsum())

    found = quick_report(ledger(), dealt(ledger(), "total", rng), order="visit").structure
    assert {("monotone", "total"), ("running total", "total")} <= {(each.fault, *each.columns[:1]) for each in found}


def test_the_score_of_whole_units_is_that_of_the_known_ratio(rng):
    """Two rows of a real person have the correlation 0.9, and those of a synthetic one have none."""

    def log_density(pairs, correlation):
        squares = (pairs**2).sum(axis=1) - 2 * correlation * pairs.prod(axis=1)
        return -squares / (2 * (1 - correlation**2)) - np.log(1 - correlation**2) / 2

    sides = [rng.multivariate_normal([0, 0], [[1, each], [each, 1]], 4_000) for each in (0.9, 0)]
    ratios = [log_density(pairs, 0.9) - log_density(pairs, 0) for pairs in sides]
    expected = (np.logaddexp(0, -ratios[0]).mean() + np.logaddexp(0, ratios[1]).mean()) / (2 * np.log(2))
    report = quick_report(*(pd.DataFrame({"person_id": np.arange(8_000) // 2, "x": each.ravel()}) for each in sides))
    assert report.utility.score == pytest.approx(expected, abs=0.02)
    assert report.units.blame[0].kind == "relatives"


def walks(rng, n_people):
    """Labels that mostly stay as they were. Every step has the same distribution."""
    moves = (rng.random((n_people, 10)) < 0.3) * rng.integers(1, 5, (n_people, 10))
    states = (rng.integers(5, size=(n_people, 1)) + moves.cumsum(axis=1)) % 5
    return pd.DataFrame({"person_id": np.arange(10 * n_people) // 10, "state": np.array([*"abcde"])[states.ravel()]})


def test_steps_out_of_order_count_only_if_there_is_an_order(rng):
    real, release = walks(rng, 600), walks(rng, 600).sample(frac=1, random_state=0)
    assert quick_report(real, release).verdict.status == "pass"
    report = quick_report(real, release, order="rows")
    assert (report.structure[0].fault, report.units.blame[0].kind) == ("steps", "steps")
    assert dre.two_sample_test(real, release, order="rows").p_value < 0.01
    waves = (
        each.sort_index().assign(wave=lambda rows: [f"w{n % 10 + 1}" for n in rows.index]) for each in (real, release)
    )
    assert quick_report(next(waves), next(waves)[::-1], order="wave").verdict.status == "pass"


def test_a_wrong_number_of_rows_and_a_repeated_key(rng):
    real, release = (panel(rng, 500).reset_index(names="visit_id") for _ in range(2))
    release = release[(release.visit > 0) | (release.visit_id >= 200)].replace({"visit_id": {301: 302}})
    assert [each.description for each in quick_report(real, release).structure[:2]] == [
        "The number of rows is wrong: 10% of synthetic patients have at most 3, against few or no real ones.",
        "The key visit_id is repeated in 0.051% of synthetic rows, and in few or no real ones.",
    ]


def with_copied_people(real, release, count, key):
    copied = real[real[key].isin(real[key].unique()[:count])]
    return pd.concat([release, copied.assign(**{key: pd.factorize(copied[key])[0] + 10**6})], ignore_index=True)


def test_copied_histories_fail_though_each_of_their_rows_is_common(rng):
    def table():
        labels = {name: rng.choice([*"abcd"], 12_000) for name in ("ward", "outcome")}
        return pd.DataFrame({"person_id": np.arange(12_000) // 8, **labels})

    real, fresh = table(), table()
    assert disclosure_of(disclosure_report(real, fresh)).status == "pass"
    release = with_copied_people(real, fresh, 30, "person_id")
    report = disclosure_report(real, release.sample(frac=1, random_state=0).sort_values("person_id"))
    assert f"the whole history of {report.copying.histories.count} real" in disclosure_of(report).reasons[0]
    assert (report.exposed_rows.query("reason == 'copied history'").synthetic_row >= 12_000).sum() == 30


def test_shifted_dates_do_not_hide_a_history(rng):
    def table():
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=12_000), "D")
        return pd.DataFrame({"person_id": np.arange(12_000) // 8, "day": days, "code": rng.integers(20, size=12_000)})

    real = table()
    release = with_copied_people(real, table(), 30, "person_id")
    release["day"] += pd.Timedelta(days=7)
    histories = disclosure_report(real, release).copying.histories
    assert (histories.flagged, 30 <= histories.count < 40) == (True, True)  # A few more meet by chance.


def test_noisy_copies_do_not_hide_behind_their_own_other_rows(rng):
    def table():
        traits = np.repeat(rng.normal(size=(1_000, 6)), 5, axis=0) + rng.normal(0, 0.02, (5_000, 6))
        return pd.DataFrame(traits).rename(columns=str).assign(person_id=np.arange(5_000) // 5)

    real = table()
    release = with_copied_people(real, table()[500:], 100, "person_id")
    release.iloc[:, :6] += rng.normal(0, 0.03, (5_000, 6))
    assert disclosure_report(real, release).copying.share == pytest.approx(0.1, abs=0.03)


def test_the_attack_tells_people_apart_and_not_their_rows(rng):
    real, holdout = panel(rng, 800), panel(rng, 800)
    fresh = disclosure_report(real, panel(rng, 800), holdout=holdout)
    assert (fresh.disclosure.membership.auc, fresh.holdout.utility.score) == (
        pytest.approx(0.5, abs=0.05),
        pytest.approx(1, abs=0.01),
    )
    leaked = panel(rng, 800).assign(income=real.income)
    assert disclosure_report(real, leaked, holdout=holdout).disclosure.membership.true_positive_rate > 0.9
