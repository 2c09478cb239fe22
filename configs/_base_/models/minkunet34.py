model = dict(
    type='MinkUNet',
    data_preprocessor=dict(type='VoxelPreprocessor', voxel_size=0.05, features=['x', 'y', 'z']),
    backbone=dict(type='MinkUNet34', in_channels=3),
    decode_head=dict(type='MinkUNetHead', channels=96, num_classes=19, dropout_ratio=0),
)
