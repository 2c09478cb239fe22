"""Sparse 3D convolution, on spconv for CUDA and on a built-in engine everywhere else."""

from .cells import unique_cells
from .engines import engine_name, keep_maps, sparse_tensor
from .layers import SparseConv, StridedConv, SubmanifoldConv, TransposedConv
from .tensor import MAX_LEVELS, SparseTensor

__all__ = [
    'MAX_LEVELS',
    'SparseConv',
    'SparseTensor',
    'StridedConv',
    'SubmanifoldConv',
    'TransposedConv',
    'engine_name',
    'keep_maps',
    'sparse_tensor',
    'unique_cells',
]
