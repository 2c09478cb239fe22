"""Mixes of a labelled source scan with a pseudo-labelled target scan, for ``SelfTraining``."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from mmengine.registry import MODELS
from scipy.spatial.transform import Rotation
from torch import nn

from ..errors import InputError, as_list, check_choice, check_number
from ..uda import PseudoLabels
from .batch import VoxelBatch
from .remix import Cloud, clouds, joined, labelled

LabelsOf = Callable[[Cloud], np.ndarray]
"""The (P,) labels of a cloud's points, with -1 where there is none to trust."""


def laser_bands(points: np.ndarray, count: int, low: float, high: float) -> np.ndarray:
    """(P,) band of each point, among ``count`` equal ones from ``high`` degrees down to ``low``.

    A band includes its upper edge, and the outer two take all that lies beyond them.
    """
    inclination = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
    return np.floor((high - inclination) / (high - low) * count).clip(0, count - 1).astype(int)


def _yaw(angle: float) -> np.ndarray:
    return Rotation.from_euler('z', angle).as_matrix()


def _heading(cloud: Cloud) -> float:
    x, y = cloud.points[:, :2].T
    return float(np.angle(np.exp(1j * np.arctan2(y, x)).sum()))


class ScanMixer(nn.Module):
    """Mixes the n-th source scan with the n-th target scan. A subclass says how.

    Args:
        align: Whether the source is first turned to lie where the target does. Scans that were
            cut to a wedge would otherwise seldom meet.
    """

    def __init__(self, align: bool) -> None:
        super().__init__()
        check_choice(f'{type(self).__name__}: align', align, (True, False))
        self.align = align

    def mix(self, source: Cloud, target: Cloud, labels_of: LabelsOf) -> Cloud:
        raise NotImplementedError

    def forward(self, source: Any, target: VoxelBatch, pseudo: PseudoLabels) -> VoxelBatch:
        known = (source.labels != source.ignore_index).float()
        table = PseudoLabels(
            torch.cat([source.labels, pseudo.labels]), torch.cat([known, pseudo.weights])
        )

        # Only a mixer that goes by the labels waits for the device.
        @cache
        def on_host() -> np.ndarray:
            return table.labels.where(table.weights > 0, -1).cpu().numpy()

        sources, targets = clouds(source, target)
        pairs = list(zip(itertools.cycle(sources), targets))
        if self.align:
            pairs = [(a.mapped(_yaw(_heading(b) - _heading(a))), b) for a, b in pairs]
        scans = [self.mix(*pair, lambda cloud: on_host()[cloud.rows]) for pair in pairs]
        return labelled(target, scans, table)


@MODELS.register_module()
class LaserMix(ScanMixer):
    """Even bands of inclination from the target, and odd ones from the source (Kong et al., 2023).

    Args:
        bands: The counts of bands, of which one is drawn for each pair.
        inclination: The lowest and highest beam, in degrees.
    """

    def __init__(
        self,
        *,
        bands: Sequence[int] = (3, 4, 5, 6),
        inclination: Sequence[float] = (-25, 3),
        align: bool = False,
    ) -> None:
        super().__init__(align)
        self.bands, self.inclination = as_list(bands), as_list(inclination)
        for count in self.bands or [bands]:
            check_number('LaserMix: each of bands', count, 2, whole=True)
        for angle in self.inclination:
            check_number('LaserMix: each of inclination', angle, -90, 90)
        if len(self.inclination) != 2 or self.inclination[0] >= self.inclination[1]:
            raise InputError(f'LaserMix: inclination must be (low, high), not {inclination}.')

    def mix(self, source: Cloud, target: Cloud, labels_of: LabelsOf) -> Cloud:
        count = np.random.choice(self.bands)
        return joined(
            *(
                cloud.where(laser_bands(cloud.points, count, *self.inclination) % 2 == parity)
                for parity, cloud in enumerate((target, source))
            )
        )


