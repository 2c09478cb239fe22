"""A scan from above: its ground truth, and each model's predictions and errors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

_RIGHT, _WRONG = (0.78, 0.78, 0.78), (0.85, 0.1, 0.1)


def draw_comparison(
    path: Path,
    points: np.ndarray,
    truth: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    metainfo: dict,
) -> None:
    """Save a PNG of (P, 3+) points, with (P,) labels and a column for each named prediction."""
    palette = np.array(metainfo['palette']) / 255
    # Low points go first, so that high ones cover them.
    order = np.argsort(points[:, 2])
    order = order[truth[order] < len(palette)]

    def draw(axes: Axes, title: str, colours: np.ndarray) -> None:
        axes.scatter(points[order, 0], points[order, 1], s=1, c=colours, linewidths=0)
        axes.set(title=title, xlim=(-24, 24), ylim=(-18, 18), aspect='equal', xticks=[], yticks=[])

    figure = Figure((4.6 * (1 + len(predictions)), 7.6), dpi=110, layout='constrained')
    top, bottom = figure.subplots(2, 1 + len(predictions))
    draw(top[0], 'Ground truth (48 m across)', palette[truth[order]])
    for column, (title, labels) in enumerate(predictions.items(), 1):
        wrong = labels[order] != truth[order]
        draw(top[column], title, palette[labels[order]])
        errors = np.where(wrong[:, None], _WRONG, _RIGHT)
        draw(bottom[column], f'Errors: {wrong.mean():.0%} of this scan', errors)

    keys = [*zip(metainfo['classes'], palette, strict=True), ('right', _RIGHT), ('wrong', _WRONG)]
    handles = [Patch(color=to_hex(colour), label=name) for name, colour in keys]
    bottom[0].legend(handles=handles, loc='center', frameon=False, fontsize='large')
    bottom[0].set_axis_off()
    figure.savefig(path)
