"""A register-blocked matrix product that gathers its rows as it multiplies.

BLAS needs the rows of each kernel offset copied in and out, and that traffic costs more than the
arithmetic in narrow layers. Numba's own vectoriser will not hold a block of sums in registers,
so the loops are spelled out in LLVM vector types, which compile for any CPU.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

# Numba's override comes first: the code must fit the CPU that it is compiled for.
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
_AVX512 = '+avx512f' in _FEATURES

LANES = 16 if _AVX512 else 8
"""Floats in a vector. Row widths must be multiples of it."""

# Rows of a block, by its vectors. The sums and a row of operands fit 32 (AVX-512) or 16 registers.
_BLOCKS = {4: 6, 3: 6, 2: 8, 1: 8} if _AVX512 else {2: 6, 1: 8}


def panel_width(width: int) -> int:
    """The most columns that ``add_product`` can take at a time from a multiple of ``LANES``."""
    return next(count * LANES for count in _BLOCKS if width % (count * LANES) == 0)


class _Axis:
    """Emits the offsets along an ``(indices, stride)`` axis. A number n stands for ``range(n)``."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> None:
        self.builder, self.table = builder, None
        self.length, self.stride = cgutils.unpack_tuple(builder, value)
        if isinstance(kind[0], types.Array):
            array = context.make_array(kind[0])(context, builder, self.length)
            self.table, self.length = array.data, array.nitems

    def move(self, pointer: ir.Value, index: ir.Value) -> ir.Value:
        builder = self.builder
        if self.table is not None:
            index = builder.sext(builder.load(builder.gep(self.table, [index])), index.type)
        return builder.gep(pointer, [builder.mul(index, self.stride)])


def _emit(builder: ir.IRBuilder, vectors: int, starts: list[ir.Value], axes: list[_Axis]) -> None:
    """Emit the product for a panel that is ``vectors`` wide."""
    (c, a, b), (c_rows, a_rows, a_columns, b_rows) = starts, axes
    height, number = _BLOCKS[vectors], cgutils.intp_t
    vector = ir.VectorType(ir.FloatType(), LANES)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f'llvm.fmuladd.v{LANES}f32'
    )

    def vectors_at(start: ir.Value) -> list[ir.Value]:
        start = builder.bitcast(start, vector.as_pointer())
        return [builder.gep(start, [number(index)]) for index in range(vectors)]

    last = builder.sub(c_rows.length, number(1))
    with cgutils.for_range_slice(builder, number(0), c_rows.length, number(height)) as (first, _):
        # A short block repeats its last row, harmlessly.
        rows = [builder.add(first, number(row)) for row in range(height)]
        rows = [builder.select(builder.icmp_signed('<', row, last), row, last) for row in rows]
        outputs = [out for row in rows for out in vectors_at(c_rows.move(c, row))]
        inputs = [a_rows.move(a, row) for row in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(out, align=4)) for out in outputs]
        with cgutils.for_range(builder, b_rows.length) as loop:
            operands = [builder.load(at, align=4) for at in vectors_at(b_rows.move(b, loop.index))]
            for row, start in enumerate(inputs):
                scalar = builder.load(a_columns.move(start, loop.index))
                lane = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
                factor = builder.shuffle_vector(lane, lane, first_lane)
                for operand, total in zip(operands, sums[row * vectors :], strict=False):
                    terms = [factor, operand, builder.load(total)]
                    builder.store(builder.call(multiply_add, terms), total)
        for out, total in zip(outputs, sums, strict=True):
            builder.store(builder.load(total), out, align=4)


def _add_product(_, width, c, a, b, c_rows, a_rows, a_columns, b_rows):  # type: ignore[no-untyped-def]
    """``c[c_rows, :width] += a[a_rows][:, a_columns] @ b[b_rows, :width]``, inside Numba code.

    Of the float32 arrays, only the first element's address is used. Each axis is a pair of int32
    indices, or their count, and a stride in elements. ``c_rows`` holds no row twice, and ``width``
    is a ``panel_width``.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        typed = list(zip(signature.args, args, strict=True))
        starts = [context.make_array(kind)(context, builder, arg).data for kind, arg in typed[1:4]]
        axes = [_Axis(context, builder, *pair) for pair in typed[4:]]
        for vectors in _BLOCKS:
            with builder.if_then(builder.icmp_signed('==', args[0], args[0].type(vectors * LANES))):
                _emit(builder, vectors, starts, axes)
        return context.get_dummy_value()

    return types.void(width, c, a, b, c_rows, a_rows, a_columns, b_rows), generate


add_product: Any = intrinsic(_add_product)
