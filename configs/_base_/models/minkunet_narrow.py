_base_ = 'minkunet34.py'

model = dict(
    data_preprocessor=dict(voxel_size=0.1, features=['one', 'range', 'z']),
    backbone=dict(
        stem_channels=16, stem_kernel=3, channels=[16, 32, 48, 64, 48, 32, 16, 16], blocks=[1] * 8
    ),
    decode_head=dict(channels=16, num_classes=6),
)
