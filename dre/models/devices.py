"""Where matrix products run: NumPy on the CPU, or PyTorch on a GPU."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from dre.errors import InputError
from dre.models.arrays import Array

# This variable names a PyTorch device to use in place of the GPU. With "cpu", the GPU's code runs on any machine.
STAND_IN_VARIABLE = "DRE_TORCH_DEVICE"
MIN_BUDGET = 2**20


def _may_have_gpu() -> bool:
    """PyTorch is slow to import, so the driver is looked for first."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    has_driver = os.environ.get(STAND_IN_VARIABLE) or shutil.which("nvidia-smi")
    return bool(not is_hidden and has_driver and find_spec("torch"))


class _Trial(NamedTuple):
    """How a small computation went on one device."""

    device: str
    error: str | None  # This is the name of the exception, or None if the device works.


def _try_devices() -> Iterator[_Trial]:
    """Try each GPU that PyTorch lists, since a listed one may be full, taken or unsupported."""
    import torch

    stand_in = os.environ.get(STAND_IN_VARIABLE)
    for name in [stand_in] if stand_in else [f"cuda:{index}" for index in range(torch.cuda.device_count())]:
        try:
            identity = torch.eye(2, dtype=torch.float64, device=name)
            torch.linalg.cholesky(identity @ identity).cpu()
        except Exception as error:
            yield _Trial(name, type(error).__name__)
        else:
            yield _Trial(name, None)


def _usable(trials: Iterable[_Trial]) -> Iterator[tuple[int, str]]:
    """Yield the index and name of each device that works, and warn about the others."""
    for index, trial in enumerate(trials):
        if trial.error:
            warnings.warn(f"The GPU {trial.device} is listed but cannot be used ({trial.error}).", stacklevel=2)
        else:
            yield index, trial.device


@cache
def own_gpu() -> str | None:
    """PyTorch's name for the GPU that this process uses."""
    return next((name for _, name in _usable(_try_devices())), None) if _may_have_gpu() else None


def usable_gpus() -> list[str]:
    """The value of CUDA_VISIBLE_DEVICES that selects each working GPU.

    Another process tries the GPUs, so that this one holds no memory on them.
    """
    if not _may_have_gpu():
        return []
    probe = subprocess.run([sys.executable, "-Pm", __name__], capture_output=True, text=True, check=False)
    try:
        # A library may print lines of its own before the answer.
        trials = [_Trial(**fields) for fields in json.loads(probe.stdout.strip().rpartition("\n")[2])]
    except json.JSONDecodeError:
        warnings.warn(f"No GPU is used: the process that tries them ended with code {probe.returncode}.", stacklevel=2)
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [listed.split(",")[index] if listed else str(index) for index, _ in _usable(trials)]


def placed(values: Array, device: str) -> Array:
    """The values on this process's GPU, if the setting `device` allows it and there is one."""
    if device != "cpu" and (gpu := own_gpu()):
        import torch

        return torch.asarray(values, device=gpu)
    if device == "cuda":
        raise InputError(
            "The setting device is cuda, but PyTorch can use no GPU. Install the torch extra, or use --device auto."
        )
    return values


def if_present(device: str) -> str:
    """The setting for work that any worker may get: it uses a GPU if that worker has one."""
    return "cpu" if device == "cpu" else "auto"


def device_name(array: Array) -> str:
    name = str(array.device)
    return "cpu (torch)" if name == "cpu" and type(array).__module__ == "torch" else name


def shrinking[Result](work: Callable[[int], Result], budget: int) -> Result:
    """Run with a memory budget in bytes, and again with a quarter of it whenever memory runs out.

    The first retry gives a warning.
    """
    is_first_try = True
    while True:
        try:
            return work(budget)
        except (MemoryError, RuntimeError) as error:
            is_memory = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
            if not is_memory or budget <= MIN_BUDGET:
                raise
        if is_first_try:
            # The text never varies, so that Python shows it once however many models run out of memory.
            warnings.warn(
                "Memory ran out, so the kernel models work in smaller blocks, which may be slower. "
                "Lower the setting memory_mb to avoid this.",
                stacklevel=1,
            )
        budget, is_first_try = budget // 4, False


if __name__ == "__main__":
    print(json.dumps([trial._asdict() for trial in _try_devices()]))
