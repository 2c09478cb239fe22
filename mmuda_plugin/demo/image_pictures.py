"""The image demo's pictures. Images come as (H, W, 3) BGR."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..image.ganda.cloud import back_project


def _colours(metainfo: dict) -> np.ndarray:
    """A colour for each of the 256 label values. Those of no class are black."""
    palette = np.array(metainfo['palette']) / 255
    return np.pad(palette, ((0, 256 - len(palette)), (0, 0)))


def draw_predictions(
    path: Path,
    image: np.ndarray,
    truth: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    metainfo: dict,
) -> None:
    """Save an image, its (1, H, W) labels and up to three named predictions."""
    colours = _colours(metainfo)
    figure = Figure((12, 6), dpi=100, layout='constrained')
    top, bottom = figure.subplots(2, 3)
    panels = {'Target image': image[..., ::-1], 'Ground truth': colours[truth[0]]}
    panels |= {title: colours[labels[0]] for title, labels in predictions.items()}
    for axes, (title, panel) in zip([*top[:2], *bottom], panels.items(), strict=False):
        axes.imshow(panel, interpolation='nearest')
        axes.set_title(title)
    keys = zip(metainfo['classes'], colours, strict=False)
    handles = [Patch(color=to_hex(colour), label=name) for name, colour in keys]
    top[2].legend(handles=handles, loc='center', ncols=2, frameon=False, fontsize='large')
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(path)


def draw_geometry(path: Path, view: dict, metainfo: dict) -> None:
    """Save a loaded target view's pseudo depth, and the point cloud that stage 2 makes of it."""
    figure = Figure((12, 7), dpi=100, layout='constrained')
    left, right = (figure.add_subplot(2, 2, number) for number in (1, 2))
    left.imshow(view['img'][..., ::-1])
    depth = np.ma.masked_equal(view['depth'], 0)
    shown = right.imshow(depth, 'turbo_r', LogNorm(3, 80))
    bar = figure.colorbar(shown, label='metres', shrink=0.8, ticks=[5, 10, 20, 40, 80], format='%d')
    bar.minorticks_off()
    for axes, title in (left, 'Target image'), (right, 'Pseudo depth'):
        axes.set(title=title, xticks=[], yticks=[])

    pixels = np.flatnonzero((view['depth'] > 0) & (view['depth'] < 50))
    x, y, z = back_project(view['depth'], view['intrinsics'], pixels).T
    spans = [np.ptp(axis) if len(axis) > 1 else 1 for axis in (x, z, y)]
    paints = {
        'Point cloud, to 50 m': view['img'].reshape(-1, 3)[pixels, ::-1] / 255,
        'With its pseudo labels': _colours(metainfo)[view['pseudo_labels'].ravel()[pixels]],
    }
    for number, (title, paint) in enumerate(paints.items(), 3):
        cloud = figure.add_subplot(2, 2, number, projection='3d', elev=14, azim=-80)
        cloud.scatter(x, z, -y, c=paint, s=3, linewidths=0, depthshade=False)
        cloud.set_title(title)
        cloud.set_box_aspect(spans, zoom=1.25)  # type: ignore[arg-type,call-arg]
        cloud.set_axis_off()
    figure.savefig(path)
