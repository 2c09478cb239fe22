"""A register-blocked matrix product that gathers its rows as it multiplies.

BLAS needs the rows of each kernel offset copied in and out, and that traffic costs more than the
arithmetic in narrow layers. Numba's own vectoriser will not hold a block of sums in registers,
so the innermost loop is spelled out in LLVM vector types, which compile for any CPU.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

# Numba's override comes first: the code must fit the CPU that it is compiled for.
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
_AVX512 = '+avx512f' in _FEATURES

LANES = 16 if _AVX512 else 8
"""Floats in a vector. Row widths must be multiples of it."""

# Six rows of sums and one row of operands fill 32 (AVX-512) or 16 vector registers.
_ROWS = 6
_WIDEST = 4 if _AVX512 else 2


def _block_product(vectors: int) -> Any:
    """Make the kernel for a block of ``_ROWS`` rows by ``vectors * LANES`` columns.

    On flat arrays, it adds ``a[a_at[r] + a_steps[t] * a_stride] * b[b_at + b_steps[t] * b_stride
    + j]`` to ``c[c_at[r] + j]``, summed over t.
    """
    width = vectors * LANES
    vector = ir.VectorType(ir.FloatType(), width)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        c, c_at, a, a_at, a_steps, a_stride, b, b_at, b_steps, b_stride = (
            context.make_array(kind)(context, builder, arg)
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args, args, strict=True)
        )
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f'llvm.fmuladd.v{width}f32'
        )

        def vector_at(start: ir.Value, offset: ir.Value) -> ir.Value:
            return builder.bitcast(builder.gep(start, [offset]), vector.as_pointer())

        def step(steps: Any, t: ir.Value, stride: ir.Value) -> ir.Value:
            index = builder.load(builder.gep(steps.data, [t]))
            return builder.mul(builder.sext(index, stride.type), stride)

        outputs = [vector_at(c.data, at) for at in cgutils.unpack_tuple(builder, c_at)]
        inputs = [builder.gep(a.data, [at]) for at in cgutils.unpack_tuple(builder, a_at)]
        sums = [cgutils.alloca_once_value(builder, builder.load(out, align=4)) for out in outputs]
        panel = builder.gep(b.data, [b_at])
        with cgutils.for_range(builder, a_steps.nitems) as loop:
            operand = builder.load(vector_at(panel, step(b_steps, loop.index, b_stride)), align=4)
            column = step(a_steps, loop.index, a_stride)
            for row, total in zip(inputs, sums, strict=True):
                scalar = builder.load(builder.gep(row, [column]))
                lane = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
                factor = builder.shuffle_vector(lane, lane, first_lane)
                terms = [factor, operand, builder.load(total)]
                builder.store(builder.call(multiply_add, terms), total)
        for out, total in zip(outputs, sums, strict=True):
            builder.store(builder.load(total), out, align=4)
        return context.get_dummy_value()

    @intrinsic
    def product(_, c, c_at, a, a_at, a_steps, a_stride, b, b_at, b_steps, b_stride):  # type: ignore[no-untyped-def]
        kinds = c, c_at, a, a_at, a_steps, a_stride, b, b_at, b_steps, b_stride
        return types.void(*kinds), generate

    return product


_widest, _double, _single = _block_product(_WIDEST), _block_product(2), _block_product(1)


@njit(cache=True)
def _offsets(rows: np.ndarray, first: int, stride: int, shift: int) -> tuple[int, ...]:
    """Where the six rows from ``first`` start. A short block repeats its last row, harmlessly."""
    last = len(rows) - 1
    return (
        rows[first] * stride + shift,
        rows[min(first + 1, last)] * stride + shift,
        rows[min(first + 2, last)] * stride + shift,
        rows[min(first + 3, last)] * stride + shift,
        rows[min(first + 4, last)] * stride + shift,
        rows[min(first + 5, last)] * stride + shift,
    )


@njit(cache=True)
def add_product(
    c: np.ndarray,
    c_rows: np.ndarray,
    a: np.ndarray,
    a_rows: np.ndarray,
    a_columns: np.ndarray,
    transpose_a: bool,
    b: np.ndarray,
    b_rows: np.ndarray,
) -> None:
    """``c[c_rows] += A[a_rows][:, a_columns] @ b[b_rows]``, where A is ``a`` or its transpose.

    The matrices are contiguous float32 and the indices int32. ``c_rows`` holds no row twice.
    """
    width = c.shape[1]
    row_stride, stride = (1, a.shape[1]) if transpose_a else (a.shape[1], 1)
    column = 0
    while column < width:
        left = (width - column) // LANES
        vectors = _WIDEST if left >= _WIDEST else min(left, 2)
        for first in range(0, len(c_rows), _ROWS):
            c_at = _offsets(c_rows, first, width, column)
            a_at = _offsets(a_rows, first, row_stride, 0)
            if vectors == _WIDEST:
                _widest(c, c_at, a, a_at, a_columns, stride, b, column, b_rows, width)
            elif vectors == 2:
                _double(c, c_at, a, a_at, a_columns, stride, b, column, b_rows, width)
            else:
                _single(c, c_at, a, a_at, a_columns, stride, b, column, b_rows, width)
        column += vectors * LANES
