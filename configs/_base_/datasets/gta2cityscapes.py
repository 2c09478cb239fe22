# DAFormer's sizes, as (width, height).
source_dataset = dict(
    type='GTA5',
    data_root='data/gta5',
    classes='cityscapes',
    pipeline=[
        dict(type='ResizeView', size=(1280, 720)),
        dict(type='RandomCropView', size=(512, 512), max_class_share=0.75),
        dict(type='RandomFlipView', prob=0.5),
    ],
)
target_dataset = dict(
    type='Cityscapes',
    data_root='data/cityscapes',
    classes='cityscapes',
    pipeline=[
        dict(type='ResizeView', size=(1024, 512)),
        dict(type='RandomCropView', size=(512, 512)),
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
    dataset=dict(target_dataset, split='val', pipeline=[dict(type='ResizeView', size=(1024, 512))]),
)
val_evaluator = test_evaluator = dict(type='ImageIoU')
