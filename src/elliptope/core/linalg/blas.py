"""SciPy's BLAS and LAPACK, callable on parts of C-ordered matrices from inside cached kernels.

Numba's own bindings copy strided operands. These pass an address and a row stride instead.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic


def routine(library: str, name: str) -> Any:
    """Return a kernel-only function that calls a Fortran routine of SciPy's "blas" or "lapack".

    It takes one tuple with the routine's arguments. An array stands for the address of its first
    element; an integer, a float or the `ord` of a character is passed by reference. Fortran sees
    the transpose of a C-ordered matrix.
    """
    # Linking by name, not by address, is what lets the calling kernel be cached.
    symbol = f"elliptope_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                stored = types.int32 if isinstance(kind, types.Integer) else kind
                pointer = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, stored))
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return context.get_dummy_value()

    def call(typing_context: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    call.__name__ = name
    return intrinsic(call)


PLAIN, TRANSPOSED, UPPER = map(ord, "NTU")
