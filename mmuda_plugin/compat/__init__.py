"""Makes the frozen OpenMMLab releases run today. Importing this package applies the patches.

Each module mends one upstream defect, and nothing outside this package patches anything.
"""

from . import (
    checkpoint_files,
    checkpoints,
    config_bases,
    config_text,
    cpu_ranks,
    hub,
    mmcv_ops,
    pretrained,
)

mmcv_ops.patch()
checkpoints.patch()
checkpoint_files.patch()
cpu_ranks.patch()
config_bases.patch()
config_text.patch()
hub.patch()
pretrained.patch()
