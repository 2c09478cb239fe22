"""GTA5, SYNTHIA, Cityscapes, MVS-Synth and CamVid, read as downloaded."""

import logging
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ...errors import check_choice, check_number
from .base import ImageDataset
from .cameras import intrinsics_for
from .files import CENTIMETRE, IMAGE_SUFFIXES, list_files
from .views import Intrinsics, resize_map


@DATASETS.register_module()
class GTA5(ImageDataset):
    """All 24,966 frames. It has no calibration: the camera is that of a 50 degree vertical view.

    Args:
        drop_bad_frames: Leave out ``BAD_FRAMES``. The published methods train on them.
    """

    BAD_FRAMES = frozenset({'15188', '17705', *map(str, range(20801, 20861))})
    """Two blank images, and sixty whose labels have another size."""

    ids, layout = 'gta5', 'images/*.png and labels/*.png'
    camera = (1914, 1052), (1128.0, 1128.0, 957.0, 526.0)

    def __init__(self, *, drop_bad_frames: bool = False, **arguments: Any) -> None:
        check_choice('drop_bad_frames', drop_bad_frames, (True, False))
        self.drop_bad_frames, self._warned = drop_bad_frames, False
        super().__init__(**arguments)

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        dropped = self.BAD_FRAMES if self.drop_bad_frames else ()
        paths = list_files(root / 'images', IMAGE_SUFFIXES, '*')
        return root / 'images', [path for path in paths if path.stem not in dropped]

    def label_path(self, folder: Path, name: str) -> Path:
        return folder.parent / 'labels' / f'{name}.png'

    def _refit(self, labels: np.ndarray, view: dict) -> np.ndarray:
        if not self._warned:
            self._warned = True
            message = (
                f'{view["seg_map_path"]} differs in size from its image. Such labels are resized; '
                'drop_bad_frames=True leaves out the known ones.'
            )
            print_log(message, 'current', logging.WARNING)
        return resize_map(labels, view['ori_shape'])


@DATASETS.register_module()
class SYNTHIA(ImageDataset):
    """SYNTHIA-RAND-CITYSCAPES. It has no calibration: the camera is that of the video sequences."""

    ids, layout = 'synthia', 'RGB/*.png and GT/LABELS/*.png'
    camera = (1280, 760), (532.740352, 532.740352, 640.0, 380.0)
    own_depth_unit = CENTIMETRE

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        folder = root / 'RGB' if (root / 'RGB').is_dir() else root / 'RAND_CITYSCAPES' / 'RGB'
        return folder, list_files(folder, IMAGE_SUFFIXES, '*')

    def label_path(self, folder: Path, name: str) -> Path:
        return folder.parent / 'GT' / 'LABELS' / f'{name}.png'

    def depth_path(self, folder: Path, name: str) -> Path:
        depth = folder.parent / 'Depth'
        return (depth / 'Depth' if (depth / 'Depth').is_dir() else depth) / f'{name}.png'


