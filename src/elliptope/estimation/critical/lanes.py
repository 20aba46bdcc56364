"""Complex arithmetic on several numbers at once, for kernels.

A path tracker does the same arithmetic on every path, in matrices too small for a compiler to
vectorise. So each path takes one *lane* of the processor's vector registers, and a value here holds
one complex number per lane. Values support ``+``, ``-``, ``*`` and multiplication by a float.
Plain Numba loops over the lanes take 5 times as long in the tracker's solves, or about twice as long with 64 lanes.

They are stored in arrays of shape (rows, columns, 2, LANES), real parts before imaginary ones.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from elliptope.core.types import FloatArray

LANES = 8
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PAIR = ir.ArrayType(_VECTOR, 2)
_FUSED = ("contract",)


def lane_arrays(*shapes: tuple[int, int]) -> tuple[FloatArray, ...]:
    """Return zeroed matrices of values. They start on cache lines, or each access would straddle two."""
    sizes = [math.prod(shape) * 2 * LANES for shape in shapes]
    memory = np.zeros(sum(sizes) + _CACHE_LINE)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    arrays = []
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(memory[start : start + size].reshape(*shape, 2, LANES))
        start += size
    return tuple(arrays)


def get(array: FloatArray, row: int, column: int) -> Any:
    """Read a value."""


def put(array: FloatArray, row: int, column: int, value: Any) -> None:
    """Write a value."""


def constant(number: float) -> Any:
    """Return the same real number in every lane."""


def inverse(value: Any) -> Any:
    """Return 1 / z."""


def square_modulus(value: Any) -> Any:
    """Return |z|²."""


def product_error(first: Any, second: Any, product: Any) -> Any:
    """Return first * second - product, to nearly full relative precision although it is only a rounding error."""


class _LanesType(types.Type):
    pass


_lanes = _LanesType("elliptope.lanes")


register_model(_LanesType)(functools.partial(models.PrimitiveModel, be_type=_PAIR))


def _define(function: Any, *kinds: Any, returns: Any = _lanes) -> Callable[[Any], None]:
    """Give `function` a meaning in kernels. Values reach the code generator, and leave it, as (real, imaginary)."""

    def accepts(*given: Any) -> Any:
        return returns if len(given) == len(kinds) and all(map(isinstance, given, kinds)) else None

    # Numba reads the number of arguments from the signature.
    typers: dict[int, Any] = {
        1: lambda a: accepts(a),
        2: lambda a, b: accepts(a, b),
        3: lambda a, b, c: accepts(a, b, c),
    }
    type_callable(function)(lambda context: typers.get(len(kinds), lambda a, b, c, d: accepts(a, b, c, d)))

    def register(generate: Any) -> None:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def unpack(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.intp)
                return cgutils.unpack_tuple(builder, value, 2) if kind == _lanes else value

            parts = generate(builder, *map(unpack, signature.args, values))
            return context.get_dummy_value() if parts is None else cgutils.pack_array(builder, parts)

        lower_builtin(function, *kinds)(lower)

    return register


def _addresses(builder: Any, array: Any, row: Any, column: Any) -> list[Any]:
    place = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    first = builder.mul(place, place.type(2 * LANES))
    parts = [builder.gep(array.data, [builder.add(first, first.type(offset))]) for offset in (0, LANES)]
    return [builder.bitcast(part, _VECTOR.as_pointer()) for part in parts]


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _products(builder: Any, combine: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """ab + cd or ab - cd."""
    return combine(builder.fmul(a, b, flags=_FUSED), builder.fmul(c, d, flags=_FUSED), flags=_FUSED)


@_define(get, types.Array, types.Integer, types.Integer)
def _get(builder: Any, *place: Any) -> Any:
    return [builder.load(address, align=8) for address in _addresses(builder, *place)]


@_define(put, types.Array, types.Integer, types.Integer, _LanesType, returns=types.none)
def _put(builder: Any, array: Any, row: Any, column: Any, z: Any) -> None:
    for part, address in zip(z, _addresses(builder, array, row, column), strict=True):
        builder.store(part, address, align=8)


@_define(constant, types.Float)
def _constant(builder: Any, number: Any) -> Any:
    return _broadcast(builder, number), _VECTOR(None)


@_define(square_modulus, _LanesType)
def _square_modulus(builder: Any, z: Any) -> Any:
    return _products(builder, builder.fadd, z[0], z[0], z[1], z[1]), _VECTOR(None)


@_define(inverse, _LanesType)
def _inverse(builder: Any, z: Any) -> Any:
    scale = builder.fdiv(_VECTOR([1.0] * LANES), _products(builder, builder.fadd, z[0], z[0], z[1], z[1]))
    return builder.fmul(z[0], scale), builder.fneg(builder.fmul(z[1], scale))


@_define(operator.add, _LanesType, _LanesType)
def _add(builder: Any, z: Any, w: Any) -> Any:
    return [builder.fadd(a, b, flags=_FUSED) for a, b in zip(z, w, strict=True)]


@_define(operator.sub, _LanesType, _LanesType)
def _subtract(builder: Any, z: Any, w: Any) -> Any:
    return [builder.fsub(a, b, flags=_FUSED) for a, b in zip(z, w, strict=True)]


@_define(operator.mul, types.Float, _LanesType)
def _scale(builder: Any, number: Any, z: Any) -> Any:
    return [builder.fmul(_broadcast(builder, number), part, flags=_FUSED) for part in z]


@_define(operator.mul, _LanesType, _LanesType)
def _multiply(builder: Any, z: Any, w: Any) -> Any:
    return (
        _products(builder, builder.fsub, z[0], w[0], z[1], w[1]),
        _products(builder, builder.fadd, z[0], w[1], z[1], w[0]),
    )


@_define(product_error, _LanesType, _LanesType, _LanesType)
def _product_error(builder: Any, z: Any, w: Any, product: Any) -> Any:
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fma.v{LANES}f64"
    )

    def error(a: Any, b: Any, c: Any, d: Any, rounded: Any) -> Any:
        # Split rounded = x + y + lost exactly, with x next to cd and so y next to ab.
        x = builder.fmul(c, d)
        y = builder.fsub(rounded, x)
        back = builder.fsub(y, rounded)
        lost = builder.fsub(builder.fsub(rounded, builder.fsub(y, back)), builder.fadd(x, back))
        errors = builder.call(fma, [a, b, builder.fneg(y)]), builder.call(fma, [c, d, builder.fneg(x)])
        return builder.fsub(builder.fadd(*errors), lost)

    return error(z[0], w[0], builder.fneg(z[1]), w[1], product[0]), error(z[0], w[1], z[1], w[0], product[1])
