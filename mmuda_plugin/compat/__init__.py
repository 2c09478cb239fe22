"""Makes the frozen OpenMMLab releases run today. Importing this package applies the patches.

Each module mends one upstream defect, and nothing outside this package patches anything.
"""

from . import checkpoints, config_bases, hub, mmcv_ops, pretrained

mmcv_ops.patch()
checkpoints.patch()
config_bases.patch()
hub.patch()
pretrained.patch()
