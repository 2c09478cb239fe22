_base_ = 'small.py'

source_dataset = dict(_base_.kitti, sequences=[0, 1, 2, 3, 5], pipeline=_base_.wide_wedge)
target_dataset = dict(_base_.kitti, sequences=[4, 6, 8, 9], beam_step=4, pipeline=_base_.wide_wedge)

train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(target_dataset, pipeline=[]))
