"""Procedural streets, a ray caster, and sensors that write the real data sets' formats."""

from .camera import Camera, Picture, render
from .image_files import write_images
from .lidar import Lidar, Scan, scan
from .raycast import Hits, cast
from .scan_files import write_scans
from .scene import Label, Scene, SceneBuilder, Shape
from .street import make_street
from .town import make_town

__all__ = [
    'Camera',
    'Hits',
    'Label',
    'Lidar',
    'Picture',
    'Scan',
    'Scene',
    'SceneBuilder',
    'Shape',
    'cast',
    'make_street',
    'make_town',
    'render',
    'scan',
    'write_images',
    'write_scans',
]
