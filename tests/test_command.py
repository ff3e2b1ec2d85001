"""The commands that need no Prefect."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dre
from dre import simulate
from dre.config import load_config
from tests.helpers import BIN, results


def imported_by(workspace, *arguments):
    run = workspace.run("-X", "importtime", BIN / "dre", *arguments, program=sys.executable)
    assert run.returncode == 0
    return {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}


def test_help_imports_no_numerical_library(workspace):
    assert not imported_by(workspace, "--help") & {"numpy", "scipy", "pandas", "pyarrow", "sklearn", "lightgbm"}


def test_evaluate_imports_no_orchestrator(workspace):
    imported = imported_by(workspace, "evaluate", workspace.table("a.csv", 1), workspace.table("b.csv", 2))
    assert "numpy" in imported
    assert not imported & {"prefect", "distributed", "torch"}


def test_a_process_that_trains_nothing_imports_no_learner():
    code = "import sys, flows.evaluate, flows.inbox; print({'lightgbm', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_evaluate_prints_only_json_and_checks_the_verdict(workspace):
    real, release = workspace.table("a.csv", 1), workspace.table("b.csv", 2, make=simulate.flawed_release)
    (workspace.folder / "dre.toml").write_text("[settings]\nseed = 7\nfolds = 3\n")
    flags = [
        "--json",
        "--check",
        "--out",
        "out",
        "--weights-out",
        "w.csv",
        "--seed",
        "4",
        "--type",
        "age=categorical",
        "--no-nonnegative",
    ]
    run = workspace.run("evaluate", real, release, *flags)
    expected = dre.evaluate(real, release, seed=4, folds=3, types={"age": "categorical"}, nonnegative=False)
    assert run.returncode == 3
    assert json.loads(run.stdout) == json.loads((workspace.folder / "out/report.json").read_text())
    assert results(dre.Report.model_validate_json(run.stdout)) == results(expected)
    np.testing.assert_allclose(pd.read_csv(workspace.folder / "w.csv")["weight"], expected.weights, rtol=1e-6)


def test_the_rows_that_expose_someone_are_written_for_their_owner_alone(workspace):
    real, release = (pd.read_csv(workspace.table(name, seed)) for seed, name in enumerate(["a.csv", "b.csv"]))
    pd.concat([release[:560], real[:40]]).to_csv(workspace.folder / "b.csv", index=False)
    flags = "--exposed-out", "exposed.csv", "--key", "age", "--key", "sex", "--model", "tables"
    assert workspace.run("evaluate", "a.csv", "b.csv", *flags, "--require", "disclosure", "--check").returncode == 3
    listed = pd.read_csv(path := workspace.folder / "exposed.csv").query("reason == 'verbatim copy'")
    assert listed[["synthetic_row", "real_row"]].to_numpy().tolist() == [[560 + row, row] for row in range(40)]
    assert path.stat().st_mode & 0o777 == 0o600


def test_settings_with_keys_turn_into_a_dict_as_any_model_does():
    settings = dre.Settings(keys=["age"], seed=3)
    assert dict(settings) == settings.model_dump()
    assert settings.keys == ("age",)


def test_compare_ranks(workspace):
    real, bad = workspace.table("real.csv", 1), workspace.table("bad.csv", 2, make=simulate.flawed_release)
    lines = workspace.run("compare", real, bad, workspace.table("[red]good.csv", 3), "--out", "out").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["1", "[red]good"], ["2", "bad"]]
    assert any(line.startswith("bad: ") for line in lines)
    assert "[red]good" in (workspace.folder / "out/compare.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "a.csv", "missing.csv"], "does not exist"),
        (["run", "a.csv", "a.csv", "--loss", "hinge"], "loss"),
        (["run", "a.csv", "a.csv", "--dataset", "../up"], "--dataset"),
        (["run", "a.csv", "a.csv", "--store", "a.csv"], "store"),
        (["evaluate", "a.csv", "a.csv", "--out", "a.csv"], "folder"),
        (["history", "nothing"], "no report"),
        (["serve"], "dre init"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(workspace, arguments, cause):
    workspace.table("a.csv", 1)
    run = workspace.run(*arguments)
    assert run.returncode == 2
    assert cause in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr
    assert not (workspace.folder / "dre-store").exists()


def test_init_writes_a_valid_configuration_once(workspace):
    assert [workspace.run("init").returncode for _ in range(2)] == [0, 2]
    assert load_config(workspace.folder / "dre.toml").datasets["census"].schedule == "0 6 * * *"
