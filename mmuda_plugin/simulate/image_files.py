"""Writes simulated pictures as SYNTHIA-RAND-CITYSCAPES or Cityscapes store theirs."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ..errors import check_choice, check_number
from .camera import Camera, Picture, render
from .light import LOOKS
from .scene import Label
from .town import make_town

_FRAME_SPACING = 20.0  # metres
_SKY_DEPTH = 65535
_SPLITS = ('train', 'val', 'test')

# Raw ids in SYNTHIA and Cityscapes. Both ignore their own parking ids, so parking is road.
_RAW_IDS = {
    Label.NOTHING: (1, 23),
    Label.ROAD: (3, 7),
    Label.PARKING: (3, 7),
    Label.SIDEWALK: (4, 8),
    Label.TERRAIN: (16, 22),
    Label.BUILDING: (2, 11),
    Label.FENCE: (5, 13),
    Label.VEGETATION: (6, 21),
    Label.TRUNK: (6, 21),
    Label.POLE: (7, 17),
    Label.SIGN: (9, 20),
    Label.CAR: (8, 26),
    Label.PERSON: (10, 24),
}
_SYNTHIA_IDS, _CITYSCAPES_IDS = np.array([_RAW_IDS[label] for label in Label], np.uint8).T


def write_images(
    root: str | os.PathLike[str],
    camera: Camera,
    *,
    layout: Literal['synthia', 'cityscapes'],
    streets: int,
    frames: int,
    seed: int,
    look: str = 'daylight',
    split: str = 'train',
    progress: Callable[[], object] | None = None,
) -> None:
    """Photograph town streets, and write the pictures under ``root``.

    Args:
        layout: ``'synthia'`` has depth but no camera files, and ``'cityscapes'`` the reverse.
        frames: Pictures per street, about 20 m apart.
        seed: With ``split`` and ``frames``, it fixes the streets and the poses, whatever the
            camera, the layout and the look.
        look: See :func:`render`.
        split: Each has its own streets. Only Cityscapes has a folder for each.
        progress: Called after each picture is written.

    Raises:
        FileExistsError: If a folder to be written holds any file. Nothing is written then.
    """
    check_choice('layout', layout, ('synthia', 'cityscapes'))
    check_choice('look', look, LOOKS)
    check_choice('split', split, _SPLITS)
    for name, value, least in (('streets', streets, 1), ('frames', frames, 1), ('seed', seed, 0)):
        check_number(name, value, least, whole=True)
    if layout == 'synthia':
        folders = [Path(root, name) for name in ('RGB', 'GT/LABELS', 'Depth/Depth')]
    else:
        folders = [Path(root, name, split) for name in ('leftImg8bit', 'gtFine', 'camera')]
    for folder in folders:
        entries = folder.rglob('*')
        if folder.is_file() or any(path.is_symlink() or not path.is_dir() for path in entries):
            raise FileExistsError(
                f'{folder} already holds data, so nothing was written. Choose another root, or '
                'delete the folder if it is an earlier simulation.'
            )

    for street in range(streets):
        streams = np.random.SeedSequence([seed, _SPLITS.index(split), street]).spawn(frames + 1)
        scene = make_town(streams[0], length=frames * _FRAME_SPACING)
        for frame, pose in enumerate(scene.spaced_poses(frames)):
            picture = render(scene, camera, pose, np.random.default_rng(streams[frame + 1]), look)
            if layout == 'synthia':
                files = _synthia_files(f'{street * frames + frame:07d}.png', picture)
            else:
                files = _cityscapes_files(f'sim{split}', street, frame, picture, camera)
            # Readers list the images, so those come last: an interrupted run leaves none alone.
            for folder, (name, content) in reversed(list(zip(folders, files, strict=True))):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open('xb') as file:
                    file.write(content)
            if progress is not None:
                progress()


def _png(pixels: np.ndarray) -> bytes:
    """Encode grey or RGB. Pillow cannot write 16 bits in three channels."""
    return cv2.imencode('.png', pixels if pixels.ndim == 2 else pixels[..., ::-1])[1].tobytes()


def _synthia_files(name: str, picture: Picture) -> Iterator[tuple[str, bytes]]:
    yield name, _png(picture.image)
    labels = np.zeros(picture.image.shape, np.uint16)
    labels[..., 0] = _SYNTHIA_IDS[picture.labels]
    thing = np.isin(picture.labels, (Label.CAR, Label.PERSON))
    labels[thing, 1] = (picture.instances[thing] - 1) % 0xFFFF + 1
    yield name, _png(labels)
    # 0 would mean that nothing was measured.
    centimetres = np.clip(np.rint(picture.depth * 100), 1, _SKY_DEPTH).astype(np.uint16)
    yield name, _png(np.dstack([centimetres] * 3))


def _cityscapes_files(
    city: str, street: int, frame: int, picture: Picture, camera: Camera
) -> Iterator[tuple[str, bytes]]:
    stem = f'{city}/{city}_{street:06d}_{frame:06d}'
    yield f'{stem}_leftImg8bit.png', _png(picture.image)
    yield f'{stem}_gtFine_labelIds.png', _png(_CITYSCAPES_IDS[picture.labels])
    # There is no second camera; the baseline is the real rig's, for readers that require one.
    extrinsic = dict(
        baseline=0.209313, pitch=0.0, roll=0.0, x=0.0, y=0.0, yaw=0.0, z=float(camera.mount)
    )
    intrinsic = dict(fx=camera.fx, fy=camera.fy, u0=camera.cx, v0=camera.cy)
    calibration = {'extrinsic': extrinsic, 'intrinsic': intrinsic}
    yield f'{stem}_camera.json', json.dumps(calibration, indent=4, default=float).encode()
