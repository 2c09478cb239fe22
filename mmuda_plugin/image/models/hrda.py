"""HRDA's two-scale segmentor (Hoyer et al., ECCV 2022)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from mmengine.registry import MODELS
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.structures import SegDataSample
from torch import Tensor

from ...errors import InputError, check_number
from ...uda.step import Prediction
from ..outputs import ImageSegmentation
from . import scales

# Detail windows slide by a quarter of a side, which must be whole cells of a stride-8 head.
_MULTIPLE = 32


@MODELS.register_module()
class HRDA(EncoderDecoder):
    """One network reads the halved image for context, and windows at full size for detail.

    A second head says, by class and place, how far to trust the detail. Windows have half the
    input's side, so test at the size of the training crops, with ``test_cfg.mode='slide'``.

    Args:
        decode_head: The config of an ordinary head, which serves both scales.
        scale_attention: How the second head's config differs from ``decode_head``. With a
            ``type``, it is the whole config, less ``num_classes``.
        detail_weight: The share of the detail window's own logits in a segmentation loss.
        options: Those of mmseg's ``EncoderDecoder``, except ``auxiliary_head``.
    """

    def __init__(
        self,
        *,
        decode_head: dict,
        scale_attention: dict | None = None,
        detail_weight: float = 0.1,
        **options: Any,
    ) -> None:
        check_number('HRDA: detail_weight', detail_weight, 0, 1)
        if options.get('auxiliary_head') is not None:
            raise InputError('HRDA trains no auxiliary head. Set auxiliary_head=None.')
        super().__init__(decode_head=decode_head, **options)
        changes = scale_attention or {}
        base = {'num_classes': self.num_classes} if 'type' in changes else decode_head
        self.decode_head: Any = _Heads(self.decode_head, MODELS.build({**base, **changes}))
        self.detail_weight = detail_weight

    def encoder_input(self, images: Tensor) -> Tensor:
        """The halved (B, 3, H / 2, W / 2) images, from which ``segment`` makes its pyramid."""
        return self._resized(images, [side // 2 for side in _working_size(images)])

    def segment(self, images: Tensor, *, training: bool) -> ImageSegmentation:
        """Segment normalised (B, 3, H, W) images, with one random window if ``training``.

        Otherwise the windows slide, and the images may have any size. ``pyramid`` is the
        context's, and so are ``features``, which are upsampled to line up with the fused logits.
        """
        size = images.shape[2], images.shape[3]
        if training and size != _working_size(images):
            raise InputError(
                f'HRDA cannot train on crops of {size[0]}x{size[1]}. '
                f'Set the crop size to multiples of {_MULTIPLE}.'
            )
        head, align = self.decode_head.head, self.align_corners
        pyramid = self.extract_feat(self.encoder_input(images))
        seen: list[Tensor] = []
        with head.conv_seg.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            context = head(pyramid)
        height, width = context.shape[2:]
        cell = _cell_size(_working_size(images), height, width)
        attention = self.decode_head.scale_attention(pyramid).sigmoid()
        attention = self._resized(attention, (height, width))

        others = []
        if training:
            cells = scales.random_window(height, width)
            pixels = scales.scaled(cells, cell)
            own = head(self.extract_feat(scales.crop(images, pixels)))
            others.append(Prediction(self.detail_weight, own, pixels))
            detail = scales.paste(own, scales.scaled(cells, 2), 2 * height, 2 * width)
            attention = scales.paste(scales.crop(attention, cells), cells, height, width)
        else:
            detail = self._sliding_detail(self._resized(images, _working_size(images)))
        fused = scales.fuse(context, detail, attention, align)
        weight = 1 - self.detail_weight if training else 1.0
        features = scales.doubled(seen[0], align)
        return ImageSegmentation(features, fused, pyramid, size, align, weight, others)

    def loss(self, inputs: Tensor, data_samples: Sequence[SegDataSample]) -> dict[str, Tensor]:
        """The head's own losses, of the fused logits and of the detail window."""
        output = self.segment(inputs, training=True)
        detail = output.others[0]
        rows, columns = detail.window
        cropped = [
            SegDataSample(gt_sem_seg=PixelData(data=sample.gt_sem_seg.data[:, rows, columns]))
            for sample in data_samples
        ]
        return {
            f'{name}.{key}': weight * term if 'loss' in key else term
            for name, weight, logits, samples in (
                ('decode', output.weight, output.logits, data_samples),
                ('detail', detail.weight, detail.logits, cropped),
            )
            for key, term in self.decode_head.head.loss_by_feat(logits, samples).items()
        }

    def encode_decode(self, inputs: Tensor, batch_img_metas: object = None) -> Tensor:
        """The fused (B, K, H, W) logits, at the size of ``inputs``."""
        return self.segment(inputs, training=False).dense_logits

    def _forward(self, inputs: Tensor, data_samples: object = None) -> Tensor:
        return self.segment(inputs, training=False).logits

    def _sliding_detail(self, images: Tensor) -> Tensor:
        windows = scales.sliding_windows(*images.shape[2:])
        batch = torch.cat([scales.crop(images, window) for window in windows])
        return scales.average_windows(self.decode_head.head(self.extract_feat(batch)))

    def _resized(self, maps: Tensor, size: Sequence[int]) -> Tensor:
        if maps.shape[2:] == tuple(size):
            return maps
        return F.interpolate(maps, size, mode='bilinear', align_corners=self.align_corners)


class _Heads(BaseModule):
    """Both heads under the keys of published checkpoints, and what callers ask of a head."""

    def __init__(self, head: Any, scale_attention: Any) -> None:
        super().__init__()
        self.head, self.scale_attention = head, scale_attention
        self.num_classes, self.ignore_index = head.num_classes, head.ignore_index
        self.in_channels, self.in_index = head.in_channels, head.in_index
        self.channels, self.out_channels = head.channels, head.out_channels
        self.align_corners, self.threshold = head.align_corners, head.threshold


def _working_size(images: Tensor) -> tuple[int, int]:
    height, width = (-(-side // _MULTIPLE) * _MULTIPLE for side in images.shape[2:])
    return height, width


def _cell_size(size: tuple[int, int], height: int, width: int) -> int:
    """The side, in pixels of an image of ``size``, of one cell of its context logits."""
    cell = size[0] // height
    if (cell * height, cell * width) != size or height % 2 or width % 2:
        raise InputError(
            f'HRDA cannot align its windows: an image of {size[0]}x{size[1]} gives context logits '
            f'of {height}x{width}. Use an encoder and a head with an output stride of 4 or 8.'
        )
    return cell
