# Two folders of your own. `mmuda init image` sets the folders, the classes and the sizes.
folder = dict(type='ImageFolder', classes='cityscapes')
resize = dict(type='ResizeView', size=(960, 960))
pipeline = [resize, dict(type='RandomCropView', size=(512, 512)), dict(type='RandomFlipView')]

train_dataloader = dict(
    batch_size=2,  # of each domain
    num_workers=4,
    sampler=dict(type='PairSampler'),
    dataset=dict(
        type='ImagePair',
        source=dict(folder, data_root='data/source', pipeline=pipeline),
        target=dict(folder, data_root='data/target', pipeline=pipeline),
        rare_classes=dict(temperature=0.01, min_pixels=3000, min_crop_ratio=0.5),
    ),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(folder, data_root='data/target', pipeline=[resize]),
)
val_dataloader = dict(test_dataloader, dataset=dict(test_dataloader['dataset'], at_most=500))
val_evaluator = test_evaluator = dict(type='ImageIoU')
