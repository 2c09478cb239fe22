"""Charts that set the two domains side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..pictures import plain
from .findings import printable

COLOURS = {'source': '#0072b2', 'target': '#e69f00'}


def panels(*titles: tuple[str, str, str], height: float = 3.6) -> tuple[Figure, list[Axes]]:
    """A row of charts, each with its title and the labels of its x and y axes."""
    figure = Figure((5.2 * len(titles), height), dpi=100, layout='constrained')
    row = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, (title, across, up) in zip(row, titles, strict=True):
        axes.set(title=title, xlabel=across, ylabel=up, axisbelow=True)
        axes.spines[['top', 'right']].set_visible(False)
        axes.grid(color='0.92')
    return figure, row


def histograms(
    axes: Axes, values: Mapping[str, np.ndarray | Sequence[float]], edges: np.ndarray
) -> None:
    """Each domain's values, as shares per bin."""
    for name, each in values.items():
        steps(axes, name, np.histogram(each, edges)[0] / max(len(each), 1), edges)


def steps(axes: Axes, name: str, heights: np.ndarray, edges: np.ndarray) -> None:
    axes.stairs(heights, edges, fill=True, color=COLOURS[name], alpha=0.25)
    axes.stairs(heights, edges, color=COLOURS[name], label=name)
    axes.legend(frameon=False)


def class_chart(classes: Sequence[str], shares: Mapping[str, np.ndarray]) -> Figure:
    """Bars on a log scale, each with its figure."""
    height = min(1.4 + 0.24 * len(classes) * len(shares), 60)
    figure, (axes,) = panels(('Class shares', '% of labels, log scale', ''), height=height)
    figure.set_figwidth(7)
    least = min(values[values > 0].min() for values in shares.values()) * 100 / 3
    rows, width = np.arange(len(classes)), 0.8 / len(shares)
    for number, (name, values) in enumerate(shares.items()):
        places, lengths = rows + (number + 0.5) * width - 0.4, np.maximum(100 * values - least, 0)
        bars = axes.barh(places, lengths, width, left=least, color=COLOURS[name], label=name)
        axes.bar_label(bars, [f'{100 * v:.3g}' if v else 'none' for v in values], padding=3)
    axes.set(xscale='log', xlim=(least, 300), ylim=(len(classes) - 0.5, -0.5))
    axes.set_yticks(rows, [plain(printable(name)[:40]) for name in classes])
    axes.xaxis.set_major_formatter('{x:g}')
    figure.legend(frameon=False, loc='outside lower center', ncols=2)
    return figure
