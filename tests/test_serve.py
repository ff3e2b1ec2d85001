"""`dre serve`, with a real Prefect server, its triggers and its UI."""

import os
import re
import stat
import time
from contextlib import suppress

import httpx
import psutil
import pytest

import dre
from dre import simulate
from tests.helpers import wait_for
from tests.serving import serving_in


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with serving_in(tmp_path_factory.mktemp("serve"), 'schedule = "0 6 29 2 *"') as running:
        running.space.table("inbox/early.csv", 1, make=simulate.flawed_release)
        (running.inbox / "README.md").write_text("Put each release here.")
        (damaged := running.space.folder / "dre-store/reports/other/old/v1").mkdir(parents=True)
        (damaged / "report.json").write_text('{"format_v')
        running.refusals = 2
        running.start()
        yield running
        running.space.stop(running.process)
        wait_for(lambda: not running.space.processes(), 10)
        assert "Traceback" not in running.process.log.read_text()


def test_a_file_that_came_while_it_was_stopped_is_evaluated_and_its_verdict_notified(serving):
    (run,) = serving.finished("early")
    assert (run["state_type"], run["state_name"]) == ("FAILED", "Rejected")
    hook = wait_for(lambda: [hook for hook in serving.hooks if hook["event"] == "dre.verdict.fail"])[0]
    assert hook["release"] == "early"
    assert "islands" in httpx.get(hook["link"], auth=serving.auth).text
    assert "The webhook did not take an alert (HTTP 503)" in serving.process.log.read_text()
    tasks = {"flow_runs": {"id": {"any_": [run["id"]]}}}
    wait_for(lambda: [task["state_name"] for task in serving.api("/task_runs/filter", tasks)] == ["Completed"] * 38, 20)


def test_a_new_file_is_evaluated_once_it_is_whole_and_only_on_loopback(serving):
    content, addresses = serving.space.table("whole.csv", 2).read_bytes(), set()
    with (serving.inbox / "slow copy.csv").open("wb", buffering=0) as file:
        file.write(content[: len(content) // 2])
        time.sleep(4)
        file.write(content[len(content) // 2 :])

    def published():
        for process in serving.space.processes():
            with suppress(psutil.Error):
                addresses.update(
                    end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end
                )
        return "census.2025/slow copy/v1" in serving.space.versions()

    wait_for(published)
    assert addresses == {"127.0.0.1"}
    assert [run["state_name"] for run in serving.finished("slow copy")] == ["Inconclusive"]
    assert (
        dre.Store(serving.space.folder / "dre-store").latest("census.2025", "slow copy").provenance.synthetic.rows
        == 600
    )


@pytest.mark.slow
def test_a_release_announced_three_times_has_one_version(serving):
    serving.finished("early")
    assert serving.space.run("notify", "census.2025", "inbox/early.csv").returncode == 0
    serving.start_run("dre-release", file=str(serving.inbox / "early.csv"))
    runs = serving.finished("early", 3)
    assert [run["state_name"] for run in runs] == ["Rejected", "Unchanged", "Unchanged"]
    assert {run["state_type"] for run in runs} == {"FAILED"}
    link = f"http://127.0.0.1:{serving.pages_port}/census.2025/early/v1/report.html"
    assert re.search(f"Verdict: fail.*{link}", runs[-1]["state"]["message"])
    assert link in str(serving.api("/artifacts/filter", {"flow_runs": {"id": {"any_": [runs[-1]["id"]]}}}))
    assert len([hook for hook in serving.hooks if "early" in hook["text"]]) == 1
    assert [version for version in serving.space.versions() if "early" in version] == ["census.2025/early/v1"]


@pytest.mark.slow
def test_bad_input_fails_once_and_is_not_tried_again(serving):
    serving.finished("early")
    (serving.inbox / "corrupt.csv.gz").write_bytes(b"not gzip")
    (run,) = serving.finished("corrupt")
    assert run["state_name"] == "Failed"
    assert "damaged" in run["state"]["message"]
    wait_for(lambda: serving.alerts("/corrupt"))
    serving.set_state(run, "SCHEDULED", "AwaitingRetry")
    retried = serving.ended(run)
    assert (retried["state_name"], retried["run_count"]) == ("Failed", 2)
    assert "damaged" in retried["state"]["message"]
    assert len(serving.runs("corrupt")) == 1  # The next test's sweep finds it not due.


def test_the_run_form_explains_each_field_and_notes_start_no_run(serving):
    for flow in ("dre-release", "dre-sweep"):
        fields = serving.deployment(flow)["parameter_openapi_schema"]["properties"]
        assert all(field["description"] for field in fields.values())
    serving.finished("early")
    assert not serving.runs("README")


@pytest.mark.slow
def test_a_killed_run_ends_crashed_and_the_sweep_completes_it(serving):
    serving.finished("early")
    wait_for(serving.is_idle)  # the sweep at start-up would announce the file a second time
    serving.space.table("inbox/killed.csv", 3)
    (run,) = wait_for(lambda: serving.runs("killed"))
    wait_for(lambda: len(serving.api("/task_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})) > 3)
    serving.flow_process().kill()
    assert serving.finished("killed")[0]["state_name"] == "Crashed"
    assert "did not finish" in wait_for(lambda: serving.alerts("/killed"))[0]
    assert serving.sweep() == 1
    assert serving.finished("killed", 2)[1]["state_type"] == "COMPLETED"
    assert not serving.api("/task_runs/filter", {"task_runs": {"state": {"type": {"any_": ["RUNNING"]}}}})


def test_everything_is_behind_the_password_and_private_cannot_be_fetched(serving):
    serving.finished("early")
    pages = f"http://127.0.0.1:{serving.pages_port}"
    assert httpx.post(f"http://127.0.0.1:{serving.port}/api/flow_runs/filter").status_code == 401
    assert httpx.get(pages).status_code == httpx.get(pages, auth=("dre", "wrong")).status_code == 401
    assert re.search("early v1.*old v1.*DAMAGED", httpx.get(pages, auth=serving.auth).text, re.DOTALL)
    assert not [path for path in serving.space.prefect_home.glob("prefect.db*") if b"hushXq7" in path.read_bytes()]
    for path in ("private/.secret", "%2e%2e/private/.secret", "..%2fprivate/census.2025/early/v1/rows.parquet"):
        assert httpx.get(f"{pages}/{path}", auth=serving.auth).status_code == 404
    assert stat.S_IMODE((serving.space.folder / ".dre/password").stat().st_mode) == 0o600


def test_a_run_can_be_followed_from_the_ui_to_its_report(serving, browser):
    run = serving.finished("early")[0]
    page = serving.signed_in(browser)
    page.goto(f"http://127.0.0.1:{serving.port}/runs/flow-run/{run['id']}?tab=Artifacts")
    page.get_by_text("Rejected").first.wait_for()
    if folder := os.environ.get("DRE_SCREENSHOTS"):
        page.wait_for_timeout(3_000)
        page.screenshot(path=f"{folder}/run.png", full_page=True)
    page.get_by_text("verdict-census-2025").first.click()
    page.goto(page.get_by_role("link", name="Open the report").first.get_attribute("href"))
    assert page.locator(".headline .badge").inner_text() == "FAIL"
    page.context.close()
