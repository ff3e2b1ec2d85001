"""The paper's experiments, end to end on tiny generated data."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from matplotlib.cbook import get_sample_data
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy.stats import ttest_rel

from benchmarks.mixtures import draw_problem
from benchmarks.paper.__main__ import main
from benchmarks.paper.adaptation import images, resnet, runs, sensors, text
from benchmarks.paper.adaptation.methods import METHODS
from benchmarks.paper.adaptation.scoring import units_of
from benchmarks.paper.adaptation.tables import COLUMNS, accuracies
from benchmarks.paper.candidates import LambdaPath, weights_as_printed
from benchmarks.paper.intervals import gain, mean_interval
from benchmarks.paper.mixture_runs import MixtureDraw
from benchmarks.paper.presets import PRESETS, Preset, Study
from benchmarks.paper.running import Run
from dre import DensityRatio, InputError, Settings
from tests.helpers import ROOT


@pytest.mark.parametrize("loss", ["kulsif", "exp"])
def test_the_shared_fit_gives_the_estimators_own_ratios(loss):
    problem = draw_problem(3, 80, 0)
    scored = problem.test_rows[:50]
    path = LambdaPath.fit(problem.real, problem.synthetic, scored, Settings(models="kernel", loss=loss))
    for combine in ("select", "average", "aggregate"):
        expected = DensityRatio("kernel", loss, combine).fit(problem.real, problem.synthetic).ratio(scored)
        assert path.ratios(path.weights(combine=combine)) == pytest.approx(expected, rel=1e-4)


def test_the_printed_algorithm_finds_the_weights_under_sq(rng):
    scores = rng.uniform(-1, 1, (100_000, 2))
    labels = np.where(rng.uniform(-1, 1, len(scores)) < scores @ [0.7, 0.2], 1.0, -1.0)  # with that as their mean
    assert weights_as_printed(scores, labels, np.full(len(scores), 2.0)) == pytest.approx([0.7, 0.2], abs=0.02)


def test_the_printed_algorithm_fits_minus_one_under_kulsif():
    problem = draw_problem(3, 80, 0)
    path = LambdaPath.fit(problem.real, problem.synthetic, problem.synthetic, Settings(models="kernel", loss="kulsif"))
    assert path.ratios_as_printed() == pytest.approx(1 / 99)  # the lower clip


def test_draws_share_their_mixtures():
    first, second, other = (draw_problem(5, 4_000, *place).real for place in [(0, 0), (0, 1), (1, 0)])
    assert not np.isin(first, second).any()
    assert abs(first.mean(0) - second.mean(0)).max() < 0.08 < abs(first.mean(0) - other.mean(0)).max()


def test_intervals(rng):
    ours, theirs = rng.random((2, 8))
    interval, expected = mean_interval(ours - theirs), ttest_rel(ours, theirs).confidence_interval()
    assert [interval.value - interval.margin, interval.value + interval.margin] == pytest.approx(list(expected))
    assert f"{gain(0.9 * theirs, theirs):.1%}" == "10.0% [10.0%, 10.0%]"
    assert f"{mean_interval([-1]):.1f}" == "−1.0"


def test_the_full_preset_is_the_papers_grid():
    studies = [study for name, study in PRESETS["paper"].studies.items() if name != "uci-har"]
    assert len(METHODS) * sum(len(each.pairs) * each.seeds * (1 + len(each.multipliers)) for each in studies) == 9_174


TINY = "Preset({}, mixtures=2, draws=1, dimensions=3, rows=60, rate_rows=(30, 60), rate_draws=1)"


@pytest.mark.slow
def test_the_flow_computes_only_what_is_missing_and_the_command_fills_the_page(workspace):
    results, page = workspace.folder / "paper-results", workspace.folder / "page.md"
    results.mkdir()
    done = MixtureDraw("kernel", 3, 60, 0, 0)
    done.save(results)
    written = done.path(results).stat().st_mtime_ns
    parts = ["table1", "rate", "figure2", "printed"]  # the first two each need a flow
    page.write_text("".join(f"<!-- {part} -->\n<!-- /{part} -->\n" for part in parts))
    script = (
        "from benchmarks.paper.presets import *; from benchmarks.paper.__main__ import main; "
        f"PRESETS['small'] = {TINY}; main()"
    )
    command = workspace.run(
        "-Pc", script, *parts, "--page", page, program=sys.executable, env={"PYTHONPATH": str(ROOT)}
    )
    assert command.returncode == 0, command.stderr
    assert done.path(results).stat().st_mtime_ns == written
    assert len(list(results.glob("*.parquet"))) == 4
    assert "1 of 1 units done" in command.stderr
    states = workspace.query("select state_type from flow_run where parameters like ?", f"%{results}%")
    assert states == [("COMPLETED",)] * 2
    selected = done.load(results).query("loss == 'kulsif' and rule == 'select'")["error"].item()
    assert f"| 0 | {selected:.3f}" in page.read_text()
    assert sorted(path.name for path in page.with_suffix("").iterdir()) == ["figure2.png", "rate.png"]


@pytest.mark.parametrize(
    ("arguments", "message"), [(["table2"], "needs --domainnet"), (["table4", "--hhar", "absent"], "train_0.pt")]
)
def test_missing_data_is_named(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_images_end_to_end(tmp_path, rng, monkeypatch):
    """Five colours, dimmer in the target, through a backbone with random weights."""
    monkeypatch.setattr(images, "SIDE", 32)
    colours = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "white": (1, 1, 1), "black": (0, 0, 0)}
    for domain, brightness in [("real", 200), ("sketch", 170)]:
        for name, colour in (colours | {"rare": (1, 1, 0)}).items():
            (tmp_path / domain / name).mkdir(parents=True)
            for index in range(2 if name == "rare" else 12):
                picture = brightness * np.array(colour) + rng.integers(50, size=(20, 24, 3))
                Image.fromarray(picture.astype(np.uint8)).save(tmp_path / domain / name / f"{index}.png")
    torch.manual_seed(0)
    save_file(resnet.ResNet18().state_dict(), tmp_path / "resnet18.safetensors")
    scenario = runs.Scenario("images", tmp_path, "real", "sketch", 40, 0)
    for unit in units_of(scenario, [0.01]):
        unit.save(tmp_path)
    preset = Preset({"domainnet": Study("images", (("real", "sketch"),), 40, (0.01,), 1)})
    records = accuracies(Run(preset, tmp_path, tmp_path, {"domainnet": tmp_path}), "domainnet")
    assert scenario.domains()[0].train.shape == (42, 512)
    assert set(records["method"]) == set(METHODS)
    assert records[["own domain", *COLUMNS]].mean().min() > 0.7  # chance is 0.2


def test_the_published_weights_recognise_a_uniform():
    weights = try_to_load_from_cache(resnet.HUB_MODEL, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip("the ResNet-18 weights have not been downloaded")
    portrait = images.pixels(get_sample_data("grace_hopper.jpg", asfileobj=False))
    features = resnet.frozen_resnet(weights)(torch.asarray(portrait)[None])
    state = load_file(weights)
    assert 652 in (features @ state["fc.weight"].T + state["fc.bias"]).topk(5).indices  # ImageNet's military uniform


def write_subjects(folder, relabel=lambda labels: labels):
    rng = np.random.default_rng(0)
    folder.mkdir()
    for subject in "ab":
        labels = rng.integers(3, size=(2, 32))
        windows = rng.normal(labels[:, :, None, None] + (subject == "b"), size=(2, 32, 2, 8))
        labels = relabel(labels) if subject == "b" else labels
        arrays = {"X_train": windows[0], "y_train": labels[0], "X_test": windows[1], "y_test": labels[1]}
        np.savez(folder / f"subject_{subject}.npz", **arrays)
    return runs.Scenario("sensors", folder, "a", "b", 2, 0)


@pytest.mark.slow
def test_target_labels_reach_no_network_and_no_ratio(tmp_path):
    honest, wrong = write_subjects(tmp_path / "honest"), write_subjects(tmp_path / "wrong", lambda labels: labels + 5)
    for unit in units_of(honest, [1.0]):
        is_same = unit.compute().equals(replace(unit, scenario=wrong).compute())
        assert is_same != isinstance(unit, runs.Labels), unit


def test_adatime_files_read_like_the_arrays(tmp_path):
    expected = write_subjects(tmp_path / "arrays").domains()
    for subject in "ab":
        arrays = np.load(tmp_path / "arrays" / f"subject_{subject}.npz")
        for split in ("train", "test"):
            samples, labels = torch.asarray(arrays[f"X_{split}"]), torch.asarray(arrays[f"y_{split}"])
            torch.save({"samples": samples.mT, "labels": labels}, tmp_path / f"{split}_{subject}.pt")
    source, target = sensors.load_subjects(tmp_path, "a", "b")
    assert np.array_equal(target.test, expected[1].test)
    assert source.train.std((0, 2)) == pytest.approx([1, 1])
    assert target.train.mean() > 0.3  # on the source's scale, so the shift stays


def test_reviews_become_tf_idf(tmp_path):
    for name in ("a_train", "a_test", "b_train"):
        (tmp_path / f"{name}.svmlight").write_text("1 0:1 1:1\n-1 0:3\n")
    with pytest.raises(InputError, match="b_test"):
        text.load_reviews(tmp_path, "a", "b")
    (tmp_path / "b_test.svmlight").write_text("-1 2:1\n")
    source, target = text.load_reviews(tmp_path, "a", "b")
    weights = np.array([1, 1 + np.log(5 / 3), 0])
    assert source.train[0] == pytest.approx(weights / np.linalg.norm(weights))
    assert (source.train_labels.tolist(), target.test.tolist()) == ([1, 0], [[0, 0, 1]])
