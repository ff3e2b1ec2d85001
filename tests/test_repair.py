"""Repair: what it drops, what it keeps, and how it judges the result."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import dre
from dre import simulate
from dre.io.opening import open_table
from dre.local import LocalExecutor
from dre.selection import drawing
from dre.selection.search import Search
from tests.helpers import check_of, panel, quick_report

QUICK = {"models": "tables", "permutations": 19, "folds": 3, "min_rows": 300, "min_score": 0.95}


def people(n_rows, rng, shift=0.0):
    start = rng.normal(shift, 1, n_rows)
    return pd.DataFrame(
        {
            "start": start.round(4),
            "end": (start + rng.exponential(1, n_rows)).round(4),
            "weight": rng.normal(70, 10, n_rows).round(3),
            "region": rng.choice(["north", "south", "east"], n_rows, p=[0.5 - shift / 4, 0.3, 0.2 + shift / 4]),
        }
    )


@pytest.fixture(scope="module")
def shifted():
    rng = np.random.default_rng(0)
    real, release, unseen = people(2_500, rng), people(8_000, rng, 0.7), people(2_500, rng)
    release.loc[:399, "end"] = release["start"] - 1
    release.index = release.index[::-1]
    return real, release, unseen, dre.repair(real, release, rows=1_500, **QUICK)


def test_the_rows_are_the_releases_own_and_none_is_repeated(shifted):
    _, release, _, repaired = shifted
    assert len(repaired.table) == len(set(repaired.rows)) == repaired.report.provenance.synthetic.rows == 1_500
    pd.testing.assert_frame_equal(repaired.table, release.iloc[repaired.rows])


def test_selection_undoes_a_known_shift_and_drops_what_breaks_a_rule(shifted):
    real, _, _, repaired = shifted
    assert (repaired.table["end"] >= repaired.table["start"]).all()
    assert repaired.table["start"].mean() == pytest.approx(real["start"].mean(), abs=0.12)
    assert repaired.table["start"].std() == pytest.approx(1, abs=0.1)
    selection = repaired.report.selection
    assert (selection.original.status, repaired.report.verdict.status) == ("fail", "pass")
    assert 0.05 <= selection.breaking_share < 0.07


def test_with_many_real_rows_a_smooth_fault_is_undone_and_not_overdone(rng):
    real, release = (pd.DataFrame({"x": rng.normal(mean, 1, 25_000).round(2)}) for mean in (0, 0.7))
    kept = dre.repair(real, release, rows=3_000, copy_rows=100, test_rows=500, **QUICK).table["x"]
    assert kept.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx([-1.28, 0, 1.28], abs=0.1)


def test_the_reported_score_is_that_of_real_rows_that_nothing_has_seen(shifted):
    _, _, unseen, repaired = shifted
    assert repaired.report.selection.judged_on == "reserved rows"
    assert repaired.report.utility.score == pytest.approx(
        dre.evaluate(unseen, repaired.table, **QUICK).utility.score, abs=0.01
    )


def test_the_reserved_rows_have_no_say_in_the_ratios(rng):
    real, release = people(1_200, rng), people(2_000, rng)
    inputs = {"real": open_table(real, "real"), "synthetic": open_table(release, "synthetic")}
    is_used = Search(LocalExecutor(), inputs, dre.Settings(**QUICK)).chooser.is_used
    # A selection that learned from the reserved rows would now keep more of the east.
    real.loc[~is_used, "region"] = "east"
    repaired = dre.repair(real, release, rows=600, **QUICK)
    assert (repaired.table["region"] == "east").mean() < 0.27 < 0.35 < (real["region"] == "east").mean()
    assert repaired.report.utility.score < 0.7


def test_the_report_says_what_was_done_and_what_it_costs(shifted):
    report = shifted[-1].report
    page = report.to_html()
    assert all(
        text in page for text in ("1,500 of 8,000 rows were kept", "voids any differential-privacy", "cannot supply")
    )
    assert dre.Report.model_validate_json(report.to_json()).selection == report.selection
    assert report.provenance.synthetic.sha256 is None


def test_without_a_number_as_many_are_kept_as_pass(shifted):
    real, release, _, _ = shifted
    repaired = dre.repair(real, release, **QUICK | {"min_score": 0.97})
    trials = repaired.report.to_frames()["trials"]
    assert repaired.report.verdict.status == "pass"
    assert len(repaired.table) == trials["rows"][trials["status"] == "pass"].max() > 1_500
    assert (trials["status"].iloc[0], trials["rows"].is_monotonic_decreasing) == ("fail", True)


def test_a_release_that_passes_is_kept_whole(rng):
    repaired = dre.repair(people(1_000, rng), release := people(1_000, rng), **QUICK)
    assert (repaired.table.equals(release), repaired.report.selection.judged_on) == (True, "all real rows")


def test_what_selection_cannot_supply_is_named_and_the_trade_is_shown(rng):
    real, release = people(1_500, rng), people(3_000, rng).query("region != 'east'")
    report = dre.repair(real, release, **QUICK | {"min_rows": 800}).report
    assert report.verdict.status == "fail"
    assert "no row with region “east”" in report.selection.unmended[0]
    assert len(report.selection.trials) > 1


def test_with_a_holdout_the_score_is_the_holdouts(rng):
    real, release, holdout = people(1_000, rng), people(2_000, rng, 0.7), people(1_000, rng)
    repaired = dre.repair(real, release, rows=800, holdout=holdout, **QUICK)
    assert repaired.report.utility == dre.evaluate(holdout, repaired.table, **QUICK).utility
    assert repaired.report.disclosure.membership is not None


@pytest.mark.parametrize("edit", [0, 0.01])
def test_copies_are_dropped_and_the_rest_passes_disclosure(real, fresh, edit):
    copies = real[:300].assign(income=real["income"][:300] * (1 + edit))
    repaired = dre.repair(real, release := pd.concat([copies, fresh], ignore_index=True), **QUICK)
    assert check_of(quick_report(real, release), "disclosure").status == "fail"
    assert check_of(quick_report(real, repaired.table), "disclosure").status == "pass"
    assert (repaired.rows < 300).sum() < 15
    assert len(repaired.table) > 2_800


def test_copies_that_cannot_be_singled_out_do_not_vanish_with_those_that_can(rng):
    real = people(3_000, rng)
    noisy = {name: real[name][:1_500] + rng.normal(0, 0.025 * real[name].std(), 1_500) for name in real.columns[:3]}
    release = pd.concat([real[:1_500].assign(**noisy).round(4), people(1_500, rng)])
    repaired = dre.repair(real, release, require="disclosure", **QUICK)
    assert (repaired.rows < 1_500).mean() > 0.05
    assert (repaired.report.verdict.status, "still near copies" in repaired.report.verdict.reasons[0]) == ("fail", True)


def test_selection_does_not_gather_the_few_copies_of_a_release_that_passed(rng):
    real, release = people(2_000, rng), people(6_000, rng, 1.5)
    release[:50] = real.nsmallest(600, "start").sample(50, random_state=0).to_numpy()
    options = QUICK | {"max_verbatim_share": 0.01}
    assert check_of(dre.evaluate(real, release, **options), "disclosure").status == "pass"
    repaired = dre.repair(real, release, rows=600, **options)
    assert check_of(dre.evaluate(real, repaired.table, **options), "disclosure").status == "pass"


def test_people_are_kept_or_dropped_with_all_their_rows(rng):
    real, release = panel(rng, 700), panel(rng, 2_000)
    release["pulse"] += 5
    release.loc[:799:4, "region"] = "nowhere"
    release.loc[800:1_199:4, "income"] += 1
    repaired = dre.repair(real, release, rows=2_002, **QUICK)
    assert repaired.table.groupby("patient_id").size().tolist() == [4] * 500
    assert repaired.rows.min() >= 1_200
    assert abs(repaired.table["pulse"].mean() - real["pulse"].mean()) < 2.5


def test_people_beyond_the_sample_are_not_lost_in_silence(rng):
    real, release, options = panel(rng, 400), panel(rng, 700), QUICK | {"training_rows": 1_600, "min_score": 0.9}
    assert len(dre.repair(real, release, **options).table) == 2_800
    assert "Raise training_rows to choose" in dre.repair(real, release, rows=1_000, **options).report.to_html()


def test_a_database_keeps_its_links_and_its_lookups(rng, tmp_path):
    real, release = simulate.clinic(400, rng), simulate.flawed_clinic(1_500, rng)
    repaired = dre.repair(real, release, rows=400, links=simulate.CLINIC_LINKS, out=tmp_path / "out", **QUICK)
    assert len(repaired.table["patients"]) == 400
    assert not {"orphans", "constant"} & {each.fault for each in repaired.report.structure}
    for link in simulate.CLINIC_LINKS:
        (child, reference), (parent, key) = (side.split(".") for side in link.split("="))
        assert repaired.table[child][reference].dropna().isin(repaired.table[parent][key]).all()
    assert {path.stem: len(pd.read_csv(path)) for path in (tmp_path / "out").iterdir()} == {
        name: len(each) for name, each in repaired.table.items()
    }


def test_rows_outside_the_sample_are_selected_too(rng):
    real, release = people(1_500, rng), people(9_000, rng, 0.7)
    release.loc[8_500:, "end"] = release["start"] - 1
    table = dre.repair(real, release, rows=2_000, training_rows=1_500, **QUICK).table
    assert (len(table), (table["end"] < table["start"]).sum()) == (2_000, 0)
    assert abs(table["start"].mean()) < 0.2


@pytest.mark.parametrize(
    ("change", "rows", "message"),
    [
        (lambda real, release: release, 700, "has 600 rows, and repair repeats none"),
        (lambda real, release: release, 5, "too few to judge"),
        (lambda real, release: release, 2.5, "whole number"),
        (lambda real, release: real, None, "exposing someone, which leaves hardly any. Selection cannot mend"),
        (
            lambda real, release: release.assign(end=release["end"].where(release.index % 2 == 0)),
            500,
            "breaking a rule",
        ),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(rng, change, rows, message):
    real = people(600, rng)
    with pytest.raises(dre.InputError, match=message):
        dre.repair(real, change(real, people(600, rng)), rows=rows, **QUICK)


def test_the_command_writes_the_rows_and_never_over_an_input(workspace):
    real, release = workspace.table("real.csv", 1), workspace.table("release.csv", 2, 1_500, simulate.flawed_release)
    before, flags = release.read_text(), ("--models", "tables", "--permutations", "19", "--rows", "400")
    refused = workspace.run("repair", real, release, "--out", release, *flags)
    assert (refused.returncode, "exists" in refused.stderr, release.read_text()) == (2, True, before)
    done = workspace.run("repair", real, release, "--out", "kept.csv", "--report-out", "report", *flags)
    lines = (workspace.folder / "kept.csv").read_text().splitlines()
    assert (done.returncode, len(lines), set(lines) <= set(before.splitlines())) == (0, 401, True)
    assert "voids any differential-privacy" in " ".join(done.stdout.split())
    assert (
        json.loads((workspace.folder / "report/report.json").read_text())["provenance"]["synthetic"]["file_name"]
        == "kept.csv"
    )


@given(st.integers(0, 1_000), st.integers(30, 400), st.floats(0.02, 0.98), st.floats(0, 6))
def test_a_draw_has_exactly_the_rows_asked_for(seed, n_rows, share, spread):
    rng, total, sizes = np.random.default_rng(seed), max(1, round(share * n_rows)), np.ones(n_rows)
    offset = drawing.offset_for(log_ratios := rng.normal(0, spread, n_rows), sizes, total)
    assert np.exp(np.minimum(log_ratios + offset, 0)).sum() == pytest.approx(total)
    assert (
        drawing.balanced(drawing.log_odds(log_ratios, offset), sizes, total, rng.normal(size=(n_rows, 3)), rng).sum()
        == total
    )


def test_a_balanced_draw_keeps_the_chances_and_loses_most_of_the_noise(rng):
    odds, features = rng.normal(-1, 1, 2_000), rng.normal(size=(2_000, 3))
    draws = np.array(
        [drawing.balanced(odds, np.ones(2_000), round(expit(odds).sum()), features, rng) for _ in range(60)]
    )
    assert np.polyfit(expit(odds), draws.mean(axis=0), 1) == pytest.approx([1, 0], abs=0.03)
    assert (draws @ features).std(axis=0).max() < np.sqrt(expit(odds) @ expit(-odds)) / 3
