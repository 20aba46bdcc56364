"""Turn arguments into plain numbers and float64 arrays, or say what is wrong with them."""

import math
import operator
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from elliptope.core.errors import InputError
from elliptope.core.types import FloatArray, Seed
from elliptope.runtime.devices import to_numpy


def as_count(value: Any, name: str, *, minimum: int = 0) -> int:
    """Return a whole number of at least `minimum`. A whole float such as 1e6 counts."""
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        count = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, got {value!r}.") from None
    if abs(count) > 1e300:
        raise InputError(f"{name} is far too large: it may have at most 300 digits.")
    if count < minimum:
        raise InputError(f"{name} must be at least {minimum}, got {count}.")
    return count


def as_real(value: Any, name: str) -> float:
    """Return a finite float."""
    try:
        number = math.nan if isinstance(value, str | bytes | np.complexfloating) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    except OverflowError:
        raise InputError(f"{name} is far too large: it may have at most 300 digits.") from None
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, got {value!r}.")
    return number


def as_positive(value: Any, name: str) -> float:
    """Return a finite float above zero."""
    number = as_real(value, name)
    if number <= 0:
        raise InputError(f"{name} must be positive, got {number:g}.")
    return number


def as_flag(value: Any, name: str) -> bool:
    """Return True or False. Text such as "no" is refused, since Python would take it for True."""
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def is_ordered(value: Any) -> bool:
    """Whether a value lists items in the caller's order, which text, a set and a mapping do not."""
    return np.iterable(value) and not isinstance(value, str | bytes | Set | Mapping)


def is_list_of_frames(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(hasattr(item, "columns") for item in value)


def as_floats(value: Any, name: str) -> FloatArray:
    """Return a float64 array, with NaN where a value is masked or missing.

    The result may share memory with `value`, so never write to it.
    """
    if is_list_of_frames(value) and not all(frame.columns.equals(value[0].columns) for frame in value):
        raise InputError(f"The tables in {name} have different columns, or another order. Reindex them alike.")
    value = to_numpy(value)
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
        elif hasattr(value, "iloc"):
            value = value.to_numpy(na_value=np.nan) if value.isna().to_numpy().any() else value.to_numpy()
        array = np.asarray(value)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object and any(issubclass(kind, np.complexfloating) for kind in set(map(type, array.flat))):
            raise TypeError("it holds complex ones")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from error
    except MemoryError:
        raise InputError(f"{name} does not fit in memory in double precision. Pass less at a time.") from None


def as_generator(rng: Seed) -> np.random.Generator:
    """Return the Generator that a seed stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The seed must be a whole number of at least 0 or a numpy.random.Generator, got {rng!r}."
        ) from error
