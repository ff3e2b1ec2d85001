import os
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import fsspec
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import dre
from dre import simulate
from tests.helpers import BIN, Workspace, free_port, is_listening, wait_for

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def two_cores(monkeypatch):
    """On one core, stages and folds run one after another."""
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


@pytest.fixture(scope="session")
def real():
    return simulate.census(3_000, np.random.default_rng(1))


@pytest.fixture(scope="session")
def fresh():
    return simulate.census(3_000, np.random.default_rng(2))


@pytest.fixture(scope="session")
def flawed():
    return simulate.flawed_release(3_000, np.random.default_rng(3))


@pytest.fixture(scope="session")
def passing_report(real, fresh):
    return dre.evaluate(real, fresh)


@pytest.fixture(scope="session")
def failing_report(real, flawed, fresh):
    return dre.evaluate(real, flawed, holdout=fresh, by="sex", target="owns_home")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("DRE_PUBLIC_DATA", "absent"))
    if not folder.is_dir():
        pytest.skip("DRE_PUBLIC_DATA names no folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    """One database for the runs that start their own server, since building it is slow."""
    return tmp_path_factory.mktemp("prefect")


@pytest.fixture
def workspace(tmp_path, prefect_home):
    with Workspace(tmp_path, prefect_home) as space:
        yield space


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def s3_server():
    """An S3 server on loopback, for this process and those that it starts."""
    port = free_port()
    server = subprocess.Popen([BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        try:
            wait_for(lambda: is_listening(port))
            yield
        finally:
            server.kill()
            server.wait()


@pytest.fixture
def bucket(s3_server):
    name = uuid4().hex
    fsspec.filesystem("s3").mkdir(name)
    return f"s3://{name}/store"
