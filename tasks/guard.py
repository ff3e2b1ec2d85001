"""Prefect logs and pickles the exception that ends a task or flow, so none may carry a cell."""

import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import pyarrow as pa
from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from dre.errors import DreError, ServiceError


def guarded[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Our own errors keep their message; any other gives only its type and place."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except DreError as error:
            clean = type(error)(str(error))
        except MemoryError:
            clean = ServiceError(f"{function.__name__} ran out of memory. Free some, or lower --training-rows.")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            clean = ServiceError(
                f"{function.__name__} stopped with {type(error).__name__} at {Path(place.filename).name} line "
                f"{place.lineno}. Its text is withheld, since it may quote a cell: `dre evaluate` shows it."
            )
        finally:
            pa.default_memory_pool().release_unused()  # With the system's pool, this returns all that was freed.
        raise clean  # Raised outside the handler, it does not carry the original.

    return call


def as_task[**Arguments, Result](function: Callable[Arguments, Result], run_name: str) -> Task[Arguments, Result]:
    """A task whose inputs are never hashed and whose result never reaches a disk."""
    return task(task_run_name=run_name, cache_policy=NO_CACHE, persist_result=False)(guarded(function))
