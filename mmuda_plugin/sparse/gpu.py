"""Sparse convolution on a GPU, in Triton: tiles of rows are gathered as they are multiplied.

Block sizes follow a rule and are not autotuned, so a new network compiles in seconds.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .gpu_maps import TILE_ROWS, TileMap

TILES_PER_SUM = 16
"""The tiles whose weight gradient one program sums, before it adds that to the others'."""


def convolve(features: Tensor, weight: Tensor, pairs: TileMap, mirrored: bool = False) -> Tensor:
    """Convolve (N, I) features with an (O, K, I) weight, giving (M, O) of the features' type.

    With ``mirrored``, the weight's offsets are taken in reverse.
    """
    channels, offsets, depth = weight.shape
    weight = weight.to(features.dtype, memory_format=torch.contiguous_format).contiguous()
    out = features.new_empty(len(pairs.outputs), channels)
    width, step = _block(channels, 128), _step(depth, features)
    with torch.cuda.device_of(out):
        _convolve[pairs.used.shape[1], triton.cdiv(channels, width)](
            *(out, features.contiguous(), weight, pairs.inputs, pairs.outputs),
            *(*pairs.offsets_by_tile, len(out), channels, offsets, depth, int(mirrored)),
            *(TILE_ROWS, width, step, _precision()),
            **_launch(width),
        )
    return out


def weight_gradient(features: Tensor, grad: Tensor, pairs: TileMap) -> Tensor:
    """The (O, K, I) gradient of ``convolve``, from its (N, I) input and (M, O) output gradient."""
    (offsets, tiles), channels, depth = pairs.used.shape, grad.shape[1], features.shape[1]
    out = grad.new_zeros(channels, offsets, depth, dtype=torch.float32)
    # Programs add their sums in any order, so a repeatable result needs a single one.
    share = tiles if torch.are_deterministic_algorithms_enabled() else TILES_PER_SUM
    width, height = _block(channels, 128), _block(depth, 128)
    blocks = triton.cdiv(channels, width) * triton.cdiv(depth, height)
    with torch.cuda.device_of(out):
        _weight_gradient[triton.cdiv(tiles, share), blocks, offsets](
            *(out, features.contiguous(), grad, pairs.inputs, pairs.outputs),
            *(*pairs.tiles_by_offset, len(grad), tiles, share, channels, depth),
            *(TILE_ROWS, width, height, 128 // grad.element_size(), _precision()),
            **_launch(min(width, height)),
        )
    return out


def _block(size: int, most: int) -> int:
    return max(16, min(most, 1 << (size - 1).bit_length()))


def _step(depth: int, features: Tensor) -> int:
    """Input channels per product. Three stages of them fit the shared memory of small cards."""
    return _block(depth, 64 if depth % 64 == 0 and features.element_size() == 2 else 32)


def _launch(width: int) -> dict[str, int]:
    return dict(num_warps=8 if width == 128 else 4, num_stages=3)


def _precision() -> str:
    """Float32 products follow torch's setting for dense convolutions."""
    return 'tf32' if torch.backends.cudnn.allow_tf32 else 'ieee'


@triton.jit(do_not_specialize=['count', 'offsets', 'mirrored'])
def _convolve(  # type: ignore[no-untyped-def]
    out,
    features,
    weight,
    inputs,
    outputs,
    offset_lists,
    list_sizes,
    count,
    channels,
    offsets,
    depth,
    mirrored,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Compute ``WIDTH`` output channels of one tile."""
    tile, steps = tl.program_id(0), tl.cdiv(depth, STEP)
    slots = tile * TILE + tl.arange(0, TILE)
    o = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)[None, :]
    total = tl.zeros((TILE, WIDTH), tl.float32)
    # One loop without branches, over offsets and input channels, lets loads run ahead.
    for turn in range(tl.load(list_sizes + tile) * steps):
        offset = tl.load(offset_lists + tile * offsets + turn // steps)
        rows = tl.load(inputs + offset * tl.num_programs(0) * TILE + slots).to(tl.int64)[:, None]
        k = tl.where(mirrored != 0, offsets - 1 - offset, offset).to(tl.int32)
        i = turn % steps * STEP + tl.arange(0, STEP)
        x = tl.load(features + rows * depth + i[None, :], (rows >= 0) & (i[None, :] < depth), 0.0)
        inside = (i[:, None] < depth) & (o < channels)
        w = tl.load(weight + (o * offsets + k) * depth + i[:, None], inside, 0.0)
        total = tl.dot(x, w, total, input_precision=PRECISION)
    out_rows = tl.load(outputs + slots, slots < count, -1).to(tl.int64)[:, None]
    tl.store(out + out_rows * channels + o, total, (out_rows >= 0) & (o < channels))


@triton.jit(do_not_specialize=['count', 'tiles', 'share'])
def _weight_gradient(  # type: ignore[no-untyped-def]
    out,
    features,
    grad,
    inputs,
    outputs,
    tile_lists,
    list_sizes,
    count,
    tiles,
    share,
    channels,
    depth,
    TILE: tl.constexpr,
    WIDTH: tl.constexpr,
    HEIGHT: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Add what ``share`` tiles give to a (``WIDTH``, ``HEIGHT``) block of one offset's matrix."""
    offset, first, across = tl.program_id(2), tl.program_id(0) * share, tl.cdiv(depth, HEIGHT)
    last = tl.minimum(first + share, tl.load(list_sizes + offset))
    if first >= last:
        return
    o = tl.program_id(1) // across * WIDTH + tl.arange(0, WIDTH)
    i = tl.program_id(1) % across * HEIGHT + tl.arange(0, HEIGHT)[None, :]
    steps: tl.constexpr = TILE // STEP
    total = tl.zeros((WIDTH, HEIGHT), tl.float32)
    for turn in range(first * steps, last * steps):
        tile = tl.load(tile_lists + offset * tiles + turn // steps)
        slots = tile * TILE + turn % steps * STEP + tl.arange(0, STEP)
        rows = tl.load(inputs + offset.to(tl.int64) * tiles * TILE + slots).to(tl.int64)[:, None]
        out_rows = tl.load(outputs + slots, slots < count, 0).to(tl.int64)[:, None]
        x = tl.load(features + rows * depth + i, (rows >= 0) & (i < depth), 0.0)
        inside = (rows >= 0) & (o[None, :] < channels)
        g = tl.load(grad + out_rows * channels + o[None, :], inside, 0.0)
        total = tl.dot(tl.trans(g), x, total, input_precision=PRECISION)
    places = (o[:, None] * tl.num_programs(2) + offset) * depth + i
    tl.atomic_add(out + places, total, (o[:, None] < channels) & (i < depth), sem='relaxed')
