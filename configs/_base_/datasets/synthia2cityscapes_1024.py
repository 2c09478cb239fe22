# HRDA's sizes, as (width, height), and its mask of the bonnet and the image borders.
source_dataset = dict(
    type='SYNTHIA',
    data_root='data/synthia',
    classes='cityscapes',
    pipeline=[
        dict(type='ResizeView', size=(2560, 1520)),
        dict(type='RandomCropView', size=(1024, 1024), max_class_share=0.75),
        dict(type='RandomFlipView', prob=0.5),
    ],
)
target_dataset = dict(
    type='Cityscapes',
    data_root='data/cityscapes',
    classes='cityscapes',
    mask_borders=True,
    pipeline=[
        dict(type='ResizeView', size=(2048, 1024)),
        dict(type='RandomCropView', size=(1024, 1024)),
        dict(type='RandomFlipView', prob=0.5),
    ],
)

train_dataloader = dict(
    batch_size=2,  # of each domain
    num_workers=4,
    sampler=dict(type='PairSampler'),
    dataset=dict(type='ImagePair', source=source_dataset),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        target_dataset, split='val', pipeline=[dict(type='ResizeView', size=(2048, 1024))]
    ),
)
val_evaluator = test_evaluator = dict(type='ImageIoU', protocol='synthia-16-of-19')