@DATASETS.register_module()
class Cityscapes(ImageDataset):
    """The finely labelled images, with each one's camera file if that download is there.

    Args:
        mask_borders: Mark the bonnet and the rectification artefacts as not valid, as HRDA does.
    """

    ids, layout = 'cityscapes', 'leftImg8bit/{split}/CITY/*_leftImg8bit.png'
    splits = ('train', 'val', 'test')
    camera = (2048, 1024), (2262.52, 2265.3017905988554, 1096.98, 513.137)

    def __init__(self, *, mask_borders: bool = False, **arguments: Any) -> None:
        check_choice('mask_borders', mask_borders, (True, False))
        self.mask_borders = mask_borders
        super().__init__(**arguments)

    def _why_no_measured_depth(self) -> str:
        return "a target's measured depth is never read"

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        folder = root / 'leftImg8bit' / self.split
        return folder, list_files(folder, IMAGE_SUFFIXES, '*/*_leftImg8bit.*')

    def _beside(self, name: str, kind: str, ending: str) -> Path:
        return Path(self.data_root, kind, self.split, name.removesuffix('leftImg8bit') + ending)

    def label_path(self, folder: Path, name: str) -> Path:
        return self._beside(name, 'gtFine', 'gtFine_labelIds.png')

    def camera_path(self, image: Path) -> Path:
        return self._beside(f'{image.parent.name}/{image.stem}', 'camera', 'camera.json')

    def own_intrinsics(self, image: Path, width: int, height: int) -> Intrinsics | None:
        if (path := self.camera_path(image)).is_file():
            return intrinsics_for(path, width, height)
        return super().own_intrinsics(image, width, height)

    def load(self, index: int) -> dict:
        view = super().load(index)
        if self.mask_borders:
            height, width = view['ori_shape']
            top, bottom = round(30 * height / 1024), round(240 * height / 1024)
            side = round(30 * width / 2048)
            view['valid'] = np.zeros((height, width), bool)
            view['valid'][top : height - bottom, side : width - side] = True
        return view


@DATASETS.register_module()
class MVSSynth(ImageDataset):
    """Images and depth from GTA V, for a depth head. It has no labels: ``labelled`` is ignored.

    Args:
        depth_scale: Metres per stored unit. The data set does not say; 0.1 is an estimate from the
            sizes of cars and people.
    """

    layout = 'SEQUENCE/images/*.png, in data_root or in its only GTAV_* folder'

    def __init__(
        self,
        *,
        depth_scale: float = 0.1,
        depth: bool | str | None = True,
        labelled: bool | None = None,
        **arguments: Any,
    ) -> None:
        check_number('depth_scale', depth_scale, 1e-9)
        self.own_depth_unit = depth_scale
        super().__init__(depth=depth, **arguments)

    def _why_no_measured_depth(self) -> None:
        return None

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        sizes = [path for path in root.glob('GTAV_*') if path.is_dir()]
        folder = sizes[0] if len(sizes) == 1 else root
        return folder, list_files(folder, IMAGE_SUFFIXES, '*/images/*')

    def depth_path(self, folder: Path, name: str) -> Path:
        sequence, _, frame = name.split('/')
        return folder / sequence / 'depths' / f'{frame}.exr'

    def camera_path(self, image: Path) -> Path:
        return image.parents[1] / 'poses' / f'{image.stem}.json'

    def own_intrinsics(self, image: Path, width: int, height: int) -> Intrinsics | None:
        path = self.camera_path(image)
        return intrinsics_for(path, width, height) if path.is_file() else None


@DATASETS.register_module()
class CamVid(ImageDataset):
    """Daylight and dusk frames. It has no calibration: a focal length of 500 is an assumption."""

    _SEGNET: ClassVar = {
        'day_train': ('train', ('0006R0', '0016E5'), 3),
        'day_val': ('val', ('0016E5',), 4),
        'dusk_train': ('train', ('0001TP',), 1),
        'dusk_val': ('test', ('0001TP',), 2),
    }
    """Each split's folder, recordings and step between frames, in the SegNet packaging."""

    ids, own_classes, splits = 'camvid', 'camvid', tuple(_SEGNET)
    layout = "{split}/images/*, or the SegNet packaging's train, val and test"
    camera = (480, 360), (500.0, 500.0, 239.5, 179.5)

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        if (folder := root / self.split / 'images').is_dir():
            return folder, list_files(folder, IMAGE_SUFFIXES, '*')
        part, recordings, step = self._SEGNET[self.split]
        folder = root / part if (root / part).is_dir() else root / 'CamVid' / part
        paths = list_files(folder, IMAGE_SUFFIXES, '*')
        return folder, [path for path in paths if path.name.startswith(recordings)][::step]

    def label_path(self, folder: Path, name: str) -> Path:
        labels = 'labels' if folder.name == 'images' else f'{folder.name}annot'
        return folder.parent / labels / f'{name}.png'
