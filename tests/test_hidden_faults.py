"""Faults that no single split shows: relations, calendars, heaping and text. Also the blame for them."""

import numpy as np
import pandas as pd
import pytest

import dre
from dre.features.derived import Derived
from tests.helpers import column, encode, quick_report

ILLS = ["pneumonia", "heart failure", "a hip fracture", "sepsis"]


def blamed(report):
    return {each.name for each in report.columns if each.blame}


def noise(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def test_blame_on_a_difference_goes_to_its_two_columns(rng):
    def stays(sign):
        admitted = rng.normal(0, 1_000, 1_500)
        discharged = admitted + sign * rng.exponential(3, 1_500)
        return pd.DataFrame({"admitted": admitted, "ward": rng.normal(size=1_500), "discharged": discharged})

    real, release = stays(1), stays(-1)
    report = quick_report(real, release, training_rows=1_000)
    assert report.utility.score < 0.1
    assert [column(report, name).relations for name in real] == pytest.approx([0.5, 0, 0.5], abs=0.02)
    assert report.giveaway.score_without.score > 0.98
    assert np.median(dre.DensityRatio("trees").fit(real, release).log_ratio(real[:50])) > 2


def test_columns_that_show_the_same_fault_share_the_blame(rng):
    def staff():
        grade = rng.integers(6, size=3_000)
        table = pd.DataFrame({"grade": grade, "title": np.array([*"abcdef"])[grade]})
        return table.assign(pay=grade + rng.normal(0, 2, len(grade)))

    report = quick_report(staff(), staff().query("title != 'f'"))
    assert [each.own for each in report.columns] == pytest.approx([0.5, 0.5, 0], abs=0.03)


def test_one_lost_correlation_among_many_columns_shows_in_full(rng):
    """A correlation of 0.8 against none has a divergence of 0.19 bits."""
    real, release = noise(rng, 2_000, 160), noise(rng, 2_000, 160)
    real["x150"] = 0.8 * real["x7"] + 0.6 * real["x150"]
    report = quick_report(real, release, models="tables")
    assert report.divergences.jensen_shannon == pytest.approx(0.19, abs=0.025)
    assert blamed(report) == {"x7", "x150"}


def test_cross_tables_find_a_checkerboard(rng):
    """Half of the cells are empty in the real table, which makes 0.311 bits."""

    def board():
        return pd.DataFrame(rng.integers(0, 20, (8_000, 3)), columns=list("abc"))

    real, release = board().query("(a + b) % 2 == 0"), board()
    report = quick_report(real, release, models="tables", types=dict.fromkeys("abc", "categorical"))
    assert 0.25 < report.divergences.jensen_shannon < 0.32
    assert [model.family for model in report.models] == ["tables"] * 3


@pytest.mark.parametrize(
    ("draw", "divergence"),
    [
        # Two days in seven are missing from the real table. In the other, nine amounts in ten are.
        (lambda rng, is_real: rng.choice(pd.date_range("1990", "2020", freq="B" if is_real else "D"), 2_000), 0.16),
        (lambda rng, is_real: rng.integers(0, 90_000, 2_000) // 10**is_real * 10**is_real, 0.758),
    ],
    ids=["weekends", "heaping"],
)
def test_fine_detail_shows_and_is_the_columns_own(rng, draw, divergence):
    real, release = (noise(rng, 2_000, 3).assign(value=draw(rng, is_real)) for is_real in (1, 0))
    report = quick_report(real, release, models=["trees", "tables"])
    assert report.divergences.jensen_shannon == pytest.approx(divergence, abs=0.03)
    assert (column(report, "value").own, blamed(report)) == (1, {"value"})


def test_a_derived_feature_does_not_hide_the_sparse_column_that_it_came_from(rng):
    """The real losses that are not 0 are large, and most synthetic ones are 1. That makes 0.16 bits."""

    def table(ones):
        losses = np.where(rng.random(6_000) < 0.05, rng.integers(1_000, 3_000, 6_000), 0)
        return noise(rng, 6_000, 1).assign(loss=np.where(rng.random(6_000) < ones, 1, losses))

    report = quick_report(table(0), table(2 / 7))
    deep = min(model.held_out_risk for model in report.models if model.name.startswith("deep"))
    assert 1 - deep / np.log(2) == pytest.approx(0.16, abs=0.025)


@pytest.mark.parametrize("seed", range(5))
def test_tables_with_one_distribution_get_no_derived_feature(seed):
    rng = np.random.default_rng(seed)
    comparison = encode(*(dre.simulate.census(1_500, rng) for _ in range(2)))
    assert not any(isinstance(block, Derived) for block in comparison.encoding.blocks)
    assert not comparison.sample.rows.suspects


def patients(rng, n_rows=1_500):
    ward = rng.integers(0, 4, n_rows)
    notes = [
        f"came in with {ILLS[each]}, pressure {rng.integers(90, 180)}/{rng.integers(50, 110)} today" for each in ward
    ]
    return pd.DataFrame({"ward": [f"ward {each}" for each in ward], "age": rng.integers(20, 90, n_rows), "note": notes})


@pytest.mark.parametrize(
    ("spoil", "at_fault"),
    [
        (lambda notes, rng: notes, set()),
        (lambda notes, rng: rng.permutation(notes), {"note", "ward"}),
        (lambda notes, rng: [" ".join(rng.permutation(note.split())) for note in notes], {"note"}),
        (lambda notes, rng: [note.replace("today", "toady") for note in notes], {"note"}),
    ],
    ids=["sound", "shuffled", "jumbled", "misspelled"],
)
def test_free_text_is_scored_with_the_other_columns_and_never_quoted(rng, spoil, at_fault):
    real, release = patients(rng), patients(rng)
    report = quick_report(real, release.assign(note=spoil(release["note"].tolist(), rng)), training_rows=1_000)
    assert (column(report, "note").kind, column(report, "note").used) == ("text", True)
    assert report.utility.score < 0.6 if at_fault else report.verdict.status == "pass"
    assert blamed(report) == at_fault
    assert "pneumonia" not in report.to_json() + report.to_html()


def test_a_table_of_nothing_but_text_is_judged(rng):
    real, release = patients(rng)[["note"]], patients(rng)[["note"]]
    assert quick_report(real, release.map(str.upper)).utility.score < 0.05
    assert quick_report(real, release).utility.score > 0.98


def test_names_and_addresses_that_a_release_replaces_stay_out_of_the_score(rng):
    def table(letters):
        def words():
            return ["".join(rng.choice(list(letters), 6)).capitalize() for _ in range(600)]

        people = [" ".join(each) for each in zip(words(), words(), words(), strict=True)]
        homes = [f"{rng.integers(1, 99)} {street} Road, {town}" for street, town in zip(words(), words(), strict=True)]
        return noise(rng, 600, 2).assign(who=people, where=homes)

    report = quick_report(table("aeioulmn"), table("qzxjkvw"))
    assert [column(report, name).role for name in ("who", "where")] == ["left out"] * 2
    assert report.verdict.status == "pass"


def test_include_judges_those_columns_alone(rng):
    real, release = (noise(rng, 600, 3).set_axis(["pay", "pay.last", "age"], axis=1) for _ in range(2))
    report = quick_report(real, release.assign(**{"pay.last": 0}), include=["PAY", "age"])
    assert (report.verdict.status, column(report, "pay.last").role) == ("pass", "excluded")
    with pytest.raises(dre.InputError, match="include names 'height', which is no column"):
        quick_report(real, release, include="height")


def test_a_candidate_gains_no_rank_by_dropping_its_worst_column(rng):
    real, release = noise(rng, 1_000, 3), noise(rng, 1_000, 3).assign(x2=lambda rows: rows["x2"] + 3)
    candidates = {"whole": release, "cut": release.assign(x0=release["x0"] + 1).drop(columns="x2")}
    whole, cut = dre.compare(real, candidates, models="trees", permutations=19, rules=["x2 < 9"]).itertuples()
    assert (whole.name, whole.status, cut.absent_columns) == ("whole", "fail", "x2")
    assert whole.score > 0.98 > 0.9 > cut.score
