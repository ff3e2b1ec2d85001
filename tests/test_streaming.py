"""Tables larger than their sample, made small by lowering the sample and the partitions."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dre
from dre.io import delimited, partitions
from dre.io.opening import open_table
from dre.settings import Settings
from tests.helpers import assert_close, encode, fit, read_table, results

SMALL = {"training_rows": 700, "permutations": 19}


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "MIN_PARTITION_ROWS", 1)


def unsampled(table):
    """The rows that the sample leaves out."""
    return np.setdiff1d(np.arange(len(table)), read_table(table, **SMALL).rows.row_numbers)


def test_every_row_gets_the_ratio_of_two_gaussians(rng):
    real, synthetic = rng.normal(0.5, 1, (9_001, 1)), rng.normal(0, 1, (5_000, 1))
    report = dre.evaluate(real, synthetic, training_rows=3_000)
    truth = 0.5 * np.concatenate([real, synthetic])[:, 0] - 0.125
    assert np.abs(report.log_ratios - truth).mean() < 0.08
    assert report.divergences.kl == pytest.approx(0.125, abs=0.02)
    assert (len(report.weights), report.weights.mean()) == (5_000, pytest.approx(1))
    assert np.average(synthetic[:, 0], weights=report.weights) == pytest.approx(0.5, abs=0.06)
    assert (report.provenance.real.rows, report.provenance.synthetic.rows) == (9_001, 5_000)
    assert "3,000 rows a side" in report.provenance.sampling[0]
    model = dre.DensityRatio(options={"training_rows": 3_000}).fit(real, synthetic)
    np.testing.assert_allclose(model.held_out_log_ratios_, report.log_ratios, atol=1e-3)
    assert np.abs(model.log_ratio(real) - truth[:9_001]).mean() < 0.08


@pytest.mark.parametrize("models", ["kernel", "trees", "network"])
def test_a_fold_gives_its_own_rows_their_held_out_ratios(models, real, flawed):

    comparison = encode(real[:150], flawed[:150], models=models, folds=2)
    sample, fitted = comparison.sample, fit(comparison)
    found = fitted.log_ratio(sample.rows[sample.folds == 1], fold=1)
    np.testing.assert_allclose(found, fitted.held_out_log_ratios[sample.folds == 1], atol=1e-3)
    assert found.std() > 0.05


def test_threads_that_share_the_trees_get_the_ratios_of_one_alone(real, flawed, two_cores):
    comparison = encode(real, flawed, models="trees", folds=2, combine="average")
    fitted, rows = fit(comparison), comparison.sample.rows
    expected = fitted.log_ratio(rows, fold=0)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(fitted.log_ratio, [rows] * 8, [0] * 8):
            np.testing.assert_array_equal(found, expected)


def test_the_format_and_its_blocks_move_nothing(real, flawed, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 20_000)
    real.to_csv(tmp_path / "real.csv.gz", index=False, sep=";", decimal=",", encoding="utf-16")
    (tmp_path / "parts").mkdir()
    for number, start in enumerate(range(0, len(flawed), 450)):
        flawed[start : start + 450].to_parquet(tmp_path / f"parts/{number}.parquet", row_group_size=200)
    expected = dre.evaluate(real, flawed, **SMALL)
    found = dre.evaluate(tmp_path / "real.csv.gz", tmp_path / "parts", **SMALL)
    assert results(found) == results(expected)
    np.testing.assert_array_equal(found.weights, expected.weights)


def test_a_partition_is_read_as_the_sample_was(rng):
    """Alone, the first partition would have ambiguous dates and numbers, and truth values."""
    late = np.arange(3_000) >= 1_500
    table = pd.DataFrame(
        {
            "day": pd.to_datetime({"year": 2020, "month": rng.integers(1, 13, 3_000), "day": np.where(late, 20, 3)}),
            "answer": np.where(late, "maybe", rng.choice(["yes", "no"], 3_000)),
            "size": np.where(late, 0.5, 1.125),
        }
    )
    spelled = table.assign(day=table["day"].dt.strftime("%m/%d/%Y"), size=np.where(late, "0,5", "1,125"))
    noise = {"noise": rng.normal(size=3_000)}
    report = dre.evaluate(table.assign(**noise), spelled.assign(**noise), **SMALL)
    assert report.copying.exact_share == 1


def test_copies_of_rows_outside_the_sample_are_found(real, fresh):
    copied = real.iloc[unsampled(real)[:1_500]]
    near = copied.assign(income=copied["income"] + 1)
    for copies in (copied, near):
        report = dre.evaluate(real, pd.concat([fresh[:1_500], copies]), **SMALL)
        assert report.copying.share == pytest.approx(0.5, abs=0.07)
    assert not dre.evaluate(real, fresh, **SMALL).copying.flagged


def test_a_twin_outside_the_sample_does_not_mislead_the_models(real, flawed):
    """The release's copies are exactly the real rows that train, and none of them trains itself."""
    outside, release = unsampled(real), flawed.copy()
    release.iloc[outside[:700]] = real.drop(real.index[outside]).to_numpy()
    report = dre.evaluate(real, release, models="trees", **SMALL)
    trained = np.setdiff1d(np.arange(len(real)), outside)
    assert np.mean(np.isclose(report.synthetic_ratios[outside[:700]], report.real_ratios[trained], rtol=1e-4)) > 0.95


