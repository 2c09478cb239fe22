"""Label images."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.logging import print_log
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from ..errors import InputError
from ..image.data import files, layout, views
from ..image.data.base import ImageDataset
from ..image.data.classes import CLASS_SETS, label_ids
from ..pictures import encode
from .base import Inferencer, kind_of
from .inputs import Input
from .results import Segmented
from .submission import Benchmark

_CITIES = dict(berlin=544, bielefeld=181, bonn=46, leverkusen=58, mainz=298, munich=398)
_TEST_IMAGE = re.compile(rf'({"|".join(_CITIES)})_\d{{6}}_\d{{6}}_leftImg8bit')
_TEST_SHAPE = 1024, 2048


def _place(path: Path) -> tuple[str, str] | None:
    found = _TEST_IMAGE.fullmatch(path.stem)
    return (found[1], f'{path.stem}.png') if found else None


class _GivenViews(ImageDataset):
    """Prepares the view that it is given just as a scored data set prepares its own."""

    def load(self, view: Any) -> dict:
        return view


class ImageInferencer(Inferencer):
    """Gives each pixel a label, at the image's own size. Arrays are (H, W, 3) uint8 BGR."""

    host, unit = 'mmseg', 'image'
    suffixes: ClassVar = dict.fromkeys(['labels', 'confidence', 'colour'], '.png')
    benchmark = Benchmark(
        'Cityscapes',
        'leftImg8bit/test/CITY/*_leftImg8bit.png',
        dict(zip(CLASS_SETS['cityscapes'], label_ids('cityscapes', 'cityscapes'), strict=True)),
        _CITIES,
        _place,
    )

    def _init_pipeline(self, cfg: Config) -> Callable[[Input], tuple[np.ndarray, Any]]:
        steps = cfg.test_dataloader.dataset.get('pipeline', [])
        if 'PackSegInputs' in map(kind_of, steps):
            # mmseg's own kind of pipeline, which also loads and packs.
            prepare = Compose([step for step in steps if not kind_of(step).startswith('Load')])
        else:
            given = _GivenViews(data_root='.', pipeline=steps, lazy_init=True)
            if given.pipeline.augments:
                raise InputError(
                    'test_dataloader.dataset.pipeline crops, flips or resizes at random, so labels '
                    'would not line up with their image. Keep only ResizeView and PadView in it.'
                )
            prepare = given.prepare_data

        def read(item: Input) -> tuple[np.ndarray, Any]:
            image = _pixels(item)
            view = dict(img=image, img_path=str(item), to_original=views.IDENTITY, intrinsics=None)
            return image, prepare(view | dict.fromkeys(['ori_shape', 'img_shape'], image.shape[:2]))

        return read

    def _find(self, folder: Path) -> list[Path]:
        rules = self._own_rules(folder, image='images', mask='masks', depth='depth_maps')
        contents = layout.survey(folder, rules)
        if not contents.images:
            raise InputError(
                f'{folder} has no file that ends in {", ".join(files.IMAGE_SUFFIXES)}, other than '
                'masks and depth maps. Check the folder, or for scans give a LiDAR config.'
            )
        if strays := contents.left_out:
            message = (
                f'{len(strays):,} pictures, such as {strays[0]}, are left out for their name or '
                'format. To label one anyway, give it as a file.'
            )
            print_log(message, 'current', logging.WARNING)
        return contents.images

    def _segment(self, data: Any, confidence: bool) -> tuple[np.ndarray, np.ndarray | None]:
        (sample,) = self.forward(self.collate_fn([data]))
        if 'padding_size' in sample and 'img_padding_size' in sample:
            raise InputError(
                "Both PadView and the data preprocessor's test_cfg pad the images, and mmseg "
                'undoes only one. Take PadView out of test_dataloader.dataset.pipeline.'
            )
        numbers = sample.pred_sem_seg.data[0].short().cpu().numpy()
        if not confidence:
            return numbers, None
        scores = sample.seg_logits.data
        # A head with one channel gives the probability of the second class.
        scores = scores.softmax(0) if len(scores) > 1 else torch.cat([1 - scores, scores])
        return numbers, scores.gather(0, sample.pred_sem_seg.data.long())[0].cpu().numpy()

    def _encode(self, part: str, values: np.ndarray, result: Segmented) -> bytes | memoryview:
        if part == 'colour':
            return encode(values)
        if part == 'confidence':
            values = np.rint(255 * values).astype(np.uint8)
        return cv2.imencode('.png', values)[1].tobytes()

    def _data_sample(self, result: Segmented) -> SegDataSample:
        sample = SegDataSample(metainfo={'name': result.item.name})
        sample.pred_sem_seg = PixelData(data=torch.from_numpy(result.numbers).long()[None])
        if result.confidence is not None:
            sample.confidence = PixelData(data=torch.from_numpy(result.confidence)[None])
        return sample

    def _check_test_file(self, path: Path) -> None:
        if (shape := tuple(files.check_image(path))) != _TEST_SHAPE:
            raise InputError(
                f'{path} is {shape[1]}x{shape[0]}, but Cityscapes scores labels of 2048x1024. Use '
                'the images as downloaded.'
            )


def _pixels(item: Input) -> np.ndarray:
    if isinstance(item.source, Path):
        return files.read_image(item.source)
    array = item.source
    is_image = array.dtype == np.uint8 and array.ndim == 3 and array.shape[2] == 3
    if not (is_image and 0 < array.size <= 3 * files.MAX_PIXELS):
        raise InputError(
            f'{item} holds {array.dtype} of shape {array.shape}. Give (H, W, 3) uint8 in BGR '
            f'order, of at most {files.MAX_PIXELS:,} pixels, and several images as a list.'
        )
    return np.array(array, order='C')
