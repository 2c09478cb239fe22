_base_ = 'small.py'

# Write the source with: mmuda simulate simulator
source_dataset = dict(
    type='SynLiDAR', data_root='data/simulator', classes='common6', pipeline=_base_.wide_wedge
)
target_dataset = dict(
    _base_.kitti, sequences=[0, 1, 2, 3, 4, 5, 6, 8, 9], pipeline=_base_.narrow_wedge
)

train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(target_dataset, pipeline=[]))
