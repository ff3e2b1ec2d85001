"""Makes PyTorch's CPU device as strict as a GPU, whose tensors neither mix with host arrays nor leave their worker."""

import numpy as np
import torch

_OPERATORS = ("add", "sub", "mul", "truediv", "matmul", "pow")
_METHODS = [f"__{side}{name}__" for name in _OPERATORS for side in ("", "r", "i")]
_METHODS += [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]


def make_strict(patch=setattr):
    """A tensor may become an array only after `.cpu()` or `.to("cpu")`, and cannot be pickled."""

    def refusing_arrays(method):
        def checked(tensor, other):
            if isinstance(other, np.ndarray):
                raise TypeError("A host array met a tensor on the device.")
            return method(tensor, other)

        return checked

    def to_host(method):
        def moved(tensor, *arguments, **options):
            result = method(tensor, *arguments, **options)
            if method.__name__ == "cpu" or "cpu" in arguments:
                result = result.clone()
                result.is_on_host = True
            return result

        return moved

    def from_host_only(method):
        def converted(tensor, *arguments, **options):
            if not getattr(tensor, "is_on_host", False):
                raise TypeError("A tensor on the device was read as a host array.")
            return method(tensor, *arguments, **options)

        return converted

    wrappers = dict.fromkeys(_METHODS, refusing_arrays) | dict.fromkeys(["cpu", "to"], to_host)
    for name, wrapper in (wrappers | {"numpy": from_host_only}).items():
        if hasattr(torch.Tensor, name):
            patch(torch.Tensor, name, wrapper(getattr(torch.Tensor, name)))
    patch(torch.Tensor, "__reduce_ex__", None)
