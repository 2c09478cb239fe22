"""The config that ``mmuda init image`` writes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ..engine.class_map import FORMAT_VERSION
from ..engine.file_checks import map_in_threads
from ..engine.starters import Starter, Variable, draft_class_map, find_class_map
from ..errors import InputError
from .data import ImageFolder, files
from .data.colour_lists import find_colour_list
from .data.masks import mask_values
from .data.statistics import RareClassSampler, class_pixels


class _Recipe(NamedTuple):
    """A base config, and the settings that it has for large images.

    Attributes:
        rare_share: The share of an image that a class must fill for the image to stand for it.
        rare_pixels: The pixels of that class that a crop should show.
    """

    base: str
    short_side: int
    crop: int
    temperature: float
    rare_share: float
    rare_pixels: int


_SMALL = _Recipe('small/recommended_image-folders.py', 240, 160, 0.05, 0.006, 500)
_FULL = _Recipe('recommended/recommended_mit-b5_folders.py', 540, 512, 0.01, 0.0015, 1500)
OPTIONS = 'images', 'masks', 'split'
_MIN_SIDE, _STRIDE, _MEASURED = 64, 32, 64
_BINARY = f'format_version: {FORMAT_VERSION}\nclasses:\n  background: 0\n  foreground: 255\n'


def starter(
    source: Path,
    target: Path,
    *,
    classes: Path | None,
    draft: Path,
    small: bool,
    source_options: dict[str, Any] | None = None,
    target_options: dict[str, Any] | None = None,
) -> Starter:
    """Settings that fit the two folders. It reads every mask, and the sizes of some images."""
    recipe = _SMALL if small else _FULL
    result = Starter(recipe.base, {})
    one, other = (
        {'data_root': str(root)} | {key: str(value) for key, value in (given or {}).items()}
        for root, given in ((source, source_options), (target, target_options))
    )
    sides = {'source': _sides(one, result.notes), 'target': _sides(other, result.notes)}
    if source.is_relative_to(target) or target.is_relative_to(source):
        result.notes.append('One folder holds the other, so they share images. Set `images`.')
    classes = classes or find_colour_list(source)
    with TemporaryDirectory() as scratch:
        readable = classes or Path(scratch, draft.name)
        if classes is None:
            values = mask_values(_masked(one, 'cityscapes').label_files())
            # Elsewhere 255 means no class.
            result.draft = _BINARY if values == {0, 255} else draft_class_map(values)[0]
            readable.write_text(result.draft)
        labelled = _masked(one, readable)
        class_pixels(labelled)
        scored = _scoring(other, readable, result.notes)
    own: dict[str, Any] = dict(one, data_root=source, classes=Variable('classes'))
    example = labelled.get_data_info(0)
    result.notes.append(
        f'{len(labelled)} source images have masks, as {example["img_path"]} has '
        f'{example["seg_map_path"]}.'
    )
    if len(labelled) < len(labelled.contents.images):
        own['drop_unlabelled'] = True
        result.notes.append('The source images with no mask are left out.')

    # Both domains get one scale, and the sharper is scaled down to the other.
    short = round(np.clip(min(side for side, _ in sides.values()), _MIN_SIDE, recipe.short_side))
    crop = min(recipe.crop, short // _STRIDE * _STRIDE)
    resize = {}
    for domain, (low, high) in sides.items():
        # A square takes upright and wide images alike.
        resize[domain] = dict(type='ResizeView', size=(round(high * short / low),) * 2)
    rare = _rare_classes(labelled, recipe, sides['source'][0] * sides['source'][1], crop)
    window = dict(type='RandomCropView', size=Variable('crop'))
    flip = dict(type='RandomFlipView')
    varied = window if small else window | dict(max_class_share=0.75)
    unlabelled = dict(other, data_root=target, classes=Variable('classes'))
    result.settings = {
        'classes': classes or draft,
        'model': dict(student=dict(decode_head=dict(num_classes=len(labelled.class_map.classes)))),
        'source_resize': resize['source'],
        'target_resize': resize['target'],
        'crop': (crop, crop),
        'source': own | dict(pipeline=[Variable('source_resize'), varied, flip]),
        'target': unlabelled | dict(pipeline=[Variable('target_resize'), window, flip]),
        'train_dataloader': dict(
            dataset=dict(source=Variable('source'), target=Variable('target'), rare_classes=rare)
        ),
        'val_dataloader = test_dataloader': dict(
            dataset=unlabelled | scored | dict(pipeline=[Variable('target_resize')])
        ),
    }
    result.comments = {
        'source_resize': 'Each image is scaled to fit its square, and cropped for training.'
    }
    return result


def _sides(folder: dict, notes: list[str]) -> tuple[float, float]:
    """The usual short and long side of a folder's images."""
    some = ImageFolder(**folder, at_most=_MEASURED, check_files=False)
    paths = [Path(image['img_path']) for image in some.data_list]
    shapes = np.array(list(map_in_threads(files.check_image, paths)))
    low, high = np.median(np.sort(shapes, 1), 0).tolist()
    height, width = np.median(shapes, 0).tolist()
    notes.append(
        f'{some.data_root} has {len(some.contents.images)} images of about '
        f'{width:.0f}x{height:.0f}.'
    )
    return low, high


def _masked(folder: dict, classes: Path | str, **more: Any) -> ImageFolder:
    """The images that have masks."""
    more = dict(labelled=True, drop_unlabelled=True, check_files=False) | more
    return ImageFolder(**folder, classes=str(classes), **more)


def _scoring(target: dict, classes: Path, notes: list[str]) -> dict[str, Any]:
    """What the target needs to be scored on the masks that it has."""
    try:
        root = Path(target['data_root'])
        own = find_class_map(root) or find_colour_list(root)
        more: dict[str, Any] = {} if own in (None, classes) else dict(label_map=own)
        if not _masked(target, classes, labelled=None).labelled:
            notes.append('The target has no masks, so it is validated without labels.')
            return {}
        class_pixels(dataset := _masked(target, classes, **more))
    except InputError as error:
        notes.append(f"The target's masks are not used, so there will be no mIoU. {error}")
        return dict(labelled=False)
    notes.append(f'{len(dataset)} target images have masks. They are used for the score alone.')
    partly = len(dataset) < len(dataset.contents.images)
    return more | (dict(drop_unlabelled=True) if partly else {})


def _rare_classes(dataset: ImageFolder, recipe: _Recipe, area: float, crop: int) -> dict | None:
    """The recipe's sampling, softened until it spreads over at least a third of the images.

    With few classes, or one in few images, the usual temperature draws hardly any others.
    """
    least = round(recipe.rare_share * area)
    if class_pixels(dataset).max() <= least:
        return None
    ratio = float(f'{recipe.rare_pixels * (crop / recipe.crop) ** 2 / max(least, 1):.2g}')
    for factor in 1, 2, 5, 10:
        settings: dict[str, Any] = dict(
            temperature=round(factor * recipe.temperature, 2),
            min_pixels=least,
            min_crop_ratio=ratio,
        )
        if 3 * RareClassSampler(dataset, **settings).effective_images() >= len(dataset):
            return settings
    return None
