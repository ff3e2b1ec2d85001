"""What a run demands of a cluster: one build, an encrypted or trusted network, and GPUs that work."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from distributed import Client

import dre
from dre.errors import ServiceError
from dre.models import devices
from dre.models.kernel import Kernels
from dre.version import source_version
from flows import cluster
from flows.members import Members
from flows.network import check_address
from tasks.devices import OnDevice
from tests.helpers import ROOT, encode, free_port, start_scheduler, start_worker, wait_for


@pytest.mark.parametrize("address", ["tcp://a.test:1", "a.test:1", "ws://a.test:1", "tcp://127.0.0.1.test:1", "[::]:1"])
def test_a_plain_address_of_another_host_needs_trust(address):
    with pytest.raises(dre.InputError, match="--trusted-network"):
        check_address(address, False)
    check_address(address, True)


def test_loopback_and_encrypted_addresses_need_none():
    refused = []
    for address in ("tcp://127.0.0.1:1", "localhost:1", "tcp://[::1]:1", "tls://a.test:1", "tcp://0.0.0.0:1"):
        try:
            check_address(address, False)
        except dre.InputError:
            refused.append(address)
    assert refused == ["tcp://0.0.0.0:1"]


def test_a_flow_refuses_a_plain_cluster_before_it_connects(monkeypatch):
    monkeypatch.setattr(cluster.flow_run, "get_parameters", lambda: {"cluster": f"tcp://0.0.0.0:{free_port()}"})
    with pytest.raises(dre.InputError, match="unencrypted"), cluster.open_cluster():
        pass


def test_the_commands_refuse_a_plain_cluster_before_they_start_anything(workspace):
    real, address = workspace.table("real.csv", 1), f"tcp://0.0.0.0:{free_port()}"
    run = workspace.run("run", real, real, "--cluster", address)
    (workspace.folder / "dre.toml").write_text(f'cluster = "{address}"\n[datasets.d]\nreal = "real.csv"\ninbox = "in"')
    for refusal in (run, workspace.run("serve")):
        assert refusal.returncode == 2
        assert refusal.stderr.startswith("Error: The Dask cluster")
        assert "unencrypted" in refusal.stderr


def test_each_member_of_a_real_cluster_is_checked(workspace):
    shutil.copytree(ROOT / "dre", copy := workspace.folder / "site/dre")
    on_the_copy = {"PYTHONPATH": str(copy.parent)}
    address = start_scheduler(workspace)
    with Client(address, set_as_default=False) as client:

        def joined(*options, env=None):
            worker = start_worker(workspace, address, *options, env=env)
            wait_for(client.nthreads, 40)
            return worker

        def leave(worker):
            worker.kill()
            wait_for(lambda: not client.nthreads())

        members = Members(client, trusted_network=False)
        worker = joined(env=on_the_copy)
        members.check_all()
        with (copy / "errors.py").open("a") as file:
            file.write("\n")
        with pytest.raises(ServiceError, match=r"worker .* upgraded or changed since it started"):
            members.check_all()
        leave(worker)

        port = free_port()
        joined(
            "--listen-address", f"tcp://127.0.0.1:{port}", "--contact-address", f"tcp://0.0.0.0:{port}", env=on_the_copy
        )
        with pytest.raises(dre.InputError, match=r"worker .* unencrypted"):
            members.resources()
        with pytest.raises(ServiceError, match=r"worker .* another build"):
            Members(client, trusted_network=True).resources()


def test_a_scheduler_without_dre_is_named(workspace):
    (workspace.folder / "site").mkdir()
    (workspace.folder / "site/flows.py").write_text("")
    address = start_scheduler(workspace, {"PYTHONPATH": str(workspace.folder / "site")})
    with Client(address, set_as_default=False) as client, pytest.raises(ServiceError, match="scheduler could not name"):
        Members(client, trusted_network=False).check_all()


@pytest.fixture
def stand_in(monkeypatch):
    def use(device):
        monkeypatch.setenv(devices.STAND_IN_VARIABLE, device)
        devices.own_gpu.cache_clear()

    yield use
    devices.own_gpu.cache_clear()


@pytest.mark.parametrize("loss", ["sq", "lr"])
def test_a_gpu_result_travels_without_tensors_and_trains_alike(stand_in, real, fresh, loss):
    stand_in("cpu")
    family = Kernels("kernels", dre.Settings(device="cuda", loss=loss, centres=20))
    shared = family.prepare(encode(real[:200], fresh[:200]).sample)
    assert b"torch._utils" in pickle.dumps(shared)
    passed_on = pickle.dumps(pickle.loads(pickle.dumps(OnDevice(shared))))
    assert b"torch" not in passed_on
    here, there = (family.train(each, 0.1).solutions[0][1] for each in (shared, pickle.loads(passed_on).open()))
    assert isinstance(there.coefficients, torch.Tensor)
    np.testing.assert_allclose(there.coefficients, here.coefficients, atol=1e-9)


def test_a_gpu_that_is_listed_but_cannot_compute_is_passed_over(stand_in, real, fresh):
    stand_in("cuda:99")
    with pytest.warns(UserWarning, match="cuda:99 is listed but cannot be used"):
        report = dre.evaluate(real[:200], fresh[:200], models="kernel", permutations=19)
    assert {model.device for model in report.models} == {"cpu"}
    with pytest.raises(dre.InputError, match="can use no GPU"):
        dre.evaluate(real[:200], fresh[:200], models="kernel", device="cuda")
    with pytest.warns(UserWarning, match="cannot be used"):
        assert devices.usable_gpus() == []


def test_a_build_is_the_same_wherever_its_packages_are_installed(tmp_path):
    def build(*places):
        for place, code in zip(places, ("first", "second"), strict=True):
            (tmp_path / place).mkdir()
            (tmp_path / place / "module.py").write_text(code)
        return source_version(*(tmp_path / place for place in places))

    assert build("a", "b") == build("d", "c")
