# The image demo's task.
_base_ = 'small_images.py'

pipeline = [dict(type='RandomCropView', size=(112, 112)), dict(type='RandomFlipView')]
source_dataset = dict(
    type='SYNTHIA',
    data_root='data/demo-day',
    classes='street',
    intrinsics=(140, 140, 95.5, 63.5),
    pipeline=pipeline,
)
target_dataset = dict(
    type='Cityscapes', data_root='data/demo-dusk', classes='street', pipeline=pipeline
)

train_dataloader = dict(dataset=dict(source=source_dataset, rare_classes=dict(min_pixels=100)))
val_dataloader = test_dataloader = dict(dataset=dict(target_dataset, split='val', pipeline=[]))
