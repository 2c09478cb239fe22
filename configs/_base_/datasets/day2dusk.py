_base_ = 'small_images.py'

source_dataset = dict(
    type='CamVid', data_root='data/camvid', split='day_train', pipeline=_base_.pipeline
)
target_dataset = dict(
    type='CamVid', data_root='data/camvid', split='dusk_train', pipeline=_base_.pipeline
)

train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(
    dataset=dict(target_dataset, split='dusk_val', pipeline=[_base_.resize])
)
