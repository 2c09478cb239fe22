_base_ = 'gta2cityscapes.py'

source_dataset = dict(
    type='SYNTHIA',
    data_root='data/synthia',
    pipeline=[dict(type='ResizeView', size=(1280, 760)), *_base_.source_dataset.pipeline[1:]],
)
train_dataloader = dict(dataset=dict(source=source_dataset))
val_evaluator = test_evaluator = dict(protocol='synthia-16-of-19')
