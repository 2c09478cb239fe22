"""The image baselines: DAFormer's and HRDA's steps in their authors' order, on stock mmseg parts.

The random masks, windows, jitter and blur are ours, so that both sides draw the same numbers. That
favours the baseline, as the authors mix image by image and blur with 51 or 103 taps.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmseg.models import MixVisionTransformer
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.decode_heads.sep_aspp_head import DepthwiseSeparableASPPModule
from mmseg.models.losses import accuracy
from mmseg.models.utils import nchw_to_nlc, nlc_to_nchw, resize
from torch import Tensor, nn

from mmuda_plugin.image.class_mix import class_mask
from mmuda_plugin.image.models import scales
from mmuda_plugin.image.photometric import distort


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return resize(maps, size, mode='bilinear', align_corners=False)


def stock_encoder(ours: Any) -> MixVisionTransformer:
    """mmseg's own class, with the layers, epsilons and weights of a ``MiT``."""
    encoder = deepcopy(ours)
    encoder.__class__ = MixVisionTransformer
    return encoder


class StockHead(BaseDecodeHead):
    """The decoder of the papers, with the weights of a ``DAFormerHead``."""

    def __init__(self, ours: Any) -> None:
        super().__init__(
            ours.in_channels,
            ours.channels,
            in_index=ours.in_index,
            input_transform='multiple_select',
            num_classes=ours.num_classes,
        )
        embed = ours.embed_layers[0].proj.out_features
        self.embed_layers = nn.ModuleList(
            nn.ModuleDict(dict(proj=nn.Linear(width, embed))) for width in self.in_channels
        )
        unit, joined = dict(norm_cfg=dict(type='BN'), act_cfg=self.act_cfg), 4 * embed
        if isinstance(ours.fuse_layer, ConvModule):
            self.fuse_layer = ConvModule(joined, self.channels, 1, **unit)
        else:
            widths = dict(in_channels=joined, channels=self.channels)
            self.fuse_layer = nn.Module()
            self.fuse_layer.aspp_modules = DepthwiseSeparableASPPModule(
                dilations=(1, 6, 12, 18), conv_cfg=None, **widths, **unit
            )
            self.fuse_layer.bottleneck = ConvModule(
                4 * self.channels, self.channels, 3, padding=1, **unit
            )
        self.load_state_dict(ours.state_dict())

    def forward(self, pyramid: Sequence[Tensor]) -> Tensor:
        levels = []
        for layer, level in zip(self.embed_layers, pyramid, strict=True):
            maps = nlc_to_nchw(layer.proj(nchw_to_nlc(level)), level.shape[2:])
            levels.append(_resized(maps, pyramid[0].shape[2:]) if levels else maps)
        maps, fuse = torch.cat(levels, 1), self.fuse_layer
        if isinstance(fuse, ConvModule):
            return self.cls_seg(fuse(maps))
        return self.cls_seg(fuse.bottleneck(torch.cat(fuse.aspp_modules(maps), 1)))


