"""A vector of numbers as a numba value, with arithmetic on it.

Numba's own vectoriser does not keep a tile of sums in registers, has no fast `exp`, and cannot reach the
int8 dot-product instructions. These few intrinsics can. They emit portable LLVM vector code, which LLVM cuts
to the registers of the processor at hand; only `dots` names instructions.

Loads and stores run along an array's last axis, which must be contiguous, and check no bounds. A uint16
array holds bfloat16 and is widened on the way in, so that one kernel serves both precisions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from seqloom.kernels.cpu.target import FEATURES, inlined

LANES = 16
# Six rows of this many sums, and one row of weights, fill the vector registers.
PANEL = 64 if "avx512f" in FEATURES else 16
ROUNDER = 1.5 * 2**23  # floats of this size are whole numbers

F32, I8, I16, I32 = ir.FloatType(), ir.IntType(8), ir.IntType(16), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


FLOATS = Vector(types.float32, LANES)


def call(builder: Any, name: str, result: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, fastmath=flags)


def constant(element: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(element, len(values)), list(values))


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, I32(0))
    return builder.shuffle_vector(first, first, constant(I32, [0] * lanes))


def _floats(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    """A float vector from a scalar (repeated), an integer vector (converted) or itself."""
    if not isinstance(kind, Vector):
        return repeat(builder, context.cast(builder, value, kind, types.float32), lanes)
    return value if kind.element == types.float32 else builder.sitofp(value, ir.VectorType(F32, lanes))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], lanes: int) -> Any:
    """Where `array[index]` lies, as a pointer to a vector of its elements."""
    pointer = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)
    return builder.bitcast(pointer, ir.VectorType(context.get_data_type(kind.dtype), lanes).as_pointer())


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The pointer for an intrinsic whose first arguments are an array and a tuple of indices."""
    parts = zip(cgutils.unpack_tuple(builder, args[1]), signature.args[1], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    return _pointer(context, builder, signature.args[0], args[0], index, lanes)


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = builder.load(_address(context, builder, signature, args, lanes), align=1)
            if array.dtype != types.uint16:
                return value
            bits = builder.shl(builder.zext(value, ir.VectorType(I32, lanes)), constant(I32, [16] * lanes))
            return builder.bitcast(bits, ir.VectorType(F32, lanes))

        return Vector(types.int32 if array.dtype == types.int32 else types.float32, lanes)(array, index), emit

    return load


load, load_panel = _loader(LANES), _loader(PANEL)


@intrinsic
def element(_: Any, array: Any, offset: Any) -> Any:
    """array.flat[offset], for a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]))

    return array.dtype(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write floats at `index`: as they are, rounded to bfloat16, or cut to bytes (uint8)."""
    lanes = vector.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value, integers = args[2], ir.VectorType(I32, lanes)
        if array.dtype == types.uint16:
            bits = builder.add(builder.bitcast(value, integers), constant(I32, [0x8000] * lanes))
            value = builder.trunc(builder.lshr(bits, constant(I32, [16] * lanes)), ir.VectorType(I16, lanes))
        elif array.dtype == types.uint8:
            value = builder.trunc(builder.fptosi(value, integers), ir.VectorType(I8, lanes))
        pointer = _address(context, builder, signature, args, lanes)
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)

    return types.void(array, index, vector), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return FLOATS(value), lambda context, builder, _, args: _floats(context, builder, args[0], value, LANES)


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes = (left if isinstance(left, Vector) else right).lanes

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            a, b = _floats(context, builder, args[0], left, lanes), _floats(context, builder, args[1], right, lanes)
            return operation(builder, a, b)

        return Vector(types.float32, lanes)(left, right), emit

    return apply


def _define(instruction: str, *operators: Any) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    def resolve(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (must match the lambda)
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol)(resolve)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", F32, F32(-0.0), args[0], flags=("reassoc",))

    return types.float32(FLOATS), emit


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The greatest lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", F32, args[0], flags=("nnan",))

    return types.float32(FLOATS), emit


@intrinsic
def count_above(_: Any, vector: Any, bound: Any) -> Any:
    """How many lanes are greater than `bound`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _floats(context, builder, args[1], bound, LANES))
        return builder.ctpop(builder.bitcast(above, I16))

    return types.uint16(FLOATS, bound), emit


@intrinsic
def keep_first(_: Any, vector: Any, count: Any, fill: Any) -> Any:
    """The first `count` lanes of `vector`, and `fill` in the rest."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bound = repeat(builder, context.cast(builder, args[1], count, types.int32), LANES)
        kept = builder.icmp_signed("<", constant(I32, range(LANES)), bound)
        return builder.select(kept, args[0], _floats(context, builder, args[2], fill, LANES))

    return FLOATS(FLOATS, count, fill), emit


