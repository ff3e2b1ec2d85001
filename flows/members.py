"""Checking a cluster's scheduler and workers before they get a table, and before their work is published."""

from distributed import Client

from dre.errors import ServiceError
from flows.builds import BUILD, running_build
from flows.network import check_address

_REMEDY = "Install the same build of dre everywhere, restart the cluster and run again."


class Members:
    def __init__(self, client: Client, trusted_network: bool) -> None:
        self.client, self.trusted_network = client, trusted_network
        self.checked: set[str] = set()

    def check_all(self) -> set[str] | None:
        """Check this process, the scheduler and every worker, and give what the workers offer."""
        if running_build() is None:
            raise ServiceError("dre was upgraded or changed during this run. Nothing was published: run it again.")
        try:
            answer = self.client.run_on_scheduler(running_build)
        except Exception as error:
            answer = error
        _check_build("The Dask scheduler", answer)
        self.checked.clear()
        return self.resources()

    def resources(self) -> set[str] | None:
        """What the workers offer, or None without any worker. Workers that have joined meanwhile are checked."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"] if self.client.status == "running" else {}
        if joined := [address for address in workers if address not in self.checked]:
            for address in joined:
                check_address(address, self.trusted_network, "worker")
            for address, answer in self.client.run(running_build, workers=joined, on_error="return").items():
                _check_build(f"The Dask worker at {address}", answer)
            self.checked.update(joined)
        return {name for worker in workers.values() for name in worker["resources"]} if workers else None


def _check_build(member: str, answer: object) -> None:
    """A member that has just gone away answers with an OSError, and is no fault here."""
    if answer is None:
        raise ServiceError(f"{member} has had its dre upgraded or changed since it started. {_REMEDY}")
    if isinstance(answer, str) and answer != BUILD:
        raise ServiceError(f"{member} runs another build of dre ({answer}) than this run ({BUILD}). {_REMEDY}")
    if not isinstance(answer, str | OSError):
        raise ServiceError(
            f"{member} could not name its build of dre, and most likely has none ({type(answer).__name__}). {_REMEDY}"
        )
