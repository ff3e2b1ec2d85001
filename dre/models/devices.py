"""Where kernel work and networks run: NumPy on the CPU, or PyTorch on a GPU."""

import os
import shutil
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import TypeVar

from dre.errors import InputError
from dre.models.arrays import Array, Floats

Result = TypeVar("Result")

# Names a PyTorch device that stands in for the GPU: "cpu" runs the GPU's code path on a machine without one.
STAND_IN_VARIABLE = "DRE_TORCH_DEVICE"
MIN_BUDGET = 2**20


@cache
def visible_gpus() -> tuple[str, ...]:
    """A value of CUDA_VISIBLE_DEVICES for each. PyTorch is slow to import, so the driver is looked for first."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return ()
    if os.environ.get(STAND_IN_VARIABLE):
        return ("0",)
    if not shutil.which("nvidia-smi") or not find_spec("torch"):
        return ()
    import torch

    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return tuple(listed.split(",")[:count] if listed else map(str, range(count)))


def uses_gpu(device: str) -> bool:
    if device == "cuda" and not visible_gpus():
        raise InputError(
            "The setting device is cuda, but PyTorch sees no GPU here. Install the torch extra, or use --device auto."
        )
    return device != "cpu" and bool(visible_gpus())


def placed(values: Floats, device: str) -> Array:
    if not uses_gpu(device):
        return values
    import torch

    return torch.asarray(values, device=os.environ.get(STAND_IN_VARIABLE, "cuda"))


def device_name(array: Array) -> str:
    name = str(array.device)
    return "cpu (torch)" if name == "cpu" and type(array).__module__ == "torch" else name


def shrinking(work: Callable[[int], Result], budget: int) -> Result:
    """Run with a memory budget in bytes, and again with a quarter of it whenever memory runs out."""
    while True:
        try:
            return work(budget)
        except (MemoryError, RuntimeError) as error:
            is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
            if not is_memory or budget <= MIN_BUDGET:
                raise
        budget //= 4
