"""The server of the report pages, without the rest of `dre serve`."""

import logging
import socket
import threading

import httpx
import psutil
import pytest

from deployments.pages import serve_pages
from dre.errors import ServiceError, StoreError
from dre.store.versions import Store
from tests.helpers import free_port, is_listening

PASSWORD = "dre:sésame"
FILES = {
    "reports/index.html": "the index",
    "reports/census/año 1/v1/report.json": "{}",
    "private/.secret": "hidden",
}


@pytest.fixture
def store(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return Store(tmp_path)


def client_for(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", auth=tuple(PASSWORD.split(":")), trust_env=False)


@pytest.fixture
def client(store):
    with serve_pages(store, port := free_port(), PASSWORD), client_for(port) as client:
        yield client


def summary(reply):
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    return reply.status_code, reply.text


def test_public_pages_are_served_with_their_type_and_no_request_is_logged(client, caplog, capfd):
    caplog.set_level(logging.INFO)
    index, report = client.get("/?sort=name"), client.get("/census/año 1/v1/report.json")
    assert (summary(index), index.headers["Content-Type"]) == ((200, "the index"), "text/html; charset=utf-8")
    assert (summary(report), report.headers["Content-Type"]) == ((200, "{}"), "application/json")
    assert {record.name for record in caplog.records} == {"httpx"}
    assert capfd.readouterr() == ("", "")


def test_nothing_is_answered_without_the_password(client):
    for reply in (
        client.get("/", auth=None),
        client.get("/absent", auth=("dre", "wrong")),
        client.get("/", auth=None, headers={"Authorization": b"Basic \xff"}),
        client.post("/", auth=None),
    ):
        assert summary(reply) == (401, "Unauthorized")
        assert reply.headers["WWW-Authenticate"] == 'Basic realm="dre"'


def test_other_paths_and_methods_are_refused(client):
    for path in ("census/absent/v1/report.html", "private/.secret", "%2e%2e/private/.secret", "a%0ab", "a%00b"):
        assert summary(client.get(f"/{path}")) == (404, "Not Found")
    assert summary(client.put("/index.html")) == (405, "Method Not Allowed")


def test_a_store_that_cannot_be_read_is_unavailable(client, monkeypatch):
    def fail(store, path):
        raise StoreError("The disk is gone.")

    monkeypatch.setattr(Store, "page", fail)
    assert summary(client.get("/")) == (503, "Service Unavailable")


def test_it_listens_on_loopback_and_stops_although_a_browser_stays_connected(store):
    port, before = free_port(), set(threading.enumerate())
    with client_for(port) as client:
        with serve_pages(store, port, PASSWORD):
            (thread,) = set(threading.enumerate()) - before
            assert client.get("/").status_code == 200
            sockets = [each for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN]
            assert [each.laddr.ip for each in sockets if each.laddr.port == port] == ["127.0.0.1"]
        assert not thread.is_alive()
        assert not is_listening(port)


def test_a_busy_port_is_explained(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ServiceError, match=f"Port {port} cannot be used"), serve_pages(store, port, PASSWORD):
            pass
