"""From the fields of a file in any format to x, y, z in metres from the sensor, and intensity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError, as_list, check_choice, check_number
from .cloud_formats import READERS
from .scan_layout import FAR, range_fault

SUFFIXES = ('.bin', *READERS)
MAX_COLUMNS = 64
MAX_INTENSITY = 65_535
"""No sensor reports more than 16 bits. A larger number is junk, and could overflow a network."""
SENSOR_HEIGHT = 1.75
"""Metres over the ground at which ``origin='estimate'`` puts the sensor, as on a car."""

_INTENSITY = ('intensity', 'scalar_intensity', 'reflectivity', 'reflectance', 'remission', 'i')
_FLOAT32_REACH = 2**18
"""Past this many metres, float32 has steps of 3 cm."""

Fields = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class ScanFormat:
    """What scan files do not say of themselves.

    Args:
        columns: Of ``.bin`` and plain ``.npy`` files: a count, or names such as
            ``['x', 'y', 'z', 'intensity', 'label']``. By default a ``.bin`` has 4 and a
            ``.pcd.bin`` 5, and the first four are x, y, z and intensity.
        intensity_max: The value that becomes 1, or one for each suffix. By default 8-bit and
            16-bit integers are divided by their largest value, and other types are left alone.
        unit: Metres per unit of x, y and z.
        origin: Where the sensor is, in the file's coordinates, or ``'estimate'``.
    """

    columns: int | Sequence[str] | None = None
    intensity_max: float | Mapping[str, float] | None = None
    unit: float = 1.0
    origin: Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.columns, list | tuple):
            names = [str(name).lower() for name in self.columns]
            if any(names.count(axis) != 1 for axis in 'xyz'):
                raise InputError(f'columns must name x, y and z once each, not {self.columns}.')
        elif self.columns is not None:
            check_number('columns', self.columns, 3, MAX_COLUMNS, whole=True)
        for suffix, scale in self._scales().items():
            check_choice('each key of intensity_max', f'.{suffix}', SUFFIXES)
            check_number('intensity_max', scale, 1e-6)
        check_number('unit', self.unit, 1e-6)
        if self.origin not in (None, 'estimate'):
            if len(as_list(self.origin)) != 3:
                raise InputError(f"origin must be (x, y, z) or 'estimate', not {self.origin!r}.")
            for value in as_list(self.origin):
                check_number('each of origin', value, -1e12)

    def _scales(self) -> Mapping[str, float]:
        if isinstance(self.intensity_max, Mapping):
            return self.intensity_max
        kinds = [] if self.intensity_max is None else SUFFIXES
        return {suffix[1:]: self.intensity_max for suffix in kinds}  # type: ignore[misc]

    @property
    def moves(self) -> bool:
        return self.origin is not None or self.unit != 1

    def width(self, path: str | Path) -> int:
        """The values per point of a ``.bin`` file."""
        if self.columns is None:
            return 5 if str(path).lower().endswith('.pcd.bin') else 4
        return self.columns if isinstance(self.columns, int) else len(self.columns)

    def named(self, values: np.ndarray, path: str | Path) -> Fields:
        """The fields of (P, C) values."""
        if not isinstance(self.columns, list | tuple):
            return dict(zip(('x', 'y', 'z', 'intensity'), values.T, strict=False))
        if len(self.columns) != values.shape[1]:
            raise InputError(
                f'{path} has {values.shape[1]} columns, but `columns` names {len(self.columns)}. '
                'Name each of them.'
            )
        return {str(name).lower(): v for name, v in zip(self.columns, values.T, strict=True)}

    def points(self, fields: Fields, path: str | Path) -> np.ndarray:
        """(P, 4) float32 points, with an intensity of 0 where the file's is missing or junk."""
        if any(axis not in fields for axis in 'xyz'):
            raise InputError(f'{path} has the fields {list(fields)}. Save it with x, y and z.')
        points = np.zeros((len(fields['x']), 4), np.float32)
        axes = [fields[axis] for axis in 'xyz']
        with np.errstate(over='ignore', invalid='ignore'):
            for column, values in enumerate(self._moved(axes, path) if self.moves else axes):
                points[:, column] = values
            if (intensity := intensity_of(fields)) is not None:
                points[:, 3] = intensity
                points[~(np.abs(points[:, 3]) <= MAX_INTENSITY), 3] = 0
                points[:, 3] /= self._scales().get(suffix_of(path)[1:]) or full_scale(intensity)
        # An even sample is enough to pass a sound scan.
        if range_fault(points[:: max(len(points) // 2000, 1)]) and range_fault(points):
            raise InputError(
                f"{path} holds {FAR}. For map coordinates, set the data set's `origin` to the "
                "sensor's (x, y, z) or to 'estimate'. For millimetres, set its `unit` to 0.001."
            )
        return points

    def _moved(self, axes: list[np.ndarray], path: str | Path) -> np.ndarray:
        """(3, P) metres from the sensor. Map coordinates need float64 until the origin is off."""
        xyz = np.array(axes, np.float64) * self.unit
        real = np.isfinite(xyz).all(0) & xyz.any(0)
        if self.origin is None or not real.any():
            return xyz
        centre = np.median(xyz[:, real], axis=1)
        if axes[0].dtype.str[1:] == 'f4' and np.abs(centre).max() > _FLOAT32_REACH:
            raise InputError(
                f'{path} holds map coordinates as float32, which has rounded them by centimetres '
                'or more. Save it again from the original, as float64 or relative to the sensor.'
            )
        if self.origin == 'estimate':
            # Returns crowd round a sensor, and the lowest of the near ones are the ground.
            distance = np.hypot(*(xyz[:2, real] - centre[:2, None]))
            near = xyz[2, real][distance <= np.median(distance)]
            centre[2] = np.quantile(near, 0.1) + SENSOR_HEIGHT
        else:
            centre = np.array(self.origin, float) * self.unit
        # The placeholder (0, 0, 0) stays one.
        return np.where(real, xyz - centre[:, None], xyz)


def suffix_of(path: str | Path) -> str:
    return '.' + str(path).rpartition('.')[2].lower()


def intensity_of(fields: Fields) -> np.ndarray | None:
    return next((fields[name] for name in _INTENSITY if name in fields), None)


def full_scale(intensity: np.ndarray) -> int:
    """The value that an intensity's type makes the brightest."""
    return {'u1': 255, 'u2': 65_535}.get(intensity.dtype.str[1:], 1)
