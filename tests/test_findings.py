"""What a signer reads first: the findings, their remedies and the pictures behind them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dre
from dre.checks.fidelity.divergences import Utility
from dre.checks.fidelity.shortfall import shortfall
from dre.features.bins import shortened
from dre.reports import layout, summary
from dre.reports.points import main_findings
from tests.helpers import column, encode, panel, quick_report

N_ROWS = 2_500


def staff(rng, n_rows=N_ROWS):
    grade = rng.choice(["?", "junior", "senior"], n_rows)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 70, n_rows),
            "pay": rng.lognormal(10, 0.5, n_rows).round(2),
            "bonus": np.where(
                rng.random(n_rows) < 0.5,
                rng.choice(np.arange(40) * 24.37 + 3.11, n_rows),
                rng.uniform(0, 1_000, n_rows),
            ).round(2),
            "grade": grade,
            "team": np.where((grade == "?") == (rng.random(n_rows) < 0.9), "?", rng.choice(["red", "blue"], n_rows)),
        }
    )


def judged(rng, change, **options):
    return quick_report(staff(rng), change(staff(rng)), **{"min_score": 0.99, "models": "trees,tables"} | options)


def some(rng, share):
    return rng.random(N_ROWS) < share


def test_values_out_of_range_get_a_bar_of_their_own(rng):
    report = judged(rng, lambda rows: rows.assign(age=rows["age"].mask(some(rng, 0.08), rows["age"] // 2 + 160)))
    last = column(report, "age").histogram[-1]
    assert (last.real_share, last.synthetic_share) == (0, pytest.approx(0.08, abs=0.015))
    assert [point.advice[:45] for point in main_findings(report)] == ["Keep the synthesizer within the real range of"]


def test_a_tail_that_was_capped_shows_as_a_bar_without_synthetic_rows(rng):
    report = judged(rng, lambda rows: rows.assign(pay=rows["pay"].clip(upper=rows["pay"].quantile(0.94))))
    last = column(report, "pay").histogram[-1]
    assert (last.real_share > 0.04, last.synthetic_share) == (True, 0)
    assert "Look for a cap" in main_findings(report)[0].advice


def test_lost_repeated_values_show_in_a_close_up(rng):
    report = judged(rng, lambda rows: rows.assign(bonus=rng.uniform(0, 1_000, N_ROWS).round(2)))
    (repeated,) = (bar for bar in column(report, "bonus").close_up.bars if bar.label.startswith("5 to"))
    assert (repeated.real_share, repeated.synthetic_share) == (pytest.approx(0.5, abs=0.05), pytest.approx(0, abs=0.01))
    assert "keeps them exactly" in main_findings(report)[0].advice


@given(st.integers(0, 10_000))
def test_no_edge_of_a_bar_is_the_value_of_one_real_person(seed):
    rng = np.random.default_rng(seed)
    real = pd.DataFrame({"pay": rng.lognormal(10, 1, 400).round(2) + 0.003})
    release = real.sample(400, replace=True, random_state=seed).mask(rng.random((400, 1)) < 0.3, real["pay"].max())
    bins = encode(real, release).descriptions.bins["pay"]
    assert not {cut.value for bound in bins.bounds for cut in bound if cut} & set(real["pay"])
    assert not set(np.bincount(bins.ids[:400])) & {1, 2, 3, 4}


@pytest.mark.parametrize(("in_real", "in_release", "remedy"), [(0, 0.2, "Find where"), (0.2, 0, "Synthesize missing")])
def test_the_advice_on_missing_values_fits_their_direction(rng, in_real, in_release, remedy):
    real, release = (
        staff(rng).assign(age=lambda rows, s=share: rows["age"].mask(some(rng, s))) for share in (in_real, in_release)
    )
    (point,) = main_findings(quick_report(real, release, min_score=0.99))
    assert (point.finding.startswith("age is missing"), point.advice.startswith(remedy)) == (True, True)


def test_the_findings_are_the_costliest_and_about_different_things(rng):
    def spoiled(rows):
        return rows.assign(
            age=rows["age"].mask(some(rng, 0.3)),
            pay=rows["pay"] * np.where(some(rng, 0.02), -1, 1),
            team=rng.permutation(rows["team"].to_numpy()),
        )

    report = judged(rng, spoiled)
    points = main_findings(report)
    assert [set(point.columns) for point in points] in (
        [{"age"}, {"grade", "team"}, {"pay"}],
        [{"grade", "team"}, {"age"}, {"pay"}],
    )
    assert "is “?”" in next(each.description for each in report.regions if "team" in each.columns)
    (pair,) = (each for each in report.pairs if set(each.columns) == {"grade", "team"})
    assert pair.map.excess[pair.map.first.index("?")][pair.map.second.index("?")] == -2


def test_a_pass_blames_no_column_for_what_little_the_models_see(rng):
    report = judged(
        rng, lambda rows: rows.assign(pay=(rows["pay"] * 1.15).round(2)), min_score=0.9, max_breach_share=0.05
    )
    assert (report.verdict.status, column(report, "pay").blame > 0.5) == ("pass", True)
    assert main_findings(report) == []
    assert "Nothing needs mending" in report.to_html()
    assert "of the score</div>" not in report.to_html()


def test_a_high_score_beside_a_failure_says_that_it_does_not_see_it(rng):
    real = staff(rng)
    report = quick_report(real, real)
    assert (report.utility.score, "does not see what fails" in summary.score_meaning(report)) == (1, True)
    assert "the real table over again" in main_findings(report)[0].advice


@pytest.mark.parametrize(("sizes", "needs"), [((3_000, 400), (0, 1_600)), ((700, 3_000), (1_300, 0))])
def test_an_inconclusive_report_says_which_table_needs_how_many_rows(rng, sizes, needs):
    report = quick_report(*(staff(rng, size) for size in sizes), min_rows=2_000)
    assert (report.verdict.shortfall.real, report.verdict.shortfall.synthetic) == needs
    assert [point.finding for point in main_findings(report)] == [
        f"The {'release' if needs[1] else 'real table'} needs about {max(needs):,} more rows."
    ]


def test_a_margin_twice_the_distance_to_the_mark_takes_four_times_the_rows():
    score, settings = Utility(score=0.955, interval=(0.945, 0.965)), dre.Settings(min_score=0.95)
    found = shortfall([score], [3_000, 3_000], "rows", settings)
    assert (found.real, found.synthetic) == (pytest.approx(9_000, abs=100),) * 2
    assert shortfall([score], [3_000, 3_000], "rows", dre.Settings(min_score=0.9549)) is None


def test_steps_that_were_shuffled_get_a_picture(rng):
    real, release = (
        panel(rng, 600).assign(level=lambda rows: rng.normal(size=(600, 4)).cumsum(axis=1).ravel()) for _ in range(2)
    )
    report = quick_report(real, release.assign(level=rng.permutation(release["level"].to_numpy())), order="visit")
    (picture,) = report.units.pictures
    assert (picture.column, picture.title) == ("level", "Since the step before")
    assert picture.bars[0].synthetic_share > 2 * picture.bars[0].real_share


def test_weights_that_mend_an_analysis_are_recommended_though_the_means_are_right(rng):
    def table(strength):
        dose = rng.normal(size=4_000)
        return pd.DataFrame({"dose": dose, "cured": rng.random(4_000) < 1 / (1 + np.exp(-strength * dose))})

    real, release = table(2), table(0)
    assert not quick_report(real, release).repair.recommended
    report = quick_report(real, release, target="cured")
    assert (report.repair.recommended, "raise the AUC for cured" in report.repair.reason) == (True, True)
    assert quick_report(real, release, analyses="cured ~ dose").repair.recommended


def test_long_labels_stay_distinct():
    assert shortened("x" * 80 + "1") != shortened("x" * 80 + "2")
    assert list(layout.distinct(["a…b", "c", "a…b"])) == ["a…b (1)", "c", "a…b (2)"]


def test_every_frame_has_plain_cells_and_the_same_columns_when_empty(failing_report, passing_report):
    frames, others = failing_report.to_frames(), passing_report.to_frames()
    assert {name: list(each) for name, each in frames.items()} == {name: list(each) for name, each in others.items()}
    assert all(each.map(pd.api.types.is_scalar).all(axis=None) for each in frames.values())
    assert frames["columns"].set_index("name")["blame"].to_dict() == {
        each.name: each.blame for each in failing_report.columns
    }
    assert (len(frames["pairs"]), len(frames["coefficients"]) > 0) == (len(failing_report.pairs), True)
    assert frames["measures"].set_index("measure").loc["Score", "holdout"] == failing_report.holdout.utility.score
