"""Procedural streets, a ray caster, and sensors that write the real data sets' formats."""

from .lidar import Lidar, Scan, scan
from .raycast import Hits, cast
from .scan_files import write_scans
from .scene import Label, Scene, SceneBuilder, Shape
from .street import make_street

__all__ = [
    'Hits',
    'Label',
    'Lidar',
    'Scan',
    'Scene',
    'SceneBuilder',
    'Shape',
    'cast',
    'make_street',
    'scan',
    'write_scans',
]
