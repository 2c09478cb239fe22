"""What is odd about a domain's unit, axes or origin."""

from collections.abc import Iterator

from .sensor import Sensor

_REACHES = 1, 100
_HEIGHTS = 0.15, 4
_MAX_TILT = 5


def frame_fault(name: str, sensor: Sensor) -> str | None:
    """Why scans do not look like metres from a sensor with z up. Nothing can be advised on such."""
    if not _REACHES[0] <= sensor.reach <= _REACHES[1]:
        return (
            f"Half of the {name}'s points lie within {sensor.reach:,.3g} m of the origin, where "
            'about 10 is usual. They must be in metres from the sensor, not in another unit or in '
            "a map's coordinates: set a ScanFolder's `unit` or `origin`."
        )
    if sensor.flat_axis != 'z':
        return (
            f"The {name}'s scans are thinnest along {sensor.flat_axis}, so that seems to be their "
            'vertical. Swap the axes, so that z points up.'
        )
    if sensor.height is not None and sensor.height < -_HEIGHTS[0]:
        return (
            f"The {name}'s ground is {-sensor.height:.2f} m above the origin, so z seems to point "
            'down. Turn the scans over, or move their origin to the sensor.'
        )
    return None


def mounting_warnings(name: str, sensor: Sensor) -> Iterator[str]:
    if sensor.height is None or sensor.tilt is None:
        return
    if sensor.height < _HEIGHTS[0]:
        yield (
            f"The {name}'s origin is on the ground. Beams and LaserMix need it at the sensor: "
            "set a ScanFolder's `origin` to (0, 0, the sensor's height)."
        )
    elif sensor.height > _HEIGHTS[1]:
        yield (
            f"The {name}'s sensor seems to be {sensor.height:.1f} m over the ground. Unless it is "
            "on a mast, the scans are not in metres: set a ScanFolder's `unit`."
        )
    if sensor.tilt > _MAX_TILT:
        yield (
            f"The {name}'s ground leans by {sensor.tilt:.0f} degrees. If the sensor is tilted, "
            'level the scans, as the model takes z for height.'
        )
