"""Measure a LiDAR domain, and draw two of them side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ..engine.file_checks import map_in_threads
from ..lidar.densities import RING_WIDTH, RINGS, ring_of
from ..lidar.scans import points_of
from ..lidar.sensor import ANGLE_STEP, Sensor, measure_sensor, returns_of
from ..lidar.voxelize import first_points, usable_rows
from . import charts
from .reading import Part

_QUANTILES = (np.arange(1000) + 0.5) / 1000


class Domain(NamedTuple):
    """Means over a sample of scans, before augmentation and translation.

    Attributes:
        rings: By voxel size, (RINGS + 1,) voxels in each 10 m ring, and last those beyond.
        intensities: Evenly spaced quantiles of each scan, joined.
        stated_beams: How many beams the translator takes the data set to have.
    """

    scans: int
    points: float
    rings: dict[float, np.ndarray]
    intensities: np.ndarray
    sensor: Sensor
    stated_beams: int | None

    def voxels(self, size: float) -> float:
        return float(self.rings[round(size, 6)].sum())

    @property
    def intensity_span(self) -> list[float]:
        return np.quantile(self.intensities, [0.01, 0.99]).tolist()


def measure(part: Part, samples: int, sizes: Sequence[float]) -> Domain | None:
    """``None`` if the scans are nearly empty."""
    sizes, picks = sorted({round(size, 6) for size in sizes}), part.spread(samples)
    counts, rings, intensities = [], [], []

    def one(index: int) -> tuple:
        points = returns_of(points_of(part.dataset.load(index)))
        firsts = (points[first_points(points, size)] for size in sizes)
        return points, [np.bincount(ring_of(first), minlength=RINGS + 1) for first in firsts]

    def scans() -> Iterator[np.ndarray]:
        for points, by_size in map_in_threads(one, picks, f'Measuring the {part.name}'):
            if len(points):
                counts.append(len(usable_rows(points)))
                rings.append(by_size)
                intensities.append(np.quantile(np.nan_to_num(points[:, 3]), _QUANTILES))
                yield points

    if (sensor := measure_sensor(scans())) is None:
        return None
    by_size = dict(zip(sizes, np.mean(rings, axis=0), strict=True))
    stated = getattr(part.dataset, 'beams', None)
    return Domain(
        len(counts), float(np.mean(counts)), by_size, np.concatenate(intensities), sensor, stated
    )


def voxel_chart(domains: Mapping[str, Domain], marks: Mapping[str, float]) -> Figure:
    """CVKD-UDA's Fig. 4 (a, b), as curves. ``marks`` are the sizes of the two views."""
    figure, (axes,) = charts.panels(
        ('Voxels per scan', 'voxel size in metres, log scale', 'mean voxels'), height=4.2
    )
    figure.set_figwidth(7)
    for name, domain in domains.items():
        counts = [domain.voxels(size) for size in domain.rings]
        axes.plot(list(domain.rings), counts, '.-', color=charts.COLOURS[name], label=name)
    axes.set(xscale='log', ylim=(0, None))
    axes.set_xticks(ticks := [0.025, 0.05, 0.1, 0.2, 0.5, 1, 2], [f'{tick:g}' for tick in ticks])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter('{x:,.0f}')
    for (name, size), style in zip(marks.items(), ('--', ':'), strict=False):
        axes.axvline(size, color='0.4', linestyle=style, label=f'suggested {name}, {size:g} m')
    axes.legend(frameon=False)
    return figure


def range_chart(domains: Mapping[str, Domain], size: float) -> Figure:
    figure, (axes,) = charts.panels(
        (f'Density by range, in {size:g} m voxels', 'horizontal range in metres', 'voxels per ring')
    )
    figure.set_figwidth(7)
    for name, domain in domains.items():
        charts.steps(axes, name, domain.rings[size][:RINGS], np.arange(RINGS + 1) * RING_WIDTH)
    axes.set_yscale('symlog', linthresh=10)
    axes.set_ylim(0, 2 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter('{x:,.0f}')
    return figure


def sensor_chart(domains: Mapping[str, Domain]) -> Figure:
    figure, (beams, heights, intensity) = charts.panels(
        ('Beams', 'points, scaled to the fullest bin', 'inclination in degrees'),
        ('Sensor height', 'metres over the ground', 'share of scans'),
        ('Intensity', 'as the model would get it', 'share of points'),
        height=4.8,
    )
    sensors = {name: domain.sensor for name, domain in domains.items()}
    ends = [end for sensor in sensors.values() for end in sensor.inclination]
    # Back to back, as one domain's beams would hide the other's.
    for name, sensor in sensors.items():
        starts = np.arange(0, len(sensor.elevations), 10)
        counts = np.add.reduceat(sensor.elevations, starts)
        beams.stairs(
            counts / counts.max() * (-1 if name == 'source' else 1),
            np.r_[starts, starts[-1] + 10] * ANGLE_STEP - 90,
            orientation='horizontal',
            fill=True,
            color=charts.COLOURS[name],
            label=f'{name}: {sensor.beams or "no distinct"} beams',
        )
    span = max(ends) - min(ends) + 1
    beams.set(xticks=[], xlim=(-1, 1), ylim=(min(ends) - 0.03 * span, max(ends) + 0.13 * span))
    beams.legend(frameon=False, ncols=2, loc='upper center')
    if found := {name: sensor.heights for name, sensor in sensors.items() if sensor.heights}:
        every = np.concatenate(list(found.values()))
        charts.histograms(heights, found, np.linspace(every.min() - 0.3, every.max() + 0.3, 41))
    else:
        heights.text(0.5, 0.5, 'no ground found', ha='center')
    spans = [domain.intensity_span for domain in domains.values()]
    edges = np.histogram_bin_edges(np.ravel(spans), 25)
    charts.histograms(intensity, {name: d.intensities for name, d in domains.items()}, edges)
    return figure
