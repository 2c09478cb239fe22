"""What all image data sets share: their arguments, and how a view is loaded."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log

from ...engine.file_checks import check_samples
from ...engine.subsets import subset
from ...errors import InputError, check_choice
from . import files, stored, views
from .cameras import checked_intrinsics
from .classes import CLASS_SETS, ID_COUNTS, class_map, lookup_table, sky_class
from .masks import MaskReader
from .transforms import ViewPipeline
from .views import Intrinsics

_CHECK_VERSION = 2


def _folder(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f'{name} must be the path of a folder, not {value!r}.')
    return Path(value).expanduser()


class ImageDataset(BaseDataset):
    """A folder of images. It loads and packs them itself; ``pipeline`` only augments them.

    Args:
        classes: The class set: ``'cityscapes'``, ``'synthia16'``, ``'camvid'``, ``'camvid10'`` or
            ``'street'``; or a class map. By default, the data set's own.
        label_map: A second class map with the same names, for label files with other ids.
        split: One of ``splits``. By default, the first.
        labelled: Whether labels are read. By default they are if there are any.
        intrinsics: (fx, fy, cx, cy) of the files, in place of the data set's own.
        depth: ``True`` for the data set's measured depth, or a folder of predicted maps.
        depth_unit: ``'m'``, ``'cm'``, ``'mm'`` or the metres per stored unit in that folder. By
            default, centimetres for 16-bit files and metres for floats.
        pseudo_labels: A folder written by ``mmuda pseudo-label``.
        indices: A count of images, or their positions, as in mmengine.
        check_files: Check all files now, decoding the labels. ``'decode'`` decodes the images and
            maps too. With ``False`` each file is checked only when it is read.

    Attributes:
        missing: With ``check_files=False``, why a sample's labels or depth were not found, by its
            name. Reading that sample is an error.
    """

    ids: str | None = None
    """Whose raw ids the label files hold. ``None`` if there are no labels."""
    layout: ClassVar[str]
    """Where the images are, in words."""
    splits: ClassVar[Sequence[str]] = ('train',)
    own_classes: ClassVar[str] = 'cityscapes'
    own_depth_unit: float | None = None
    """Metres per unit of the measured depth. ``None`` if there is none to read."""
    camera: ClassVar[tuple[tuple[int, int], Intrinsics] | None] = None
    """The usual width and height, and the intrinsics at that size."""

    def __init__(
        self,
        *,
        data_root: str,
        classes: str | None = None,
        label_map: str | None = None,
        split: str | None = None,
        labelled: bool | None = None,
        intrinsics: Sequence[float] | None = None,
        depth: bool | str | None = None,
        depth_unit: float | str | None = None,
        pseudo_labels: str | None = None,
        pipeline: Sequence[Any] = (),
        indices: int | Sequence[int] | None = None,
        check_files: bool | str = True,
        lazy_init: bool = False,
    ) -> None:
        classes = self.own_classes if classes is None else classes
        self.split = self.splits[0] if split is None else split
        self.class_map = class_map(classes, label_map, self.ids)
        check_choice('split', self.split, self.splits)
        check_choice('labelled', labelled, (None, True, False))
        check_choice('check_files', check_files, (True, False, 'decode'))
        if labelled and self.ids is None:
            raise InputError(
                f'{type(self).__name__} {data_root} has no labels, so it can be neither a source '
                'nor scored. Give an ImageFolder its `classes`, or use a labelled type.'
            )
        self.labelled = labelled if self.ids else False
        self.intrinsics = (
            None if intrinsics is None else checked_intrinsics('intrinsics', intrinsics)
        )
        self._set_depth(depth, depth_unit)
        self.pseudo_labels = (
            None if pseudo_labels is None else _folder('pseudo_labels', pseudo_labels)
        )
        self.read_labels: Callable[[Path], np.ndarray] = MaskReader(self.class_map)
        self.label_settings: list = [*self.class_map.ids.items(), *self.class_map.colours.items()]
        if self.ids in ID_COUNTS and classes in CLASS_SETS and label_map is None:
            table = lookup_table(self.ids, classes)
            self.read_labels = partial(files.read_labels, table=table)
            self.label_settings = table.tolist()
        self._wanted, self.check_files = indices, check_files
        self.missing: dict[str, str] = {}
        super().__init__(
            data_root=str(_folder('data_root', data_root)),
            metainfo=self.class_map.metainfo,
            data_prefix={},
            serialize_data=False,
            lazy_init=True,
        )
        self.pipeline = ViewPipeline(pipeline)
        if not lazy_init:
            self.full_init()

    def _set_depth(self, depth: bool | str | None, unit: float | str | None) -> None:
        self.measured = depth is True
        self.depth_folder = None if isinstance(depth, bool | None) else _folder('depth', depth)
        if self.measured and (fault := self._why_no_measured_depth()):
            raise InputError(
                f'{type(self).__name__} cannot take depth=True: {fault}. Set `depth` to a folder '
                'of predicted maps, as from `mmuda pseudo-label CONFIG CHECKPOINT --out DIR`.'
            )
        if unit is not None:
            unit = files.metres_per_unit(unit)
            if self.depth_folder is None:
                raise InputError(
                    'depth_unit is for a folder of maps. Set `depth` to one, or omit it.'
                )
        self.depth_unit = self.own_depth_unit if self.measured else unit

    def _why_no_measured_depth(self) -> str | None:
        if self.labelled is False:
            return "it is unlabelled here, and a target's measured depth is never read"
        return 'it has no depth of its own' if self.own_depth_unit is None else None

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        """The image folder, and the images of the split."""
        raise NotImplementedError

    def label_path(self, folder: Path, name: str) -> Path:
        """The label file of the image ``name`` in the image folder."""
        raise NotImplementedError

    def depth_path(self, folder: Path, name: str) -> Path:
        """The measured depth of the image ``name`` in the image folder."""
        raise NotImplementedError

    def camera_path(self, image: Path) -> Path | None:
        """Where the camera file of an image belongs, if the data set can have one."""
        return None

    def own_intrinsics(self, image: Path, width: int, height: int) -> Intrinsics | None:
        """The camera of an image. A copy of another size is taken to be a resized one."""
        if self.camera is None:
            return None
        usual, intrinsics = self.camera
        return views.scale_intrinsics(intrinsics, width / usual[0], height / usual[1])

    def load_data_list(self) -> list[dict]:
        root = Path(self.data_root)
        if not root.is_dir():
            raise InputError(
                f'There is no folder {root} for {type(self).__name__}. Put the data there, or set '
                '`data_root` (--source-root, --target-root).'
            )
        folder, paths = self.find_images(root)
        if not paths:
            raise InputError(
                f'{root} has no images for {type(self).__name__}, which reads '
                f'{self.layout.format(split=self.split)}. Check `data_root`.'
            )
        paths, depth = subset(paths, self._wanted, self.data_root, 'image'), len(folder.parts)
        images = [
            {'img_path': str(path), 'name': '/'.join((*path.parts[depth:-1], path.stem))}
            for path in paths
        ]
        if self.labelled is None:
            self.labelled = any(self.label_path(folder, i['name']).is_file() for i in images)
            if not self.labelled:
                message = f'The images in {folder} have no labels, so there will be no mIoU.'
                print_log(message, 'current', logging.WARNING)
        if self.labelled:
            self._find_all(partial(self.label_path, folder), images, 'seg_map_path', 'labels')
        if self.measured:
            self._find_all(partial(self.depth_path, folder), images, 'depth_path', 'depth')
        if self.depth_folder is not None:
            stored.find_depth(self.depth_folder, images)
        if self.pseudo_labels is not None:
            stored.find_pseudo_labels(self.pseudo_labels, images, self._metainfo['classes'])
        if self.check_files:
            self._check_all(paths, images)
        return images

    def _find_all(
        self, find: Callable[[str], Path], images: list[dict], key: str, what: str
    ) -> None:
        for image in images:
            try:
                image[key] = _required(find(image['name']), what)
            except InputError as error:
                if self.check_files:
                    raise
                self.missing[image['name']] = str(error)
        if not any(key in image for image in images):
            raise InputError(self.missing[images[0]['name']])

    def label_files(self) -> list[Path]:
        """The label file of each sample."""
        images = [self.get_data_info(index) for index in range(len(self))]
        if lacking := [image['name'] for image in images if 'seg_map_path' not in image]:
            raise InputError(self.missing[lacking[0]])
        return [Path(image['seg_map_path']) for image in images]

    def _check_all(self, paths: list[Path], images: list[dict]) -> None:
        samples = [[image[key] for key in image if key.endswith('_path')] for image in images]
        for sample, path in zip(samples, paths, strict=True):
            if self.intrinsics is None and (camera := self.camera_path(path)):
                sample.append(str(camera))

        def check(index: int) -> None:
            # The first sample shows a fault that all share, and that no header does.
            if self.check_files == 'decode' or index == 0:
                self._read(dict(images[index]))
            else:
                self._check(images[index])

        classes = len(self._metainfo['classes']) if self.pseudo_labels else None
        settings = [_CHECK_VERSION, type(self).__name__, self.check_files, self.depth_unit, classes]
        settings.append(self.label_settings)
        check_samples(self.data_root, samples, check, settings=settings)

    def _check(self, image: dict) -> None:
        """Refuse what ``load`` would, short of damage inside the compressed data of a picture."""
        path = Path(image['img_path'])
        shape = files.check_image(path)
        if self.intrinsics is None:
            self.own_intrinsics(path, shape[1], shape[0])
        if self.labelled:
            self._labels(image | {'ori_shape': shape})
        if 'depth_path' in image:
            files.check_depth(Path(image['depth_path']), self.depth_unit)
        if self.pseudo_labels is not None:
            stored.read_labels(Path(image['pseudo_label_path']), len(self._metainfo['classes']))
            files.check_image(Path(image['confidence_path']))

    def load(self, index: int) -> dict:
        """A view before augmentation."""
        return self._read(self.get_data_info(index))

    def _read(self, view: dict) -> dict:
        if fault := self.missing.get(view['name']):
            raise InputError(fault)
        classes = self._metainfo['classes']
        path = Path(view['img_path'])
        view['img'] = files.read_image(path)
        shape = view['ori_shape'] = view['img_shape'] = view['img'].shape[:2]
        view['intrinsics'] = self.intrinsics or self.own_intrinsics(path, shape[1], shape[0])
        view.update(to_original=views.IDENTITY, num_classes=len(classes))
        if self.labelled:
            view['gt_seg_map'] = self._labels(view)
        if 'depth_path' in view:
            view['depth'] = views.resize_map(self._depth(view), shape)
            if self.labelled:
                view['depth'][view['gt_seg_map'] == sky_class(classes)] = 0
        if self.pseudo_labels is not None:
            labels = stored.read_labels(Path(view['pseudo_label_path']), len(classes))
            confidence = stored.read_confidence(Path(view['confidence_path']))
            view['pseudo_labels'] = views.resize_map(labels, shape)
            view['confidence'] = views.resize_map(confidence, shape)
        return view

    def _depth(self, view: dict) -> np.ndarray:
        return files.read_depth(Path(view['depth_path']), self.depth_unit)

    def _labels(self, view: dict) -> np.ndarray:
        labels = self.read_labels(Path(view['seg_map_path']))
        return labels if labels.shape == view['ori_shape'] else self._refit(labels, view)

    def _refit(self, labels: np.ndarray, view: dict) -> np.ndarray:
        """Deal with labels whose size is not their image's."""
        raise InputError(
            f'{view["seg_map_path"]} has the shape {labels.shape}, but {view["img_path"]} has '
            f'{view["ori_shape"]}. Use the original files, or resize both.'
        )

    def prepare_data(self, index: int) -> dict:
        view = self.load(index)
        labels = view.get('gt_seg_map')
        packed = views.pack(self.pipeline(view))
        if not self.pipeline.augments:
            # mmseg's `predict` cuts off the padding, and resizes to `ori_shape` to be scored there.
            sample = packed['data_samples']
            if labels is not None:
                sample.gt_sem_seg = views.pixel_data('gt_seg_map', labels)
            right = sample.img_shape[1] - round(sample.ori_shape[1] / sample.to_original[0])
            bottom = sample.img_shape[0] - round(sample.ori_shape[0] / sample.to_original[1])
            if right or bottom:
                sample.set_metainfo({'padding_size': (0, right, 0, bottom)})
        return packed


def _required(path: Path, what: str) -> str:
    if not path.is_file():
        raise InputError(
            f'{path} is missing. Unpack all of the {what} of the data set beside its images.'
        )
    return str(path)
