"""`dre worker`: join a cluster with workers for this machine's cores and GPUs."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

from deployments import environment, terminal
from dre.errors import ServiceError
from dre.models.threads import core_share

JOIN_SECONDS = 30


def join_cluster(address: str, processes: int | None) -> None:
    environment.set_safe_defaults()
    with tempfile.TemporaryDirectory(prefix="dre-") as scratch:
        asyncio.run(_work(address, processes, scratch))


async def _work(address: str, processes: int | None, scratch: str) -> None:
    import dask
    from distributed import Nanny

    from flows.cluster import MAX_LOCAL_WORKERS, WORKER_OPTIONS, dask_config, worker_kinds

    count = min(core_share(), MAX_LOCAL_WORKERS) if processes is None else processes
    kinds = worker_kinds(count)
    if not kinds:
        raise ServiceError("This machine has no GPU, so --processes 0 leaves no worker to start.")
    is_local = urlsplit(address if "://" in address else f"//{address}").hostname in (
        "127.0.0.1",
        "localhost",
    )
    options = WORKER_OPTIONS | {"host": "127.0.0.1" if is_local else None, "death_timeout": JOIN_SECONDS}
    async with AsyncExitStack() as stack:
        stack.enter_context(dask.config.set(dask_config(scratch, core_share() // len(kinds))))
        try:
            nannies = [Nanny(address, nthreads=1, **options, **kind) for kind in kinds]
            for nanny in nannies:
                stack.push_async_callback(nanny.close)
            await asyncio.gather(*nannies)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise ServiceError(
                f"The Dask scheduler at {address} cannot be reached ({type(error).__name__}). "
                "Check the address, and Dask's TLS settings if it uses them."
            ) from None
        terminal.say(f"Joined {address} with {count} CPU and {len(kinds) - count} GPU workers.")
        await asyncio.gather(*(nanny.finished() for nanny in nannies))
