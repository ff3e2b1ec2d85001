"""What an operator does to a running service, and what goes wrong around it. Minutes each: `make test-slow`."""

import json
import shutil
import sys
import time

import pytest

from dre import simulate
from tests.helpers import ROOT, start_scheduler, start_worker, wait_for
from tests.serving import serving_in

pytestmark = pytest.mark.slow

LONG_RUN_ROWS = 200_000  # A small run could end before the test has stopped it.


def running(serving, release):
    """The release's run, once it has tasks on its cluster."""
    (run,) = wait_for(lambda: [run for run in serving.runs(release) if run["state_type"] == "RUNNING"])
    wait_for(lambda: len(serving.api("/task_runs/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})) > 3)
    return run


def settle(serving):
    """Wait for the sweep at start-up and for all that it starts."""
    wait_for(serving.is_idle)
    time.sleep(3)
    wait_for(serving.is_idle)


def test_a_fault_that_passes_refuses_nothing(tmp_path):
    with serving_in(tmp_path) as serving:
        serving.start()
        settle(serving)
        real, away = tmp_path / "real.csv", tmp_path / "away.csv"
        real.rename(away)
        serving.space.table("inbox/release.csv", 1)
        assert "real.csv) does not exist" in serving.finished("release")[0]["state"]["message"]
        assert "real.csv) does not exist" in serving.ended(serving.start_run("dre-sweep"))["state"]["message"]
        real.write_bytes(away.read_bytes()[:5_003])
        assert (
            "The real table" in serving.ended(serving.start_run("dre-release", file="release.csv"))["state"]["message"]
        )
        away.replace(real)
        (retry,) = [run for run in serving.runs("release") if run["state_name"] == "AwaitingRetry"]

        whole = serving.config.read_text()
        serving.config.write_text(f'{whole}\n[settings]\ndevice = "cuda"')
        for _ in range(2):
            count = len(serving.finished("release"))
            assert serving.sweep() == 1
            assert "no GPU worker" in serving.finished("release", count + 1)[-1]["state"]["message"]
        serving.config.write_text(whole)
        serving.api(f"/flow_runs/{retry['id']}/set_state", {"state": {"type": "SCHEDULED"}, "force": True})
        assert serving.ended(retry)["state_name"] == "Inconclusive"

        serving.inbox.rename(tmp_path / "unmounted")
        failed = serving.ended(serving.start_run("dre-sweep"))
        assert (failed["state_name"], "inbox" in failed["state"]["message"]) == ("Failed", True)
        assert serving.process.poll() is None


def test_what_an_operator_stopped_stays_stopped(tmp_path):
    with serving_in(tmp_path, 'schedule = "0 6 29 2 *"') as serving:
        whole = serving.config.read_text()
        serving.config.write_text(
            f'{whole}\n[datasets."R&D.py"]\nreal = "real.csv"\ninbox = "b"\nschedule = "0 7 * * *"'
        )
        serving.start()
        settle(serving)
        assert len(serving.api("/deployments/filter")) == 4
        assert {run["name"] for run in serving.api("/flow_runs/filter")} == {"census.2025 sweep", "R&D.py sweep"}

        serving.space.table("inbox/first.csv", 1, LONG_RUN_ROWS)
        first = running(serving, "first")
        serving.space.table("inbox/queued.csv", 2)
        (queued,) = wait_for(lambda: serving.runs("queued"))
        assert queued["state_type"] == "SCHEDULED"
        for run in (queued, first):
            serving.set_state(run, "CANCELLING", "Cancelling")
        assert [serving.ended(run)["state_name"] for run in (queued, first)] == ["Cancelled"] * 2

        sweep = serving.deployment("dre-sweep")
        edited = {"active": False, "schedule": {"cron": "0 9 29 2 *"}}
        serving.api(f"/deployments/{sweep['id']}/schedules/{sweep['schedules'][0]['id']}", edited, "PATCH")
        for automation in serving.api("/automations/filter"):
            serving.api(f"/automations/{automation['id']}", {"enabled": False}, "PATCH")
        serving.space.stop(serving.process)

        serving.config.write_text(whole)
        serving.start()
        assert serving.process.log.read_text().count("An operator stopped") == 3
        (schedule,) = serving.deployment("dre-sweep")["schedules"]
        assert (schedule["active"], schedule["schedule"]["cron"]) == (False, "0 9 29 2 *")
        automations = serving.api("/automations/filter")
        assert [automation["enabled"] for automation in automations] == [False, False]
        assert {deployment["name"] for deployment in serving.api("/deployments/filter")} == {"census.2025"}
        assert [run["state_type"] for run in serving.api("/flow_runs/filter") if "R&D" in run["name"]] == ["COMPLETED"]
        assert serving.sweep() == 0
        for automation in automations:
            serving.api(f"/automations/{automation['id']}", {"enabled": True}, "PATCH")
        serving.space.stop(serving.process)

        serving.space.table("inbox/queued.csv", 3)
        serving.config.write_text(whole.replace("0 6 29", "0 8 29"))
        serving.start()
        (schedule,) = serving.deployment("dre-sweep")["schedules"]
        assert (schedule["active"], schedule["schedule"]["cron"]) == (True, "0 8 29 2 *")
        serving.finished("queued")
        settle(serving)
        assert serving.space.versions() == ["census.2025/queued/v1"]
        assert serving.space.run("notify", "census.2025", "first.csv").returncode == 0
        assert serving.finished("first")[0]["state_type"] == "COMPLETED"
        assert not serving.api("/task_runs/filter", {"task_runs": {"state": {"type": {"any_": ["RUNNING"]}}}})


def test_however_the_service_is_stopped_its_run_says_so_and_is_completed_later(tmp_path):
    with serving_in(tmp_path) as serving:
        serving.space.table("inbox/release.csv", 1, LONG_RUN_ROWS)
        serving.start()
        for count, (how, word) in enumerate([("interrupt", "stopped"), ("stop", "stopped"), ("kill", "killed")], 1):
            run = running(serving, "release")
            if how == "kill":
                serving.flow_process().kill()
                serving.process.kill()
            else:
                getattr(serving.space, how)(serving.process)
                assert (serving.process.returncode, len(serving.alerts("/release"))) == (0, count)
            assert "Traceback" not in serving.process.log.read_text()
            wait_for(lambda: not serving.space.processes(), 30)
            serving.start()
            state = serving.ended(run)["state"]
            assert (state["name"], f"dre serve was {word}" in state["message"]) == ("Crashed", True)
            wait_for(lambda count=count: len(serving.alerts("/release")) == count)
        wait_for(serving.space.versions)
        assert len(serving.alerts("/release")) == 3


def test_two_services_on_one_server_keep_to_their_own(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    with serving_in(tmp_path / "one") as one, serving_in(tmp_path / "two") as two:
        one.start()
        shared = json.loads((tmp_path / "one/.dre/serving.json").read_text())
        shutil.copytree(tmp_path / "one/.dre", tmp_path / "two/.dre")  # as when a project's folder is copied
        server = {name: value for name, value in shared.items() if name.startswith("PREFECT")}
        two.start(server)
        two.space.stop(two.process)
        two.start(server)
        assert len(one.api("/deployments/filter")) == len(one.api("/automations/filter")) == 4
        settle(one)
        for serving, name in ((one, "a"), (two, "b")):
            (serving.inbox / f"{name}.parquet").write_bytes(b"PAR1")
        wait_for(lambda: one.hooks and two.hooks)
        settle(one)
        assert [[hook["run"] for hook in each.hooks] for each in (one, two)] == [["census.2025/a"], ["census.2025/b"]]


def test_the_service_fails_when_its_runner_dies(tmp_path):
    code = (
        "from deployments import cli, environment; environment.set_safe_defaults()\n"
        "from deployments import serve\n"
        "run = serve._run\n"
        "async def with_a_broken_runner(*arguments):\n"
        "    from prefect.client.orchestration import PrefectClient\n"
        "    PrefectClient.get_scheduled_flow_runs_for_deployments = lambda *_, **__: 1 / 0\n"
        "    await run(*arguments)\n"
        "serve._run = with_a_broken_runner\n"
        "cli.main()"
    )
    with serving_in(tmp_path) as serving:
        run = serving.space.run("-Pc", code, "serve", program=sys.executable)
        assert run.returncode == 1
        assert "The runner of `dre serve` stopped (ZeroDivisionError)" in run.stderr.splitlines()[-1]
        assert "Traceback" not in run.stderr


def test_another_build_is_refused_before_training_and_an_upgrade_publishes_nothing(workspace):
    shutil.copytree(ROOT / "dre", copy := workspace.folder / "site/dre")
    on_the_copy, real = {"PYTHONPATH": str(copy.parent)}, workspace.table("real.csv", 1)
    command = workspace.start("run", real, real, env=on_the_copy)
    wait_for(lambda: "tasks done" in command.log.read_text())
    with (copy / "errors.py").open("a") as file:
        file.write("\n")
    assert command.wait(120) == 1
    assert "upgraded or changed during this run" in command.log.read_text()

    address = start_scheduler(workspace)
    start_worker(workspace, address, env=on_the_copy)
    run = workspace.run("run", real, real, "--cluster", address.replace("127.0.0.1", "0.0.0.0"), "--trusted-network")
    assert (run.returncode, "another build" in run.stderr, "tasks done" in run.stderr) == (1, True, False), run.stderr
    assert not workspace.versions()


def test_a_worker_that_is_slow_to_start_joins_or_stops_quietly(workspace):
    address, slow = start_scheduler(workspace), workspace.at_worker_start("import time; time.sleep(35)")
    real = workspace.table("real.csv", 1)
    patient, *impatient = (
        workspace.start(*command, env=slow)
        for command in (["worker", address, "--processes", "1"], ["worker", address], ["run", real, real])
    )
    wait_for(lambda: "reading the tables" in impatient[1].log.read_text())
    for command in impatient:
        assert "Traceback" not in workspace.interrupt(command)
    wait_for(lambda: patient.log.read_text())
    assert workspace.interrupt(patient).strip() == f"Joined {address} with 1 CPU and 0 GPU workers."


def test_a_folder_of_linked_tables_waits_until_it_is_whole(tmp_path, rng):
    def write(folder, tables, *names):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            tables[name].to_csv(folder / f"{name}.csv", index=False)

    with serving_in(tmp_path, f'settings = {{ links = "{simulate.CLINIC_LINKS[1]}", models = "tables" }}') as serving:
        serving.config.write_text(serving.config.read_text().replace("real.csv", "real"))
        write(tmp_path / "real", simulate.clinic(300, rng), "patients", "visits")
        serving.start()
        settle(serving)
        release = simulate.flawed_clinic(300, rng)
        write(serving.inbox / "march", release, "patients")
        (waiting,) = serving.finished("march")
        assert (waiting["state_name"], "lacks visits" in waiting["state"]["message"]) == ("Skipped", True)
        assert serving.sweep() == 0
        write(serving.inbox / "march", release, "visits")
        assert serving.finished("march", 2, 240)[-1]["state_name"] == "Rejected"
        assert serving.space.versions() == ["census.2025/march/v1"]