class StockSegmentor(nn.Module):
    """DAFormer's network or, with an attention head, HRDA's."""

    def __init__(self, ours: Any) -> None:
        super().__init__()
        heads = ours.decode_head
        self.backbone = stock_encoder(ours.backbone)
        self.head = StockHead(getattr(heads, 'head', heads))
        self.attention = StockHead(heads.scale_attention) if hasattr(heads, 'head') else None

    def encoder_input(self, images: Tensor) -> Tensor:
        halved = [side // 2 for side in images.shape[2:]]
        return images if self.attention is None else _resized(images, halved)

    def predict(self, images: Tensor) -> Tensor:
        pyramid = self.backbone(self.encoder_input(images))
        logits = self.head(pyramid)
        if self.attention is not None:
            crops = [scales.crop(images, w) for w in scales.sliding_windows(*images.shape[2:])]
            detail = scales.average_windows(self.head(self.backbone(torch.cat(crops))))
            logits = scales.fuse(logits, detail, self.attention(pyramid).sigmoid())
        return _resized(logits, images.shape[2:])

    def loss(self, images: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The segmentation loss, and the encoder's last features."""
        pyramid = self.backbone(self.encoder_input(images))
        logits = self.head(pyramid)
        if self.attention is None:
            return self._cross_entropy(logits, labels, weights), pyramid[-1]
        attention, (height, width) = self.attention(pyramid).sigmoid(), logits.shape[2:]
        cells = scales.random_window(height, width)
        crops = [scales.crop(maps, scales.scaled(cells, 8)) for maps in (images, labels, weights)]
        detail = self.head(self.backbone(crops[0]))
        inside = torch.zeros_like(attention)
        scales.crop(inside, cells).fill_(1)
        padded = scales.paste(detail, scales.scaled(cells, 2), 2 * height, 2 * width)
        fused = scales.fuse(logits, padded, attention * inside)
        loss = 0.9 * self._cross_entropy(fused, labels, weights)
        return loss + 0.1 * self._cross_entropy(detail, *crops[1:]), pyramid[-1]

    def _cross_entropy(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        logits = _resized(logits, labels.shape[1:])
        # mmseg's heads log this with every loss.
        accuracy(logits, labels, ignore_index=255)
        return self.head.loss_decode(logits, labels, weight=weights, ignore_index=255)


class StockDACS(nn.Module):
    """The training step, with the weights and settings of a ``DomainAdaptor``."""

    def __init__(self, ours: Any) -> None:
        super().__init__()
        host, distance = ours.objectives['self_training'], ours.objectives['feature_distance']
        self.threshold, self.distortion = host.threshold, host.mixer.distortion
        self.register_buffer('things', distance.classes)
        self.preprocessor = ours.student.data_preprocessor
        self.student = StockSegmentor(ours.student)
        self.teacher = StockSegmentor(ours.teacher.segmentor).requires_grad_(False).eval()
        for module in self.teacher.modules():
            module.training = isinstance(module, nn.BatchNorm2d)
        self.imagenet = stock_encoder(distance.encoder)
        self.steps = 0

    def step(self, data: dict, optimizer: torch.optim.Optimizer) -> Tensor:
        """Three backward passes, of which the first two share the source's graph."""
        source, labels = self._batch(data['source'], 'gt_sem_seg')
        target, valid = self._batch(data['target'], 'valid')
        optimizer.zero_grad()
        supervised, features = self.student.loss(source, labels, torch.ones_like(source[:, 0]))
        supervised.backward(retain_graph=True)
        distance = 0.005 * self._feature_distance(source, labels, features)
        distance.backward()
        mixed, _ = self.student.loss(*self._mix(source, labels, target, valid))
        mixed.backward()
        optimizer.step()
        self._update_teacher()
        return torch.tensor([supervised.item(), distance.item(), mixed.item()])

    def _batch(self, data: dict, field: str) -> tuple[Tensor, Tensor]:
        data = self.preprocessor(data, False)
        maps = [sample.get(field).data for sample in data['data_samples']]
        return data['inputs'], torch.cat(maps)

    def _feature_distance(self, images: Tensor, labels: Tensor, features: Tensor) -> Tensor:
        with torch.no_grad():
            reference = self.imagenet(self.student.encoder_input(images))[-1]
        classes = self.student.head.num_classes
        one_hot = F.one_hot(labels.clamp(max=classes), classes + 1).permute(0, 3, 1, 2).float()
        share, label = F.avg_pool2d(one_hot, labels.shape[1] // features.shape[2]).max(1)
        selected = torch.isin(label, self.things) & (share >= 0.75)
        return (features - reference).norm(dim=1)[selected].mean()

    @torch.no_grad()
    def _mix(self, source: Tensor, labels: Tensor, target: Tensor, valid: Tensor) -> list[Tensor]:
        confidence, pseudo = self.teacher.predict(target).softmax(1).max(1)
        share = (confidence >= self.threshold).sum().item() / confidence.numel()
        mask = class_mask(labels, whole_batch=True)
        mean, std = self.preprocessor.mean, self.preprocessor.std
        colours = (torch.where(mask[:, None], source, target) * std + mean) / 255
        images = (distort(colours, **self.distortion) * 255 - mean) / std
        return [images, torch.where(mask, labels, pseudo), torch.where(mask, 1.0, share * valid)]

    @torch.no_grad()
    def _update_teacher(self) -> None:
        self.steps += 1
        decay = min(1 - 1 / (self.steps + 1), 0.999)
        for own, other in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            own.copy_(decay * own + (1 - decay) * other)
