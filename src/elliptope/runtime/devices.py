"""Arrays of other libraries, such as PyTorch and CuPy on a GPU, through the array API standard.

NumPy is its own namespace, so NumPy input needs no extra package and passes through no wrapper.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

from elliptope.core.errors import InputError
from elliptope.runtime.extras import needs_extra

Array: TypeAlias = Any
"""An array of any library that follows the standard."""
Namespace: TypeAlias = Any


def is_device_array(value: object) -> bool:
    """Whether this is the array of a library other than NumPy."""
    return not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__") and hasattr(value, "device")


def namespace_of(value: object) -> Namespace:
    """Return the functions that work on `value`. Anything but a device array gets NumPy."""
    if not is_device_array(value):
        return np
    with needs_extra("gpu", f"Computing on a {type(value).__module__.partition('.')[0]} array"):
        from array_api_compat import array_namespace
    return array_namespace(value)


def to_numpy(value: Any) -> Any:
    """Return a device array as a NumPy array, which may share its memory, and anything else as it is."""
    if not is_device_array(value):
        return value
    if hasattr(value, "detach"):  # PyTorch exports no tensor that records gradients.
        value = value.detach()
    try:
        return np.from_dlpack(value, device="cpu")
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"This array cannot be read ({error}). Pass a dense float32 or float64 array.") from error


def like(array: Array, model: object) -> Array:
    """Return a NumPy array as one of `model`'s library, on its device. The dtype is kept."""
    if not is_device_array(model):
        return array
    return namespace_of(model).asarray(np.array(array, order="C"), device=model.device)  # type: ignore[attr-defined]


def to_device(array: Array, device: str) -> Array:
    """Move a NumPy array to "cpu", "cuda" or "cuda:N", with CuPy or else PyTorch."""
    kind, _, number = device.partition(":")
    if device == "cpu":
        return array
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"device must be cpu, cuda or cuda:N, got {device!r}.")
    from importlib.util import find_spec

    library = next((name for name in ("cupy", "torch") if name in sys.modules or find_spec(name)), None)
    if library is None:
        raise InputError(f"The device {device} needs CuPy or PyTorch. Install one of them, or use the device cpu.")
    try:
        if library == "cupy":
            import cupy

            cupy.cuda.Device(int(number or 0)).use()
            return cupy.asarray(array)
        import torch

        return torch.asarray(np.array(array, order="C"), device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"{library} cannot use the device {device}: {error}. Use the device cpu.") from error
