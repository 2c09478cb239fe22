"""SegFormer's encoder, as DAFormer and HRDA run it."""

from collections.abc import Sequence
from typing import Any

from mmengine.registry import MODELS
from mmseg.models import MixVisionTransformer
from torch import nn


@MODELS.register_module()
class MiT(MixVisionTransformer):
    """mmseg's ``MixVisionTransformer``, with its arguments and keys, but the original's numbers.

    The norms of the patch embeddings and of the reduced keys have an epsilon of 1e-5, with which
    the ImageNet weights were trained. The heads and the drop path default to the original's.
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
                block.attn.attn.register_forward_pre_hook(_without_weights, with_kwargs=True)

    def init_weights(self) -> None:
        super().init_weights()
        if self.init_cfg is None:
            # mmseg draws every nn.Linear so, but torch holds q, k and v outside one.
            for module in self.modules():
                if isinstance(module, nn.MultiheadAttention):
                    nn.init.trunc_normal_(module.in_proj_weight, std=0.02)


def _without_weights(_: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    """mmseg discards the attention map, and asking for it rules out torch's fused kernels."""
    return args, kwargs | {'need_weights': False}
