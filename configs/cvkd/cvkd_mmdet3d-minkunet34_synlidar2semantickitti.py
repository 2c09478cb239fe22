# mmdet3d's own backbone. Its last two residual blocks are the module decoder.3.1.
_base_ = 'cvkd_minkunet34_synlidar2semantickitti.py'

model = dict(
    student=dict(
        backbone=dict(
            _delete_=True,
            type='MinkUNetBackbone',
            in_channels=3,
            encoder_channels=[32, 64, 128, 256],
            encoder_blocks=[2, 3, 4, 6],
            decoder_channels=[256, 128, 96, 96],
            sparseconv_backend='spconv',
        )
    ),
    objectives=dict(cross_view=dict(adapter_before=['decoder.3.1'])),
)
