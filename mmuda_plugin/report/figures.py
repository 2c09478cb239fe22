"""The report's figures, as ``data:`` addresses. They hold no names: those stay text in the page."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image
from sklearn.manifold import TSNE

from .. import pictures
from .probe import Features

# Okabe and Ito's colours, which most colour-blind readers can tell apart. Dashes do the rest.
_COLOURS = '#0072b2', '#e69f00', '#009e73', '#cc79a7', '#000000', '#d55e00', '#56b4e9', '#999999'
_DASHES = (), (4, 1.5), (1, 1.2)
DOMAIN_COLOURS = {'source': (0, 114, 178), 'target': (230, 159, 0)}
_MARKERS: dict[str, dict] = {
    'source': dict(marker='o', linewidths=0),
    'target': dict(marker='x', linewidths=0.9),
}
_MOST_POINTS, _MOST_WIDTH = 300, 640


class Pen(NamedTuple):
    """How a run's curves are drawn. ``dashes`` are in line widths."""

    colour: str
    dashes: tuple[float, ...]

    @classmethod
    def numbered(cls, number: int) -> 'Pen':
        return cls(_COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)])


class Line(NamedTuple):
    """A curve, and the iteration to mark on it."""

    pen: Pen
    values: Mapping[int, float]
    marked: int | None


def _address(kind: str, content: bytes) -> str:
    return f'data:image/{kind};base64,{b64encode(content).decode()}'


def picture(pixels: np.ndarray, *, is_photo: bool = False) -> str:
    """An (H, W, 3) picture, made smaller if need be. Labels' colours are never blended."""
    image, kind = Image.fromarray(pixels), 'jpeg' if is_photo else 'png'
    method = Image.Resampling.LANCZOS if is_photo else Image.Resampling.NEAREST
    image.thumbnail((_MOST_WIDTH, _MOST_WIDTH), method, reducing_gap=None)
    return _address(kind, pictures.encode(np.asarray(image), kind, quality=88))


def chart(lines: Sequence[Line]) -> str:
    """Values against the iteration. A long curve is shown by the means of its stretches."""
    figure = Figure((4.2, 2.8))
    axes = figure.add_axes((0.15, 0.16, 0.81, 0.8))
    for pen, values, marked in lines:
        points = np.array(sorted(values.items()))
        stretches = np.array_split(points, min(len(points), _MOST_POINTS))
        steps, means = np.array([stretch.mean(0) for stretch in stretches]).T
        dots = 'o' if len(points) <= 12 else ''
        axes.plot(steps, means, color=pen.colour, ls=(0, pen.dashes), lw=1.6, marker=dots, ms=4)
        if marked is not None and marked in values:
            axes.plot(marked, values[marked], 'o', ms=10, mfc='none', mec=pen.colour, clip_on=False)
    axes.set(xlabel='iteration', xlim=(0, 1.03 * max(1, *(max(line.values) for line in lines))))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(color='0.92')
    axes.spines[['top', 'right']].set_visible(False)
    with rc_context({'svg.hashsalt': 'mmuda'}):
        figure.savefig(content := io.BytesIO(), format='svg', metadata={'Date': None})
    return _address('svg+xml', content.getvalue())


def embedding(
    features: Mapping[str, Features], palette: Sequence[pictures.Colour], seed: int
) -> dict[str, str]:
    """One t-SNE of the domains' features (CVKD-UDA's Fig. 6), by ``'class'`` and ``'domain'``."""
    vectors = np.concatenate([part.vectors for part in features.values()])
    perplexity = min(30, (len(vectors) - 1) / 3)
    # A start from the principal components would divide by zero if the features had collapsed.
    start = 'pca' if np.ptp(vectors, axis=0).any() else 'random'
    places = TSNE(perplexity=perplexity, init=start, random_state=seed).fit_transform(vectors)
    ends = np.cumsum([len(part.vectors) for part in features.values()])
    addresses = {}
    for by in 'class', 'domain':
        figure = Figure((4, 4), dpi=130)
        axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        for (domain, part), xy in zip(features.items(), np.split(places, ends), strict=False):
            colours = pictures.label_colours(part.classes, palette) / 255
            if by == 'domain':
                colours[:] = np.divide(DOMAIN_COLOURS[domain], 255)
            axes.scatter(xy[:, 0], xy[:, 1], s=12, c=colours, alpha=0.85, **_MARKERS[domain])
        addresses[by] = picture(pictures.render(figure))
    return addresses
