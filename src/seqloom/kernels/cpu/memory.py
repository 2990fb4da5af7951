"""Working memory for the kernels: aligned arrays, arrays at an address, and fetching ahead."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from seqloom.kernels.cpu.simd import I32, LANES
from seqloom.kernels.cpu.target import inner


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing array.flat[offset] into the second-level cache. It may lie beyond the array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        place = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t), I32(0), I32(2), I32(1)])

    return types.void(array, types.intp), emit


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """For `numba.carray`."""
    return types.voidptr(address), lambda context, builder, _, args: builder.inttoptr(args[0], cgutils.voidptr_t)


@inner
def scratch(rows: int, columns: int, dtype: Any) -> Any:
    """An unset array of 4-byte values that starts on a cache line, so that no vector straddles two."""
    flat = np.empty(rows * columns + LANES, dtype)
    skip = np.intp(flat.ctypes.data) // -4 % LANES
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@inner
def carve(room: Any, start: int, rows: int, columns: int, dtype: Any) -> Any:
    """An array in the memory of `room`, from its flat index `start`. `hold` the room until its last use."""
    return carray(pointer(np.intp(room.ctypes.data) + 4 * start), (rows, columns), dtype)


@intrinsic
def hold(_: Any, array: Any) -> Any:
    """Numba frees an array after its name's last use. This is such a use."""
    return types.void(array), lambda *_: None
