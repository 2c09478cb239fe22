"""The image side of a check."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from mmengine.config import Config

from ..engine.file_checks import map_in_threads
from ..image.batch import ImageBatch
from ..image.pictures import photo
from ..pictures import Colour, Panels, label_colours
from . import charts
from .findings import Findings
from .reading import Content, Part

NOUN, PATH_KEY = 'image', 'img_path'
_CHANNELS = 'red', 'green', 'blue'
_MIN_PEAK, _MAX_BRIGHTNESS_RATIO = 32, 2
_DEPTHS = 0.5, 200
_MIN_VALID = 0.5


class Looks(NamedTuple):
    """A domain's (width, height) counts, (3, 256) RGB shares, and figures for each image."""

    sizes: Counter
    colours: np.ndarray
    brightness: list[float]
    is_grey: bool
    depth: float | None


def content(view: dict) -> Content:
    image = view['img']
    blank = not cv2.meanStdDev(image)[1].any()
    return Content(image, view.get('gt_seg_map'), blank)


def measure(part: Part, samples: int) -> Looks:
    def one(index: int) -> tuple:
        view = part.dataset.load(index)
        image, depth = photo(view['img']), view.get('depth', np.zeros(0))
        counts = np.array([cv2.calcHist([image], [c], None, [256], [0, 256]) for c in range(3)])
        return (
            image.shape[1::-1],
            counts.reshape(3, 256) / counts[0].sum(),
            float(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).mean()),
            bool((image == image[..., :1]).all()),
            float(np.median(depth[depth > 0])) if depth.any() else 0.0,
        )

    rows = map_in_threads(one, part.spread(samples), f'Measuring the {part.name}')
    sizes, colours, brightness, grey, depths = zip(*rows, strict=True)
    has_depth = 'depth_path' in part.dataset.get_data_info(0)
    depth = float(np.median(depths)) if has_depth else None
    return Looks(Counter(sizes), np.mean(colours, axis=0), list(brightness), all(grey), depth)


def compare(findings: Findings, cfg: Config, parts: Mapping[str, Part], samples: int) -> None:
    looks = {name: measure(part, samples) for name, part in parts.items()}
    for name, each in looks.items():
        _describe(findings, name, each)
    if len(looks) == 2:
        _check_gap(findings, looks)
    if looks:
        _draw(findings, looks)


def _describe(findings: Findings, name: str, looks: Looks) -> None:
    (width, height), _ = looks.sizes.most_common(1)[0]
    colour, brightness = looks.colours @ np.arange(256), float(np.mean(looks.brightness))
    findings.figures.setdefault('domains', {})[name] = dict(
        sampled=len(looks.brightness),
        sizes={f'{w}x{h}': count for (w, h), count in looks.sizes.most_common()},
        brightness=brightness,
        mean_rgb=colour.tolist(),
        median_depth=looks.depth,
    )
    findings.notes.append(
        f'{name}: {"mostly " * (len(looks.sizes) > 1)}{width}x{height} pixels, brightness '
        f'{brightness:.0f} of 255, mean RGB {colour.round().astype(int).tolist()}'
        + ('' if looks.depth is None else f', median depth {looks.depth:.3g} m')
    )
    if looks.colours[:, _MIN_PEAK:].sum(1).max() < 0.01:
        findings.warnings.append(
            f"The {name}'s images are nearly black. If they hold 10 or 12 bits in 16-bit files, "
            'scale them to the full range.'
        )
    if looks.depth is not None and not _DEPTHS[0] <= looks.depth <= _DEPTHS[1]:
        depth = f'has a median of {looks.depth:.3g} m' if looks.depth else 'is mostly unusable'
        findings.warnings.append(f"The {name}'s depth {depth}. Check its `depth_unit`.")


def _check_gap(findings: Findings, looks: Mapping[str, Looks]) -> None:
    means = {name: np.mean(each.brightness) for name, each in looks.items()}
    darker, brighter = sorted(means, key=means.__getitem__)
    if means[brighter] > _MAX_BRIGHTNESS_RATIO * means[darker]:
        findings.warnings.append(
            f'The {darker} is under half as bright as the {brighter}. If that is not the gap that '
            'you mean to bridge, check how its images were exposed and saved.'
        )
    if len(grey := [name for name, each in looks.items() if each.is_grey]) == 1:
        findings.warnings.append(
            f"Only the {grey[0]}'s images are grey. Convert the other side too, so that the model "
            'does not rely on colour.'
        )
    shapes = {name: each.sizes.most_common(1)[0][0] for name, each in looks.items()}
    upright = [name for name, (width, height) in shapes.items() if height > width]
    if len(upright) == 1:
        findings.warnings.append(
            f"Only the {upright[0]}'s images are taller than wide. See in samples.png that both "
            'sides are the right way up.'
        )


def _draw(findings: Findings, looks: Mapping[str, Looks]) -> None:
    figure, (axes,) = charts.panels(('Image sizes', 'width, pixels', 'height, pixels'))
    for (name, each), marker in zip(looks.items(), 'ox', strict=False):
        sizes, counts = np.array(list(each.sizes)), np.array(list(each.sizes.values()))
        area = 20 + 150 * counts / counts.sum()
        axes.scatter(
            sizes[:, 0], sizes[:, 1], area, charts.COLOURS[name], marker=marker, label=name
        )
    most = np.max([size for each in looks.values() for size in each.sizes], axis=0)
    axes.set(xlim=(0, 1.15 * most[0]), ylim=(0, 1.15 * most[1]))
    figure.legend(frameon=False, loc='outside lower center', ncols=2)
    findings.add_picture('sizes', figure)

    figure, (axes, *others) = charts.panels(
        ('Brightness', "an image's mean, 0 to 255", 'share of images'),
        *((name.capitalize(), 'value', 'share of pixels') for name in _CHANNELS),
    )
    figure.set_figwidth(16)
    edges = np.arange(0, 257, 8)
    charts.histograms(axes, {name: each.brightness for name, each in looks.items()}, edges)
    for channel, axes in enumerate(others):
        for name, each in looks.items():
            charts.steps(axes, name, each.colours[channel].reshape(-1, 8).sum(1), edges)
    findings.add_picture('colours', figure)


def batch(sample: dict) -> ImageBatch:
    """One packed sample as a batch in RGB, without the normalisation that would be undone."""
    made = ImageBatch(sample['inputs'].flip(0)[None].float(), [sample['data_samples']], (0.0, 1.0))
    made.labels, made.valid = made.maps('gt_sem_seg'), made.maps('valid')
    return made


def label_shape(target: ImageBatch) -> torch.Size:
    return target.images[:, 0].shape


def sample_panels(batches: Mapping[str, ImageBatch], palette: Sequence[Colour]) -> Panels:
    panels = {}
    for name, each in batches.items():
        panels[name] = each.images[0].permute(1, 2, 0).round().byte().numpy()
        if each.labels is not None:
            panels[f'{name}, labels'] = label_colours(each.labels[0].numpy(), palette)
    return panels


def check_samples(findings: Findings, drawn: Sequence[Mapping[str, ImageBatch]]) -> None:
    for name in drawn[0]:
        masks = [mask for batches in drawn if (mask := batches[name].valid) is not None]
        if masks and (share := np.mean([mask.float().mean() for mask in masks])) < _MIN_VALID:
            findings.warnings.append(
                f"{1 - share:.0%} of the {name}'s crops is padding or distrusted rows. Fit the "
                "pipeline's ResizeView, RandomCropView and DistrustRows to its images."
            )
