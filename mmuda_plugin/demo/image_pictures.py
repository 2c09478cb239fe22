"""The image demo's pictures. Images come as (H, W, 3) BGR."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ..image.ganda.cloud import back_project
from ..image.pictures import photo
from ..pictures import DEPTH_MAP, DEPTH_RANGE, add_legend, class_keys, label_colours, show


def draw_predictions(
    path: Path,
    image: np.ndarray,
    truth: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    metainfo: dict,
) -> None:
    """Save an image, its (1, H, W) labels and up to three named predictions."""
    figure = Figure((12, 6), dpi=100, layout='constrained')
    top, bottom = figure.subplots(2, 3)
    panels = {'Target image': photo(image)}
    for title, labels in {'Ground truth': truth, **predictions}.items():
        panels[title] = label_colours(labels[0], metainfo['palette'])
    for axes, (title, panel) in zip([*top[:2], *bottom], panels.items(), strict=False):
        show(axes, title, panel)
    add_legend(top[2], class_keys(metainfo), loc='center', ncols=2, fontsize='large')
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(path)


def draw_geometry(path: Path, view: dict, metainfo: dict) -> None:
    """Save a loaded target view's pseudo depth, and the point cloud that stage 2 makes of it."""
    figure = Figure((12, 7), dpi=100, layout='constrained')
    left, right = (figure.add_subplot(2, 2, number) for number in (1, 2))
    left.imshow(photo(view['img']))
    depth = np.ma.masked_equal(view['depth'], 0)
    shown = right.imshow(depth, DEPTH_MAP, LogNorm(*DEPTH_RANGE))
    bar = figure.colorbar(shown, label='metres', shrink=0.8, ticks=[5, 10, 20, 40, 80], format='%d')
    bar.minorticks_off()
    for axes, title in (left, 'Target image'), (right, 'Pseudo depth'):
        axes.set(title=title, xticks=[], yticks=[])

    pixels = np.flatnonzero((view['depth'] > 0) & (view['depth'] < 50))
    x, y, z = back_project(view['depth'], view['intrinsics'], pixels).T
    spans = [np.ptp(axis) if len(axis) > 1 else 1 for axis in (x, z, y)]
    paints = {
        'Point cloud, to 50 m': photo(view['img']),
        'With its pseudo labels': label_colours(view['pseudo_labels'], metainfo['palette']),
    }
    for number, (title, paint) in enumerate(paints.items(), 3):
        cloud = figure.add_subplot(2, 2, number, projection='3d', elev=14, azim=-80)
        colours = paint.reshape(-1, 3)[pixels] / 255
        cloud.scatter(x, z, -y, c=colours, s=3, linewidths=0, depthshade=False)
        cloud.set_title(title)
        cloud.set_box_aspect(spans, zoom=1.25)  # type: ignore[arg-type,call-arg]
        cloud.set_axis_off()
    figure.savefig(path)
