"""Imported by each worker as it starts, so that the slow imports overlap with the server's start."""

import lightgbm  # noqa: F401
import prefect.task_engine  # noqa: F401

import flows.builds  # noqa: F401
import tasks.stages  # noqa: F401