@MODELS.register_module()
class PolarMix(ScanMixer):
    """Adds half a turn of the source, and its objects at three angles (Xiao et al., 2022).

    Args:
        instance_classes: The numbers of the classes that are pasted.
        swap_prob: The chance that the half turn is swapped.
    """

    def __init__(
        self, *, instance_classes: Sequence[int], swap_prob: float = 0.5, align: bool = False
    ) -> None:
        super().__init__(align)
        self.instance_classes, self.swap_prob = as_list(instance_classes), swap_prob
        for number in self.instance_classes:
            check_number('PolarMix: each of instance_classes', number, whole=True)
        check_number('PolarMix: swap_prob', swap_prob, 0, 1)

    def mix(self, source: Cloud, target: Cloud, labels_of: LabelsOf) -> Cloud:
        parts = [target]
        if np.random.rand() < self.swap_prob:
            normal = _yaw(np.random.uniform(0, 2 * np.pi))[0]
            kept, swapped = (cloud.points[:, :3] @ normal > 0 for cloud in (target, source))
            parts = [target.where(~kept), source.where(swapped)]
        objects = source.where(np.isin(labels_of(source), self.instance_classes))
        angles = 0, *(np.random.rand(2) + [0, 1]) * 2 * np.pi / 3
        mixed = joined(*parts, *(objects.mapped(_yaw(angle)) for angle in angles))
        return mixed.mapped(np.random.uniform(0.95, 1.05) * _yaw(np.random.uniform(0, 2 * np.pi)))


@MODELS.register_module()
class CoSMix(ScanMixer):
    """Pastes thinned and disturbed classes of one scan into the other (Saltori et al., 2022).

    Args:
        into: ``'target'`` takes half of the source scan's classes, and ``'source'`` all confident
            classes of the target scan. Each has a pass of its own, so that a step can have both.
        class_weights: How likely each source class is drawn: 1 less its frequency. By default,
            the frequencies are the scan's own.
        kept: The share of a class's voxels that is pasted.
        tilt: The largest rotation about each axis, in degrees.
    """

    def __init__(
        self,
        *,
        into: Literal['target', 'source'] = 'target',
        class_weights: Sequence[float] | None = None,
        kept: float = 0.5,
        tilt: float = 9.0,
        align: bool = False,
    ) -> None:
        super().__init__(align)
        check_choice('CoSMix: into', into, ('target', 'source'))
        check_number('CoSMix: kept', kept, 0, 1)
        check_number('CoSMix: tilt', tilt, 0, 180)
        for weight in class_weights or ():
            check_number('CoSMix: each of class_weights', weight, 1e-6)
        self.into, self.class_weights, self.kept, self.tilt = into, class_weights, kept, tilt
        self.pass_name = 'mixed' if into == 'target' else 'reversed'

    def mix(self, source: Cloud, target: Cloud, labels_of: LabelsOf) -> Cloud:
        giver, taker = (source, target) if self.into == 'target' else (target, source)
        labels = labels_of(giver)
        classes, counts = np.unique(labels[labels >= 0], return_counts=True)
        if self.into == 'target':
            classes = self._half_of(classes, counts)
        patches = []
        for number in classes:
            members = np.random.permutation(np.flatnonzero(labels == number))
            patches.append(giver.where(members[: int(self.kept * len(members))]))
        mixed = joined(taker, *(patch.mapped(self._disturbance()) for patch in patches))
        return mixed.mapped(self._disturbance())

    def _half_of(self, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if len(classes) < 2:
            return classes[:0]
        if self.class_weights is None:
            odds = 1 - counts / counts.sum()
        elif classes[-1] < len(self.class_weights):
            odds = np.take(self.class_weights, classes)
        else:
            raise InputError('CoSMix: class_weights needs a number for each class. Or set None.')
        return np.random.choice(classes, len(classes) // 2, replace=False, p=odds / odds.sum())

    def _disturbance(self) -> np.ndarray:
        axes = ''.join(np.random.permutation(list('xyz')))
        turn = Rotation.from_euler(axes, np.random.uniform(-self.tilt, self.tilt, 3), degrees=True)
        return np.random.uniform(0.95, 1.05) * turn.as_matrix()
