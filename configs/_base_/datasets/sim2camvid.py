# Write the source with: mmuda simulate streets
_base_ = 'small_images.py'

source_dataset = dict(
    type='SYNTHIA',
    data_root='data/streets',
    classes='camvid10',
    intrinsics=(500, 500, 239.5, 179.5),
    pipeline=_base_.pipeline,
)
target_dataset = dict(
    type='CamVid',
    data_root='data/camvid',
    classes='camvid10',
    split='day_train',
    pipeline=_base_.pipeline,
)

train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(
    dataset=dict(target_dataset, split='day_val', pipeline=[_base_.resize])
)
