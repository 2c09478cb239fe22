"""Kernel maps that are built on the GPU, by searching sorted Morton keys.

A key interleaves the bits of x, y and z, under the scan index. Clearing its lowest three bits gives
the parent's key and keeps the order, so one sort serves all levels.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from .tensor import MAX_LEVELS

TILE_ROWS = 128
"""Output rows that are multiplied together. They skip the offsets that none of them has."""

_BITS = 18
_X_BITS = sum(4 << 3 * bit for bit in range(_BITS))
# The margin keeps a neighbour past one edge from meeting a voxel at the other.
MAX_EXTENT, MAX_SCANS = 2**_BITS - 4 * 2**MAX_LEVELS, 2 ** (63 - 3 * _BITS)


class Level(NamedTuple):
    """The (N,) ascending keys of a level's voxels, and the (N,) int32 row of each."""

    keys: Tensor
    rows: Tensor

    def batch_index(self) -> Tensor:
        scans = (self.keys >> 3 * _BITS).int()
        return torch.empty_like(scans).index_put_((self.rows,), scans)


@dataclass
class TileMap:
    """Which input row each output row meets under each offset. Like rows share a tile.

    Attributes:
        inputs: (K, tiles * TILE_ROWS) int32 input row of each slot, or -1.
        outputs: (M,) int32 output row of each slot.
        used: (K, tiles). Whether a tile has any pair under an offset.
    """

    inputs: Tensor
    outputs: Tensor
    used: Tensor

    @cached_property
    def offsets_by_tile(self) -> tuple[Tensor, Tensor]:
        """(tiles, K) offsets with the used ones first, and (tiles,) how many those are."""
        return _listed(self.used.T.contiguous())

    @cached_property
    def tiles_by_offset(self) -> tuple[Tensor, Tensor]:
        """(K, tiles) tiles with the used ones first, and (K,) how many those are."""
        return _listed(self.used)


def _listed(used: Tensor) -> tuple[Tensor, Tensor]:
    return used.argsort(dim=1, descending=True, stable=True), used.sum(1, dtype=torch.int32)


def levels_of(coords: Tensor) -> list[Level]:
    """All levels of (N, 4) coordinates. Their sizes are read back, so this waits for the device."""
    low, high = torch.stack(coords.T.contiguous().aminmax(dim=1)).tolist()
    origin = [value >> MAX_LEVELS << MAX_LEVELS for value in low[1:]]
    extent = max(end - start for start, end in zip(origin, high[1:], strict=True))
    if extent >= MAX_EXTENT or not 0 <= low[0] <= high[0] < MAX_SCANS:
        raise ValueError(
            f'The batch spans {extent} voxels and the scans {low[0]} to {high[0]}, and the limits '
            f'are {MAX_EXTENT} and 0 to {MAX_SCANS - 1}. Use larger voxels or a smaller batch.'
        )
    cells = _spread(coords[:, 1:] - coords.new_tensor(origin))
    keys, rows = (cells.sum(1) | coords[:, 0].long() << 3 * _BITS).sort()
    levels = [Level(keys.unique_consecutive(), rows.int())]
    numbers = torch.arange(len(keys), dtype=torch.int32, device=keys.device)
    for level in range(1, MAX_LEVELS + 1):
        keys = (keys & -(8**level)).unique_consecutive()
        levels.append(Level(keys, numbers[: len(keys)]))
    return levels


def _spread(cells: Tensor) -> Tensor:
    """(N, 3) cells, with each axis's bits at their places in a key."""
    table, axes = _spreading(cells.device)
    return table[cells] << axes


@cache
def _spreading(device: torch.device) -> tuple[Tensor, Tensor]:
    bits = torch.arange(_BITS, device=device)
    values = torch.arange(2**_BITS, device=device)[:, None]
    return ((values >> bits & 1) << 3 * bits).sum(1), 2 - bits[:3]


@cache
def _offsets(steps: range, device: torch.device) -> Tensor:
    """(K, 4): each offset's three parts of a key, and its bit in a row's pattern."""
    offsets = torch.tensor(list(product(steps, repeat=3)), device=device)
    # Far offsets are rare. Sorting by those first leaves the fewest empty slots.
    rank = offsets.abs().sum(1).argsort(stable=True).argsort()
    bits = torch.where(rank < 30, 1 << rank.clamp(max=30), 0)
    return torch.cat([_spread(offsets % 2**_BITS), bits[:, None]], dim=1)


def tile_map(levels: list[Level], level: int, out_level: int, size: int) -> TileMap:
    """The map of a kernel of ``size`` from ``level`` to ``out_level``."""
    steps = {0: range(-(size // 2), size // 2 + 1), 1: range(2), -1: range(0, -2, -1)}
    source, out = levels[level], levels[out_level]
    offsets = _offsets(steps[out_level - level], source.keys.device)
    tiles = triton.cdiv(len(out.keys), TILE_ROWS)
    inputs = source.rows.new_empty(len(offsets), tiles * TILE_ROWS)
    patterns = source.rows.new_zeros(tiles * TILE_ROWS)
    sizes = len(source.keys), len(source.keys).bit_length(), len(out.keys)
    with torch.cuda.device_of(inputs):
        _search[tiles, len(offsets)](
            *(inputs, patterns, *source, out.keys, offsets),
            *(3 * min(level, out_level), *sizes, _X_BITS, TILE_ROWS),
        )
    # The slots that fill up the last tile have no pairs, and stay last.
    order = patterns.argsort(descending=True, stable=True)
    inputs = inputs.index_select(1, order)
    used = inputs.view(len(offsets), tiles, TILE_ROWS).amax(2) >= 0
    return TileMap(inputs, out.rows.index_select(0, order[: len(out.keys)]), used)


@triton.jit(do_not_specialize=['shift', 'count', 'halvings', 'out_count'])
def _search(  # type: ignore[no-untyped-def]
    inputs,
    patterns,
    keys,
    rows,
    out_keys,
    offsets,
    shift,
    count,
    halvings,
    out_count,
    X_BITS: tl.constexpr,
    TILE: tl.constexpr,
):
    """Find the input row that each output voxel of one tile meets under one offset."""
    slots, offset = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1).to(tl.int64)
    wanted = tl.load(out_keys + slots, slots < out_count, 0)
    for axis in tl.static_range(3):
        # With the other axes' bits set, a carry passes through them.
        own = tl.full((), X_BITS >> axis, tl.int64)
        moved = (wanted | ~own) + (tl.load(offsets + 4 * offset + axis) << shift)
        wanted = wanted & ~own | moved & own
    place = tl.zeros((TILE,), tl.int32)
    for halving in range(halvings):
        further = tl.minimum(place + (1 << (halvings - 1 - halving)), count - 1)
        place = tl.where(tl.load(keys + further) <= wanted, further, place)
    found = (tl.load(keys + place) == wanted) & (slots < out_count)
    tl.store(inputs + offset * tl.num_programs(0) * TILE + slots, tl.load(rows + place, found, -1))
    bit = tl.load(offsets + 4 * offset + 3).to(tl.int32)
    tl.atomic_or(patterns + slots, tl.zeros_like(place) + bit, found, sem='relaxed')
