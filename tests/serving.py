"""A running `dre serve`, with a webhook receiver."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil

from tests.helpers import Workspace, free_port, wait_for


class Serving:
    def __init__(self, workspace, webhook, extra=""):
        self.space, self.port, self.pages_port, self.hooks = workspace, free_port(), free_port(), webhook.received
        self.inbox = workspace.folder / "inbox"
        workspace.table("real.csv", 0)
        (workspace.folder / "dre.toml").write_text(
            f"[server]\nport = {self.port}\nreports_port = {self.pages_port}\nsettle_seconds = 1\n"
            f'webhook = "http://127.0.0.1:{webhook.server_port}/"\n'
            f'[datasets."census.2025"]\nreal = "real.csv"\ninbox = "inbox"\n{extra}'
        )

    def start(self, env=None):
        self.process = self.space.start("serve", env=env)
        wait_for(lambda: "Watching" in self.process.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.log.read_text()
        self.password = (self.space.folder / ".dre/password").read_text().strip()
        self.auth = tuple(self.password.split(":"))

    def api(self, path, body=None):
        def answer():
            """On SQLite the server says 503 while another writer has the database, and clients try again."""
            reply = httpx.post(f"http://127.0.0.1:{self.port}/api{path}", json=body or {}, auth=self.auth, timeout=60)
            return reply.status_code != 503 and reply

        return wait_for(answer).raise_for_status().json()

    def runs(self, release):
        return [run for run in self.api("/flow_runs/filter") if run["name"] == f"census.2025/{release}"]

    def finished(self, release, count=1, seconds=120):
        def ended():
            found = [run for run in self.runs(release) if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED")]
            return len(found) >= count and sorted(found, key=lambda run: run["start_time"])

        return wait_for(ended, seconds)

    def flow_process(self):
        """The process of the flow run that is under way, if there is one."""
        children = psutil.Process(self.process.pid).children()
        commands = {child: child.as_dict(["cmdline"])["cmdline"] for child in children}  # None for a zombie
        return next((child for child, words in commands.items() if words and "deployments.server" not in words), None)

    def is_idle(self):
        busy = {
            "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},
            "expected_start_time": {"before_": datetime.now(UTC).isoformat()},
        }
        return not self.api("/flow_runs/filter", {"flow_runs": busy}) and not self.flow_process()

    def sweep(self):
        """Run the sweep now, and give how many releases it found due."""
        (deployment,) = self.api("/deployments/filter", {"flows": {"name": {"any_": ["dre-sweep"]}}})
        run = self.api(f"/deployments/{deployment['id']}/create_flow_run")
        only = {"logs": {"flow_run_id": {"any_": [run["id"]]}}}
        return int(
            wait_for(lambda: [log["message"] for log in self.api("/logs/filter", only) if "are due" in log["message"]])[
                0
            ].split()[0]
        )


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving_in(folder, extra=""):
    with HTTPServer(("127.0.0.1", 0), Receiver) as webhook, Workspace(folder, folder / "prefect") as workspace:
        webhook.received = []
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        try:
            yield Serving(workspace, webhook, extra)
        finally:
            webhook.shutdown()
