"""The verdict as named checks, and what it takes to add a check."""

import json
import re
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dre
from dre.checks.check import Judgement
from dre.checks.verdict import verdict
from dre.columns import reading
from tests.helpers import ROOT, quick_report, results

NAMES = ["fidelity", "rules", "structure", "purposes", "disclosure"]


def statuses(report):
    return {check.name: check.status for check in report.verdict.checks if check.status != "not run"}


def test_each_check_has_its_own_status_and_reasons(passing_report, failing_report):
    assert [check.name for check in passing_report.verdict.checks] == NAMES
    assert statuses(passing_report) == {"fidelity": "pass", "rules": "pass", "disclosure": "pass"}
    assert statuses(failing_report) == {"fidelity": "fail", "rules": "fail", "purposes": "fail", "disclosure": "pass"}
    assert failing_report.verdict.reasons == [
        reason for check in failing_report.verdict.checks if check.status == "fail" for reason in check.reasons
    ]
    assert all(check.reasons and check.required for check in failing_report.verdict.checks)
    assert (passing_report.to_dict()["schema_version"], passing_report.to_dict()["units"]) == (2, None)


def test_a_check_that_is_not_required_is_still_reported(real):
    copy = real[:1_000]
    assert quick_report(copy, copy).verdict.status == "fail"
    report = quick_report(copy, copy, require="fidelity")
    assert (report.verdict.status, statuses(report)) == (
        "pass",
        {"fidelity": "pass", "rules": "pass", "disclosure": "fail"},
    )
    assert report.verdict.reasons[-1] == "The disclosure check fails, but is not required."
    assert report.provenance.synthetic.sha256 is None
    assert "not required" in report.to_html()


@given(
    found=st.lists(st.sampled_from(["pass", "fail", "inconclusive", "not run"]), min_size=5, max_size=5),
    require=st.lists(st.sampled_from(NAMES)),
)
def test_the_verdict_passes_only_if_all_that_was_required_did(found, require):
    by_name = dict(zip(NAMES, found, strict=True))
    result = verdict({name: Judgement(status, [name]) for name, status in by_name.items()}, require, [])
    counted = [by_name[name] for name in require] or [status for status in found if status != "not run"]
    assert (result.status == "fail") == ("fail" in counted)
    assert (result.status == "pass") == (set(counted) == {"pass"})
    assert [check.status for check in result.checks] == found


def test_the_flag_sets_the_exit_status(workspace):
    real = workspace.table("real.csv", 1)
    command = "evaluate", real, real, "--check", "--models", "trees", "--min-rows", "100", "--min-score", "0.9"
    run = workspace.run(*command, "--require", "fidelity")
    assert run.returncode == 0, run.stderr
    assert re.search(r"disclosure +fail +not required", run.stdout)
    assert dre.Settings(require=["rules,fidelity", "rules"]).require == ("fidelity", "rules")


def test_the_check_in_the_guide_takes_one_file_its_template_and_one_line(workspace):
    guide = (ROOT / "docs/code.md").read_text()
    shutil.copytree(ROOT / "dre", (site := workspace.folder / "site") / "dre")
    for path, content in re.findall(r"`(dre/\S+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL):
        (site / path).parent.mkdir(exist_ok=True)
        (site / path).write_text(content)
    settings = site / "dre/settings.py"
    settings.write_text(settings.read_text().replace('CheckName = Literal["', 'CheckName = Literal["size", "'))
    real, release = workspace.table("real.csv", 1, 600), workspace.table("release.csv", 2, 250)
    options = "--require", "size", "--training-rows", "100", "--models", "trees", "--out", "out"
    main = "-Pc", "from deployments.cli import main; main()"
    run = workspace.run(
        *main, "evaluate", real, release, *options, program=sys.executable, env={"PYTHONPATH": str(site)}
    )
    assert run.returncode == 0, run.stderr
    report = json.loads((workspace.folder / "out/report.json").read_text())
    assert (report["verdict"]["status"], report["size_ratio"]) == ("fail", pytest.approx(250 / 600))
    assert "0.42 times as many rows" in (workspace.folder / "out/report.html").read_text()


def test_the_real_table_is_read_once_for_every_release_and_changes_no_result(real, fresh, flawed, monkeypatch):
    real, releases = real[:400].astype(str), {"fresh": fresh[:400], "flawed": flawed[:400]}
    options = {"models": "trees", "permutations": 19, "folds": 2}
    alone = {name: dre.evaluate(real, release, **options) for name, release in releases.items()}
    read, labels = reading.TableReader.read, []
    monkeypatch.setattr(
        reading.TableReader, "read", lambda self, *rest: labels.append(self.table.label) or read(self, *rest)
    )
    for standing in dre.compare(real, releases, **options).itertuples():
        assert standing.score == alone[standing.name].utility.score
    assert labels.count("The real table") == real.shape[1]
    both = dre.evaluate(real, releases["flawed"], holdout=releases["fresh"], **options)
    assert labels.count("The real table") == 2 * real.shape[1]
    by_the_holdout = dict.fromkeys(["holdout", "disclosure", "verdict"])
    assert results(both) | by_the_holdout == results(alone["flawed"]) | by_the_holdout
    assert both.verdict.checks[:-1] == alone["flawed"].verdict.checks[:-1]
    assert both.holdout.utility == alone["fresh"].utility