@intrinsic
def low_bytes(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """In each lane, the lowest byte of each of four floats. For x + ROUNDER, that byte is x, rounded."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        joined = constant(I32, [0] * LANES)
        for place, vector in enumerate(args):
            byte = builder.and_(builder.bitcast(vector, joined.type), constant(I32, [255] * LANES))
            joined = builder.or_(joined, builder.shl(byte, constant(I32, [8 * place] * LANES)))
        return joined

    return Vector(types.int32, LANES)(FLOATS, FLOATS, FLOATS, FLOATS), emit


@intrinsic
def swap_pairs(_: Any, vector: Any) -> Any:
    """Lanes 1, 0, 3, 2 and so on."""
    order = constant(I32, [lane ^ 1 for lane in range(LANES)])
    return FLOATS(FLOATS), lambda context, builder, _, args: builder.shuffle_vector(args[0], args[0], order)


@intrinsic
def transpose_block(_: Any, source: Any, row: Any, column: Any, out: Any) -> Any:
    """Write the square of `LANES` floats a side that starts at source[row, column] to out[column, row], flipped."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def lines(kind: Any, array: Any, first: Any, start: Any) -> list[Any]:
            indices = ([builder.add(first, first.type(line)), start] for line in range(LANES))
            return [_pointer(context, builder, kind, array, index, LANES) for index in indices]

        half = LANES // 2
        zips = [constant(I32, [base + i // 2 + i % 2 * LANES for i in range(LANES)]) for base in (0, half)]
        vectors = [builder.load(pointer, align=1) for pointer in lines(source, args[0], args[1], args[2])]
        for _ in range(half.bit_length()):  # each perfect shuffle moves one bit of the row number to the column
            vectors = [builder.shuffle_vector(vectors[i], vectors[i + half], z) for i in range(half) for z in zips]
        for vector, pointer in zip(vectors, lines(out, args[3], args[2], args[1]), strict=True):
            builder.store(vector, pointer, align=1)

    return types.void(source, types.intp, types.intp, out), emit


@intrinsic
def row_totals(_: Any, square: Any, first: Any) -> Any:
    """The sums of `LANES` rows of `LANES` floats, from row `first`. Far cheaper than `total` on each."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows = ([builder.add(args[1], args[1].type(row)), args[1].type(0)] for row in range(LANES))
        vectors = [builder.load(_pointer(context, builder, square, args[0], row, LANES), align=1) for row in rows]
        halves = [constant(I32, range(odd, 2 * LANES, 2)) for odd in (0, 1)]
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.fadd(*(builder.shuffle_vector(a, b, half) for half in halves)) for a, b in pairs]
        return vectors[0]

    return FLOATS(square, types.intp), emit


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e^x for x up to 88, as 2^n times a polynomial in the remainder. Relative error under 4e-6.

    Anything under -60 gives e^-60, which keeps slow subnormal numbers out of later products.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        def every(number: float) -> Any:
            return constant(F32, [number] * LANES)

        def fused(a: Any, b: Any, c: Any) -> Any:
            return call(builder, f"llvm.fmuladd.v{LANES}f32", a.type, a, b, c)

        x = builder.select(builder.fcmp_ordered("<", args[0], every(-60.0)), every(-60.0), args[0])
        magic = every(12583039.0)  # 1.5 * 2^23 + 127: adding it rounds, and leaves n's exponent in the low bits
        rounded = fused(x, every(1.4426950408889634), magic)
        rest = fused(builder.fsub(rounded, magic), every(-0.6931471805599453), x)
        series = every(0.00828929059)
        for coefficient in (0.0418978221, 0.166676521, 0.499991506, 0.999999701, 1.0):
            series = fused(series, rest, every(coefficient))
        power = builder.shl(builder.bitcast(rounded, ir.VectorType(I32, LANES)), constant(I32, [23] * LANES))
        return builder.fmul(series, builder.bitcast(power, x.type))

    return FLOATS(FLOATS), emit


@inlined
def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + exp(minimum(0.0 - x, 60.0)))


@inlined
def tanh(x: Any) -> Any:
    return 2.0 * sigmoid(x + x) - 1.0
