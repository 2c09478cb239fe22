"""A scan from above: its ground truth, and each model's predictions and errors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..lidar.pictures import Window, top_view
from ..pictures import ERROR_KEYS, add_legend, class_keys, error_colours, label_colours, show


def draw_comparison(
    path: Path,
    points: np.ndarray,
    truth: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    metainfo: dict,
) -> None:
    """Save a PNG of (P, 3+) points, with (P,) labels and a column for each named prediction."""
    palette = metainfo['palette']
    scored = truth < len(palette)

    def draw(axes: Axes, title: str, colours: np.ndarray) -> None:
        show(axes, title, top_view(points[scored], colours[scored], Window(width=48)))

    figure = Figure((4.6 * (1 + len(predictions)), 7.6), dpi=110, layout='constrained')
    top, bottom = figure.subplots(2, 1 + len(predictions))
    draw(top[0], 'Ground truth (48 m across)', label_colours(truth, palette))
    for column, (title, labels) in enumerate(predictions.items(), 1):
        draw(top[column], title, label_colours(labels, palette))
        wrong, errors = (labels != truth)[scored].mean(), error_colours(labels, truth, len(palette))
        draw(bottom[column], f'Errors: {wrong:.0%} of this scan', errors)

    add_legend(bottom[0], class_keys(metainfo) | ERROR_KEYS, loc='center', fontsize='large')
    bottom[0].set_axis_off()
    figure.savefig(path)
