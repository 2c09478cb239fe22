"""Unsupervised domain adaptation of semantic segmentation, for OpenMMLab."""

from importlib import import_module

__version__ = '0.1.0'


def register_all_modules() -> None:
    """Make every component of the plugin, and ``mmuda_plugin::`` bases, usable in configs."""
    import_module('mmuda_plugin.lidar')
    import_module('mmuda_plugin.image')
