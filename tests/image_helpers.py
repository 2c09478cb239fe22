"""Tiny image data sets, in the real ones' layouts and file formats."""

import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import mmuda_plugin.image.data  # noqa: F401 (switches on OpenCV's EXR codec)

WIDTH, HEIGHT, BLOCK = 128, 96, 16
CAMERA = (140.0, 141.0, 68.0, 47.0)
"""What the camera files of Cityscapes and MVS-Synth hold."""

# Raw ids of the 19 classes in order, then one that is ignored.
CITYSCAPES_IDS = np.array([7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33, 0], np.uint8)
SYNTHIA_IDS = np.array([3, 4, 2, 21, 5, 7, 15, 9, 6, 16, 1, 10, 17, 8, 18, 19, 20, 12, 11, 0])
CAMVID_IDS = np.array([3, 4, 1, 1, 7, 2, 6, 6, 5, 5, 0, 9, 10, 8, 8, 8, 8, 11, 10, 11], np.uint8)
SKY, VOID = 10, 19
_COLOURS = np.random.default_rng(0).integers(20, 236, (20, 3))


def scene(seed):
    """A BGR image, its blocky classes from 0 to ``VOID``, and depth in metres. Sky is on top."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(VOID + 1, size=(HEIGHT // BLOCK, WIDTH // BLOCK))
    blocks[0], blocks[-1] = SKY, 0
    classes = blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)
    image = (_COLOURS[classes] + rng.integers(-20, 20, (HEIGHT, WIDTH, 3))).astype(np.uint8)
    depth = np.linspace(40, 4, HEIGHT)[:, None] + classes / 4
    return image, classes, np.where(classes == SKY, np.inf, depth).astype(np.float32)


def save(path, content):
    """Write a dict as JSON, a Pillow image, or an array in OpenCV's channel order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        path.write_text(json.dumps(content))
    elif isinstance(content, Image.Image):
        content.save(path)
    elif path.suffix == '.npy':
        np.save(path, content)
    else:
        assert cv2.imwrite(str(path), content)
    return path


def paletted(ids):
    image = Image.fromarray(ids)
    image.putpalette(np.random.default_rng(1).integers(256, size=35 * 3).tolist())
    return image


def _gta5(root, index, image, classes, depth):
    save(root / 'images' / f'{index + 1:05d}.png', image)
    ids = np.where(classes == VOID, 34, CITYSCAPES_IDS[classes]).astype(np.uint8)
    save(root / 'labels' / f'{index + 1:05d}.png', paletted(ids))


def _synthia(root, index, image, classes, depth):
    name = f'{index:07d}.png'
    save(root / 'RGB' / name, image)
    channels = [np.zeros_like(classes), 300 + classes, SYNTHIA_IDS[classes]]
    save(root / 'GT' / 'LABELS' / name, np.dstack(channels).astype(np.uint16))
    centimetres = np.rint(100 * depth).clip(max=65535).astype(np.uint16)
    save(root / 'Depth' / 'Depth' / name, np.dstack([centimetres] * 3))


def _cityscapes(root, split, city, index, image, classes, depth):
    name = f'{split}/{city}/{city}_{index:06d}_000019'
    save(root / 'leftImg8bit' / f'{name}_leftImg8bit.png', image)
    save(root / 'gtFine' / f'{name}_gtFine_labelIds.png', CITYSCAPES_IDS[classes])
    camera = dict(zip(('fx', 'fy', 'u0', 'v0'), CAMERA, strict=True))
    save(root / 'camera' / f'{name}_camera.json', {'intrinsic': camera})


def _mvs_synth(root, index, image, classes, depth):
    sequence, frame = root / f'{index // 2:04d}', f'{index % 2:04d}'
    save(sequence / 'images' / f'{frame}.png', image)
    save(sequence / 'depths' / f'{frame}.exr', 10 * depth)
    camera = dict(zip(('f_x', 'f_y', 'c_x', 'c_y'), CAMERA, strict=True))
    save(sequence / 'poses' / f'{frame}.json', camera)


def _camvid(root, split, index, image, classes, depth):
    name = f'{split}_{index:05d}'
    save(root / split / 'images' / f'{name}.jpg', image)
    if split != 'dusk_train':
        save(root / split / 'labels' / f'{name}.png', CAMVID_IDS[classes])


def write_image_data(root, count=4):
    """Write gta5, synthia, cityscapes, mvs_synth and camvid. Image i of each split is scene(i)."""
    root = Path(root)
    for index in range(count):
        arrays = scene(index)
        _gta5(root / 'gta5', index, *arrays)
        _synthia(root / 'synthia', index, *arrays)
        _mvs_synth(root / 'mvs_synth', index, *arrays)
        for split, city in ('train', 'aachen'), ('val', 'lindau'):
            _cityscapes(root / 'cityscapes', split, city, index, *arrays)
        for split in 'day_train', 'day_val', 'dusk_train', 'dusk_val':
            _camvid(root / 'camvid', split, index, *arrays)
    return root
