"""Sparse 3D convolution, on built-in kernels for CPUs and GPUs, or on spconv."""

from .cells import unique_cells
from .engines import engine_name, keep_maps, sparse_tensor
from .layers import RowLinear, SparseConv, StridedConv, SubmanifoldConv, TransposedConv
from .norm import normalize
from .tensor import MAX_LEVELS, SparseTensor
from .transfer import upload

__all__ = [
    'MAX_LEVELS',
    'RowLinear',
    'SparseConv',
    'SparseTensor',
    'StridedConv',
    'SubmanifoldConv',
    'TransposedConv',
    'engine_name',
    'keep_maps',
    'normalize',
    'sparse_tensor',
    'unique_cells',
    'upload',
]
