"""Drawing that both modalities share. Colours are RGB bytes, in an array's last axis."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from torch import Tensor

Colour = Sequence[int]
Panels = Mapping[str, np.ndarray]
"""(H, W, 3) pictures by title."""

UNLABELLED = 0, 0, 0
# These differ in lightness too, so that no reader needs to tell red from green.
RIGHT, WRONG, UNSCORED = (200, 200, 200), (178, 24, 43), (255, 255, 255)
ERROR_KEYS = {'right': RIGHT, 'wrong': WRONG}
DEPTH_MAP, DEPTH_RANGE = 'turbo_r', (3, 80)


class Canvas:
    """One scan or image, on which a value for each of its points or pixels can be drawn."""

    depth: np.ndarray | None = None

    def input(self) -> np.ndarray:
        """A picture of the sample itself."""
        raise NotImplementedError

    def draw(self, colours: np.ndarray) -> np.ndarray:
        """A picture with these colours for the points or pixels."""
        raise NotImplementedError

    def first(self, values: Tensor) -> np.ndarray:
        """This sample's part of the values of a batch that starts with it."""
        raise NotImplementedError

    def predicted(self, logits: Tensor) -> np.ndarray:
        """This sample's classes, from the logits of such a batch."""
        return self.first(logits.argmax(1))


def label_colours(labels: np.ndarray, palette: Sequence[Colour]) -> np.ndarray:
    """Each label's colour. One of no class, such as 255, is black."""
    table = np.array([*palette, UNLABELLED], np.uint8)
    return table[np.where((labels >= 0) & (labels < len(palette)), labels, len(palette))]


def error_colours(predicted: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """Grey where right and red where wrong (CVKD-UDA's Fig. 3). White has no true label."""
    outcomes = np.where((truth >= 0) & (truth < classes), predicted != truth, 2)
    return label_colours(outcomes, (RIGHT, WRONG, UNSCORED))


def depth_colours(metres: np.ndarray, span: tuple[float, float] = DEPTH_RANGE) -> np.ndarray:
    """Red for near to blue for far, on a log scale over ``span``. Black has no depth."""
    known = np.isfinite(metres) & (metres > 0)
    shares = LogNorm(*span, clip=True)(np.where(known, metres, span[0]).ravel())
    colours = colormaps[DEPTH_MAP](shares.reshape(metres.shape), bytes=True)[..., :3]
    return colours * known[..., None]


def share_colours(shares: np.ndarray) -> np.ndarray:
    """Violet for 0 to yellow for 1: a confidence, or a weight."""
    return colormaps['viridis'](np.asarray(shares, np.float32), bytes=True)[..., :3]


def plain(text: object) -> str:
    """``text`` for a matplotlib title or label, where ``$x$`` would otherwise be a formula."""
    return str(text).replace('$', r'\$')


def class_keys(metainfo: Mapping[str, Any]) -> dict[str, Colour]:
    """A data set's colours by class name."""
    return dict(zip(metainfo['classes'], metainfo['palette'], strict=True))


def add_legend(parent: Axes | Figure, keys: Mapping[str, Colour], **options: Any) -> None:
    """Add a patch for each named colour. ``options`` are those of matplotlib's ``legend``."""
    patches = [Patch(color=to_hex(tuple(np.divide(colour, 255)))) for colour in keys.values()]
    legend = parent.legend(patches, ['-'] * len(keys), frameon=False, **options)
    # Named afterwards, as matplotlib drops a label that starts with an underscore.
    for text, name in zip(legend.get_texts(), keys, strict=True):
        text.set_text(plain(name))


def show(axes: Axes, title: str, picture: np.ndarray) -> None:
    """Fill ``axes`` with a picture."""
    axes.imshow(picture)
    axes.set(title=plain(title), xticks=[], yticks=[])
    axes.spines[:].set_color('0.8')


def sheet(rows: Sequence[Panels], keys: Mapping[str, Colour] | None = None) -> Figure:
    """Rows of titled pictures, 400 pixels wide each, above a legend."""
    columns = max(map(len, rows))
    heights = [
        0.4 + 4 * min(max(len(picture) / picture.shape[1] for picture in row.values()), 1.5)
        for row in rows
    ]
    per_line = 2 * columns
    below = 0.1 + 0.25 * -(-len(keys) // per_line) if keys else 0
    figure = Figure((4.1 * columns, sum(heights) + below), dpi=100, layout='constrained')
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for line, row in enumerate(rows):
        for column, (title, picture) in enumerate(row.items()):
            show(figure.add_subplot(grid[line, column]), title, picture)
    if keys:
        add_legend(figure, keys, loc='outside lower center', ncols=per_line)
    return figure


def render(figure: Figure) -> np.ndarray:
    """The figure's (H, W, 3) pixels."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def encode(picture: np.ndarray | Figure, kind: str = 'png', **options: Any) -> bytes:
    """The content of an image file. ``kind`` and ``options`` are Pillow's."""
    pixels = render(picture) if isinstance(picture, Figure) else picture
    Image.fromarray(pixels).save(content := io.BytesIO(), kind, **options)
    return content.getvalue()
