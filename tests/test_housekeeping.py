"""Closing tasks and quieting Dask's log, without a server or a cluster."""

import logging
import os
from types import SimpleNamespace
from unittest import mock
from uuid import uuid4

from distributed.comm import CommClosedError
from tornado.iostream import StreamClosedError

from deployments import environment
from flows import failures
from flows.runs import PAGE


def test_open_tasks_are_closed_past_the_first_page():
    still_open = {uuid4() for _ in range(2 * PAGE + 1)}

    def read_task_runs(offset=0, limit=PAGE, **filters):
        return [SimpleNamespace(id=each) for each in sorted(still_open)[offset : offset + limit]]

    with mock.patch.object(failures, "get_client") as get_client:
        client = get_client.return_value.__enter__.return_value
        client.read_task_runs = read_task_runs
        client.set_task_run_state = lambda task_id, state, force: still_open.remove(task_id)
        failures.close_open_tasks(None, SimpleNamespace(id=uuid4()), None)
    assert not still_open


def test_the_event_loop_logs_everything_but_cut_connections(monkeypatch, caplog):
    logger = logging.getLogger("tornado.application")
    monkeypatch.setattr(logger, "filters", [])
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    with mock.patch.dict(os.environ):
        environment.set_safe_defaults()
    for error in CommClosedError(), StreamClosedError(), ConnectionResetError(), OSError(), KeyError(), None:
        logger.error(type(error).__name__, exc_info=error)
    assert caplog.messages == ["OSError", "KeyError", "NoneType"]
