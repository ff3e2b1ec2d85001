"""How `dre run` gives its release to the flow that it starts.

Prefect stores a flow's parameters and sends them to every worker. So the command passes its URLs without their
credentials, and hands the whole release over here, with the tables that it has already hashed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dre.store.releases import Release

# A flow is pickled with every global that it names, so flows reach this only through the functions below.
_release: ContextVar[Release | None] = ContextVar("release", default=None)


@contextmanager
def handing_over(release: Release) -> Iterator[None]:
    token = _release.set(release)
    try:
        yield
    finally:
        _release.reset(token)


def handed_over() -> Release | None:
    return _release.get()
