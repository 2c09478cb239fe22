# As in ProDA's code, torchvision's weights go into a Caffe-style ResNet, which reads RGB / 255.
model = dict(
    type='EncoderDecoder',
    data_preprocessor=dict(
        type='SegDataPreProcessor',
        mean=[0.0, 0.0, 0.0],
        std=[255.0, 255.0, 255.0],
        bgr_to_rgb=True,
        pad_val=0,
        seg_pad_val=255,
    ),
    backbone=dict(
        type='ResNet',
        depth=101,
        style='caffe',
        strides=(1, 2, 1, 1),
        dilations=(1, 1, 2, 4),
        norm_cfg=dict(type='BN'),
        # This is torchvision://resnet101, a name that works only with torchvision installed.
        init_cfg=dict(
            type='Pretrained',
            checkpoint='https://download.pytorch.org/models/resnet101-63fe2227.pth',
        ),
    ),
    decode_head=dict(
        type='ProDAHead',
        in_channels=2048,
        in_index=3,
        channels=256,
        dilations=(6, 12, 18, 24),
        input_norm=False,
        dropout_ratio=0.1,
        num_classes=19,
        align_corners=True,
    ),
    train_cfg=dict(),
    test_cfg=dict(mode='whole'),
)
