"""Arrays of other libraries, such as PyTorch and CuPy on a GPU, through the array API standard.

NumPy is its own namespace, so NumPy input needs no extra package and passes through no wrapper.
"""

import re
import sys
from typing import Any, TypeAlias

import numpy as np

from elliptope.core.errors import InputError, MissingExtraError
from elliptope.runtime.extras import needs_extra

Array: TypeAlias = Any
"""An array of any library that follows the standard."""
Namespace: TypeAlias = Any


def _is_from(library: str, kind: str, value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def is_device_array(value: Any) -> bool:
    """Whether this is the array of a library other than NumPy, in which we can compute.

    That takes float64 and writing in place. JAX and Apple's GPU lack these, so their arrays are only read.
    """
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return False
    if _is_from("torch", "Tensor", value):
        return bool(value.device.type != "mps")
    standard = hasattr(value, "__array_namespace__") and hasattr(value, "device")
    return _is_from("cupy", "ndarray", value) or (standard and not _is_from("jax", "Array", value))


def namespace_of(value: Any) -> Namespace:
    """Return the functions that work on `value`. Anything but a device array gets NumPy."""
    if not is_device_array(value):
        return np
    if _is_from("cupy", "ndarray", value):
        _require_version("cupy", (14, 0))  # For the transpose .mT.
        if value.device.id != sys.modules["cupy"].cuda.runtime.getDevice():
            raise InputError("This CuPy array is not on the current GPU. Make the call inside `with array.device:`.")
    with needs_extra("gpu", f"Computing on a {type(value).__module__.partition('.')[0]} array"):
        from array_api_compat import array_namespace
    _require_version("array_api_compat", (1, 16))  # For a number as an argument of PyTorch's maximum.
    return array_namespace(value)


def _require_version(library: str, oldest: tuple[int, int]) -> None:
    version = sys.modules[library].__version__
    if tuple(map(int, re.findall(r"\d+", version))) < oldest:
        raise MissingExtraError(
            f"Computing on this array needs {library} {oldest[0]}.{oldest[1]} or later, and {version} is installed. "
            "Upgrade it, or pass a NumPy array."
        )


def to_numpy(value: Any) -> Any:
    """Return another library's array as a NumPy array, which may share its memory, and anything else as it is."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    try:
        # These two export through DLPack only from the current GPU.
        if _is_from("torch", "Tensor", value):
            return (value.float() if value.dtype is sys.modules["torch"].bfloat16 else value).numpy(force=True)
        if _is_from("cupy", "ndarray", value):
            return value.get()
        return np.from_dlpack(value, device="cpu") if is_device_array(value) else np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"This array cannot be read ({error}). Pass a dense float32 or float64 array.") from error


def like(array: Array, model: Any) -> Array:
    """Return a NumPy array as one of `model`'s library, on its device. The dtype is kept."""
    if not is_device_array(model):
        return array
    return namespace_of(model).asarray(np.array(array, order="C"), device=model.device)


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
