"""The innermost step of a matrix product, by the best instructions that the processor has for it.

A tile is a tuple of rows of `PANEL` sums, which stay in registers. In int8 each 32-bit lane gains the dot product of
four unsigned input bytes and four signed weight bytes.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from seqloom.kernels.cpu.simd import I8, I16, I32, PANEL, Vector, call, constant, repeat
from seqloom.kernels.cpu.target import FEATURES

TILE = 6


def _fused(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    return call(builder, f"llvm.fmuladd.v{PANEL}f32", sums.type, inputs, weights, sums)


def _vnni(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}", sums.type, sums, inputs, weights)


def _pairs(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Without VNNI, x86 multiplies into 16-bit lanes. Add to such `sums`, or with None start them."""
    lanes = inputs.type.count
    name = "llvm.x86.avx512.pmaddubs.w.512" if lanes == 16 else "llvm.x86.avx2.pmadd.ub.sw"
    operands = [builder.bitcast(value, ir.VectorType(I8, 4 * lanes)) for value in (inputs, weights)]
    pairs = call(builder, name, ir.VectorType(I16, 2 * lanes), *operands)
    pairs = builder.add(sums, pairs) if sums else pairs
    # No instruction, but a fence: left to reorder these sums, LLVM runs out of registers.
    return builder.asm(ir.FunctionType(pairs.type, [pairs.type]), "", "=v,0", [pairs], side_effect=True)


def _widen(builder: Any, sums: Any, halves: Any) -> Any:
    name = "llvm.x86.avx512.pmaddw.d.512" if sums.type.count == 16 else "llvm.x86.avx2.pmadd.wd"
    return builder.add(sums, call(builder, name, sums.type, halves, constant(I16, [1] * halves.type.count)))


def _portable(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    top = constant(I32, [24] * sums.type.count)
    for bits in (0, 8, 16, 24):
        shift = constant(I32, [bits] * sums.type.count)
        unsigned, signed = builder.lshr(builder.shl(inputs, shift), top), builder.ashr(builder.shl(weights, shift), top)
        sums = builder.add(sums, builder.mul(unsigned, signed))
    return sums


# How to multiply bytes, and in how many lanes at once.
if "avx512vnni" in FEATURES:
    _DOT, _DOT_LANES = _vnni, 16
elif "avxvnni" in FEATURES:
    _DOT, _DOT_LANES = _vnni, 8
elif "avx2" in FEATURES:
    _DOT, _DOT_LANES = _pairs, 16 if "avx512bw" in FEATURES else 8
else:
    _DOT, _DOT_LANES = _portable, PANEL
FAST_INT8 = _DOT is not _portable
# Widening costs as much as multiplying, so `_pairs` first sums over a span of a panel's rows. Eight weights then meet
# in 16 bits, and the limit is on the sum of those of one sign: rounding adds at most 4, and 128 x 255 fits.
SPAN, WEIGHT_LIMIT = (4, 124) if _DOT is _pairs else (1, 127)


def _span(panels: Any) -> int:
    return SPAN if panels.dtype == types.int32 else 1


@intrinsic
def span(_: Any, panels: Any) -> Any:
    """How many rows of a panel one `accumulate` takes."""
    return types.intp(panels), lambda context, *_: context.get_constant(types.intp, _span(panels))


@intrinsic
def zero_tile(_: Any, panels: Any) -> Any:
    """`TILE` rows of zeros, or half as many if the 16-bit sums need registers too."""
    tile = types.UniTuple(Vector(panels.dtype, PANEL), TILE if _span(panels) == 1 else TILE // 2)
    return tile(panels), lambda context, *_: ir.Constant(context.get_value_type(tile), None)


def _cut(builder: Any, vector: Any, lanes: int) -> list[Any]:
    return [builder.shuffle_vector(vector, vector, constant(I32, range(i, i + lanes))) for i in range(0, PANEL, lanes)]


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = constant(I32, range(2 * parts[0].type.count))
        parts = [builder.shuffle_vector(a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def accumulate(_: Any, tile: Any, rows: Any, at: Any, down: Any, along: Any, panels: Any, place: Any) -> Any:
    """Row r of the tile gains rows.flat[at + r * down + k * along] times a panel's row, for each k of a span.

    The first of those rows starts at panels.flat[place].
    """
    dot, lanes = (_DOT, _DOT_LANES) if panels.dtype == types.int32 else (_fused, PANEL)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        tiled, inputs, at, down, along, weights, place = args
        inputs = context.make_array(rows)(context, builder, inputs).data
        weights = context.make_array(panels)(context, builder, weights).data
        weights = builder.bitcast(builder.gep(weights, [place]), context.get_value_type(tile.dtype).as_pointer())
        sums = [_cut(builder, row, lanes) for row in cgutils.unpack_tuple(builder, tiled)]
        running = [[None] * len(row) for row in sums] if dot is _pairs else sums
        for k in map(at.type, range(_span(panels))):
            parts = _cut(builder, builder.load(builder.gep(weights, [k]), align=1), lanes)
            for r, row in enumerate(running):
                offset = builder.add(builder.add(at, builder.mul(at.type(r), down)), builder.mul(k, along))
                value = repeat(builder, builder.load(builder.gep(inputs, [offset])), lanes)
                row[:] = [dot(builder, before, value, part) for before, part in zip(row, parts, strict=True)]
        if dot is _pairs:
            for r, i in product(range(len(sums)), range(PANEL // lanes)):
                sums[r][i] = _widen(builder, sums[r][i], running[r][i])
        return context.make_tuple(builder, tile, [_join(builder, row) for row in sums])

    return tile(tile, rows, types.intp, types.intp, types.intp, panels, types.intp), emit
