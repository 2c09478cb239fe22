"""SegFormer's encoder, as DAFormer and HRDA run it."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from mmseg.models import MixVisionTransformer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...recompute import recomputed


@MODELS.register_module()
class MiT(MixVisionTransformer):
    """mmseg's ``MixVisionTransformer``, with its arguments and keys, but the original's numbers.

    The norms of the patch embeddings and of the reduced keys have an epsilon of 1e-5, with which
    the ImageNet weights were trained. The heads and the drop path default to the original's.
    Its layers are mmseg's, but it runs them itself, on (B, H, W, C) tokens that are never copied
    to another layout.
    """

    def __init__(
        self,
        *,
        num_heads: Sequence[int] = (1, 2, 5, 8),
        drop_path_rate: float = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(num_heads=num_heads, drop_path_rate=drop_path_rate, **options)
        for embedding, blocks, _ in self.layers:
            embedding.norm.eps = 1e-5
            for block in blocks:
                if block.attn.sr_ratio > 1:
                    block.attn.norm.eps = 1e-5

    def init_weights(self) -> None:
        super().init_weights()
        if self.init_cfg is None:
            # mmseg draws every nn.Linear so, but torch holds q, k and v outside one.
            for module in self.modules():
                if isinstance(module, nn.MultiheadAttention):
                    nn.init.trunc_normal_(module.in_proj_weight, std=0.02)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Give the channels-last (B, C, H, W) maps of the stages in ``out_indices``."""
        maps, pyramid = images, []
        for embedding, blocks, norm in self.layers:
            tokens, size = embedding(maps)
            tokens = tokens.reshape(len(tokens), *size, -1)
            for block in blocks:
                if self.with_cp and tokens.requires_grad:
                    tokens = checkpoint(_block, block, tokens, use_reentrant=False)
                else:
                    tokens = _block(block, tokens)
            maps = _as_maps(norm(tokens))
            pyramid.append(maps)
        return [maps for stage, maps in enumerate(pyramid) if stage in self.out_indices]


def _as_maps(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)


def _as_tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1)


def _block(block: Any, tokens: Tensor) -> Tensor:
    for branch, layer, norm in (_attend, block.attn, block.norm1), (_mix, block.ffn, block.norm2):
        change, drop_path = branch(layer, norm(tokens)), layer.dropout_layer
        if drop_path.training:
            # Dropping ones gives each image's factor, and spares two sweeps over the tokens.
            tokens = torch.addcmul(tokens, change, drop_path(tokens.new_ones(len(tokens), 1, 1, 1)))
        else:
            tokens = tokens + change
    return tokens


def _attend(layer: Any, tokens: Tensor) -> Tensor:
    """mmseg's ``EfficientMultiheadAttention``, in a fused kernel that stores no attention map."""
    heads, (count, *_, width) = layer.attn, tokens.shape
    keys = layer.norm(_as_tokens(layer.sr(_as_maps(tokens)))) if layer.sr_ratio > 1 else tokens
    sizes = [width, 2 * width]
    biases = (None, None) if heads.in_proj_bias is None else heads.in_proj_bias.split(sizes)
    query, pair = map(F.linear, (tokens, keys), heads.in_proj_weight.split(sizes), biases)
    query, key, value = (
        part.reshape(count, -1, heads.num_heads, heads.head_dim).transpose(1, 2)
        for part in (query, *pair.chunk(2, -1))
    )
    dropout = heads.dropout if heads.training else 0.0
    attended = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
    return layer.proj_drop(heads.out_proj(attended.transpose(1, 2).reshape(tokens.shape)))


def _mix(layer: Any, tokens: Tensor) -> Tensor:
    """mmseg's ``MixFFN``, which keeps one of its three wide maps for the backward pass."""
    widen, local, activate, drop, narrow, _ = layer.layers

    def finish(wide: Tensor) -> Tensor:
        return narrow(drop(activate(local(wide))))

    return drop(_as_tokens(recomputed(finish, widen(_as_maps(tokens)), local, random=drop.p > 0)))