def test_names_of_people_outside_the_sample_are_found(real, fresh):
    names = np.array([f"Person {number:x} of Town" for number in range(6_000)])
    leaked = np.concatenate([names[unsampled(real)[:1_500]], names[4_500:]])
    report = dre.evaluate(real.assign(name=names[:3_000]), fresh.assign(name=leaked), **SMALL)
    assert report.copying.repeated_values[0].share == pytest.approx(0.5, abs=0.07)


def test_a_rare_real_label_outside_the_sample_is_never_shown(real, fresh):
    def with_label(table, rows, label):
        return table.assign(region=table["region"].astype(object).mask(np.isin(np.arange(len(table)), rows), label))

    release = with_label(with_label(fresh, range(200), "Atlantis"), range(200, 400), "Utopia")
    report = dre.evaluate(with_label(real, unsampled(real)[:2], "Atlantis"), release, by="region", **SMALL)
    assert "Atlantis" not in report.to_json()
    assert any("No real row has region “Utopia”" in finding.description for finding in report.findings)


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "empty"), (40.0, "constant")])
def test_a_column_is_called_empty_or_constant_only_if_all_its_rows_are(value, fault, real, fresh):
    ages = np.full(len(fresh), value)
    assert dre.evaluate(real, fresh.assign(age=ages), **SMALL).findings[0].fault == fault
    ages[unsampled(fresh)[0]] = 41
    assert fault not in [each.fault for each in dre.evaluate(real, fresh.assign(age=ages), **SMALL).findings]


def test_survey_weights_count_in_every_partition(rng):
    values = rng.normal(0.7, 1, 6_000)
    real = pd.DataFrame({"x": values, "w": 1e3 * np.exp(-0.7 * values)})
    release = pd.DataFrame({"x": rng.normal(0.7, 1, 6_000)})
    report = dre.evaluate(real, release, weight="w", training_rows=2_000)
    assert report.divergences.kl == pytest.approx(0.7**2 / 2, abs=0.05)
    real.loc[row := unsampled(real)[-1], "w"] = -1
    with pytest.raises(dre.InputError, match=f"data row {row + 1}"):
        dre.evaluate(real, release, weight="w", **SMALL)


def test_a_partition_carries_only_its_own_rows(tmp_path):
    pd.DataFrame({"name": [f"name {n}" for n in range(50_000)], "x": range(50_000)}).to_parquet(tmp_path / "t.parquet")
    sizes = [len(pickle.dumps(part)) for part in open_table(tmp_path / "t.parquet", "real").batches(Settings(**SMALL))]
    assert max(sizes) < 60 * 700


@settings(max_examples=40)
@given(
    cells=st.lists(st.tuples(st.text('aé,"\n', min_size=1), st.text('b,"\n')), min_size=1, max_size=30),
    block=st.integers(1_000, 1_200),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_text_cut_into_blocks_anywhere_gives_the_same_cells(cells, block, encoding):
    rows = [(f"x{number}", f"y{number}") for number in range(130)] + [(f"c{a}c", b) for a, b in cells] * 8
    data = pd.DataFrame(rows, columns=["first", "second"]).to_csv(index=False).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block)
        pieces = list(delimited.read_delimited(io.BytesIO(data), Settings()))
    assert [tuple(row.values()) for piece in pieces for row in piece.cells.to_pylist()] == rows


def test_one_row_is_scored_as_it_is_among_others(rng):
    real, synthetic = (
        pd.DataFrame({"answer": rng.choice(["yes", "no", "maybe"], 600, p=shares)})
        for shares in ([0.2, 0.6, 0.2], [0.6, 0.2, 0.2])
    )
    model = dre.DensityRatio().fit(real, synthetic)
    assert model.ratio(pd.DataFrame({"answer": ["no"]})) == pytest.approx(3, rel=0.3)


def test_stages_side_by_side_give_the_report_of_one_core(real, flawed, fresh, monkeypatch):
    def report_on(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        return results(dre.evaluate(real[:900], flawed[:900], holdout=fresh[:900], training_rows=400))

    assert_close(report_on("3"), report_on("1"))


def test_a_stage_that_fails_beside_others_ends_the_run_with_its_error(real, flawed, two_cores, monkeypatch):
    monkeypatch.setattr("dre.stages.two_sample_test", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dre.evaluate(real[:200], flawed[:200])
