"""Your own images, with any masks, depth maps and camera files that go with them."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from ...engine.split_list import pick_split
from ...errors import InputError, check_choice, check_number
from . import files, layout
from .base import ImageDataset
from .cameras import intrinsics_for
from .views import Intrinsics

_ARGUMENTS = {'image': 'images', 'mask': 'masks', 'depth': 'depth_maps', 'camera': 'camera'}
_WHERE = {
    'mask': 'masks/NAME.png or NAME_mask.png',
    'depth': 'depth/NAME.png or NAME_depth.npy',
    'camera': 'camera/NAME.json, or one file for a folder',
}


@DATASETS.register_module()
class ImageFolder(ImageDataset):
    """All images in a folder and below it. With ``classes``, their masks are read too.

    Masks and depth maps are found by their names, unless ``images``, ``masks`` or ``depth_maps``
    gives a folder or a pattern. All paths but the class maps' start from ``data_root``.

    Args:
        split: A text file that lists the images to use.
        camera: One camera file, or a folder or pattern with one for each image or each folder.
        focal: The focal length in pixels of a centred camera, in place of ``intrinsics``.
        drop_unlabelled: When labels are read, leave out the images with no mask.
        at_most: Of more images than this, take so many at even steps.
    """

    layout = f'files that end in {", ".join(files.IMAGE_SUFFIXES)} and are no masks or depth maps'

    def __init__(
        self,
        *,
        images: str | None = None,
        masks: str | None = None,
        depth_maps: str | None = None,
        split: str | None = None,
        camera: str | None = None,
        focal: float | None = None,
        drop_unlabelled: bool = False,
        at_most: int | None = None,
        **arguments: Any,
    ) -> None:
        paths = dict(images=images, masks=masks, depth_maps=depth_maps, camera=camera, split=split)
        for name, value in paths.items():
            if not isinstance(value, str | os.PathLike | None):
                raise InputError(f'ImageFolder: {name} must be a path, not {value!r}.')
        if images is not None and (os.path.isabs(images) or '..' in Path(images).parts):
            raise InputError(f'images={images!r} must be inside `data_root`, and start from it.')
        if focal is not None:
            check_number('focal', focal, 1)
        if sum(value is not None for value in (focal, camera, arguments.get('intrinsics'))) > 1:
            raise InputError('Of `focal`, `camera` and `intrinsics`, ImageFolder takes only one.')
        if at_most is not None:
            check_number('at_most', at_most, 1, whole=True)
        check_choice('drop_unlabelled', drop_unlabelled, (True, False))
        self._given = {name: None if path is None else str(path) for name, path in paths.items()}
        self.focal, self.drop_unlabelled, self.at_most = focal, drop_unlabelled, at_most
        if arguments.get('classes') is not None or arguments.get('label_map') is not None:
            self.ids = 'numbers'
        super().__init__(**arguments)

    def _set_depth(self, depth: bool | str | None, unit: float | str | None) -> None:
        if depth is True and self.labelled is not False:
            self.own_depth_unit, unit = files.metres_per_unit(unit), None
        super()._set_depth(depth, unit)

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        patterns = {role: self._given[name] for role, name in _ARGUMENTS.items()}
        camera = self._given['camera'] and root / os.path.expanduser(self._given['camera'])
        self._one_camera = camera if camera and camera.is_file() else None
        if self._one_camera:
            patterns['camera'] = None
        self.contents = layout.survey(root, patterns)
        self._cameras: dict[Path, list[Path]] = {}
        for path in self.contents.chosen.get('camera', ()):
            self._cameras.setdefault(path.parent, []).append(path)
        if strays := self.contents.left_out:
            message = (
                f'{root}: {len(strays)} pictures, such as {strays[0]}, are left out, being neither '
                "images that can be read nor an image's mask or depth."
            )
            print_log(message, 'current', logging.WARNING)

        paths, masks = self.contents.images, self.contents.partners['mask']
        if paths and (split := self._given['split']):
            paths = pick_split(root / os.path.expanduser(split), paths, root)
        if self.labelled is None:
            self.labelled = any(path in masks for path in paths)
        if self.labelled and self.drop_unlabelled:
            paths = [path for path in paths if path in masks] or paths
        self._named: dict[Path, Path] = {}
        for path in paths:
            if (first := self._named.setdefault(path.with_suffix(''), path)) != path:
                raise InputError(
                    f'{first} and {path} differ only in their suffix, so their results would have '
                    f"one name. Rename one, or set `images`, as in images='**/*{first.suffix}'."
                )
        self._lacking = {
            role: sum(path not in found for path in paths)
            for role, found in self.contents.partners.items()
        }
        if self.at_most is not None and len(paths) > self.at_most:
            paths = [paths[step * len(paths) // self.at_most] for step in range(self.at_most)]
        return root, paths

    def _partner(self, role: str, image: Path) -> Path:
        found = self.contents.partners[role]
        if image not in found:
            lacking = self._lacking[role]
            drop = ', or drop_unlabelled=True' if role == 'mask' and found else ''
            raise InputError(
                f'{lacking} of the {len(self._named)} images in {self.data_root} have no {role} '
                f'file, such as {image}. Name each after its image, as {_WHERE[role]}, or set '
                f'`{_ARGUMENTS[role]}` to their folder{drop}.'
            )
        # Exports often have a coloured picture beside each mask of ids.
        wants_colours = role == 'mask' and not self.class_map.ids
        copies = '.npy' if role == 'mask' else None  # labelme saves each mask as an array too.
        (rank, path), *others = sorted(
            ((layout.says_colour(p, image) != wants_colours, dropped, p.suffix == copies), p)
            for dropped, p in found[image]
        )
        if others and others[0][0] == rank:
            raise InputError(
                f'Both {path} and {others[0][1]} could be the {role} file of {image}. Move one '
                f'out of {self.data_root}, or set `{_ARGUMENTS[role]}` to the right folder or a '
                'pattern such as "**/*_ids.png".'
            )
        return path

    def label_path(self, folder: Path, name: str) -> Path:
        return self._partner('mask', self._named[folder / name])

    def depth_path(self, folder: Path, name: str) -> Path:
        return self._partner('depth', self._named[folder / name])

    def camera_path(self, image: Path) -> Path | None:
        if self._given['camera'] is None or self._one_camera:
            return self._one_camera
        if image not in self.contents.partners['camera']:
            nearest = next(filter(None, map(self._cameras.get, image.parents)), [])
            if len(nearest) == 1:
                return nearest[0]
        return self._partner('camera', image)

    def own_intrinsics(self, image: Path, width: int, height: int) -> Intrinsics | None:
        if path := self.camera_path(image):
            return intrinsics_for(path, width, height)
        if self.focal is None:
            return None
        return float(self.focal), float(self.focal), (width - 1) / 2, (height - 1) / 2

    def _check(self, image: dict) -> None:
        super()._check(image)
        if self.measured:
            self._depth(image | {'ori_shape': files.check_image(Path(image['img_path']))})

    def _refit(self, labels: np.ndarray, view: dict) -> np.ndarray:
        turned = files.turned_like(Path(view['img_path']), labels)
        return turned if turned.shape == view['ori_shape'] else super()._refit(labels, view)

    def _depth(self, view: dict) -> np.ndarray:
        depth, (height, width) = super()._depth(view), view['ori_shape']
        if (depth.shape[0] - depth.shape[1]) * (height - width) < 0:
            depth = files.turned_like(Path(view['img_path']), depth)
        if self.measured and abs(depth.shape[0] * width / (depth.shape[1] * height) - 1) > 0.02:
            raise InputError(
                f'{view["depth_path"]} has the shape {depth.shape}, which is no scaled copy of '
                f'{view["ori_shape"]}, that of {view["img_path"]}. Register the depth to the image.'
            )
        return depth
