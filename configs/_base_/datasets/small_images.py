# What the small image tasks share. Sizes are (width, height).
resize = dict(type='ResizeView', size=(320, 240))
pipeline = [resize, dict(type='RandomCropView', size=(160, 160)), dict(type='RandomFlipView')]

train_dataloader = dict(
    batch_size=2,
    num_workers=0,
    sampler=dict(type='PairSampler'),
    # Without rare class sampling, so short a run learns none of the small classes.
    dataset=dict(
        type='ImagePair', rare_classes=dict(temperature=0.05, min_pixels=1000, min_crop_ratio=0.5)
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=1, num_workers=0, sampler=dict(type='DefaultSampler', shuffle=False)
)
val_evaluator = test_evaluator = dict(type='ImageIoU')
