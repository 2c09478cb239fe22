# For your own scans, on a CPU. `mmuda init lidar --small` writes a config that inherits this one.
_base_ = 'recommended_sim2kitti.py'

_folder = dict(_delete_=True, type='ScanFolder', classes='data/source/classes.yaml')
source_dataset = dict(_folder, data_root='data/source', pipeline=_base_.wide_wedge)
target_dataset = dict(_folder, data_root='data/target', pipeline=_base_.wide_wedge)

# Each is a copy, as mmengine takes `_delete_` out of a dict when it first meets it.
train_dataloader = dict(dataset=dict(source=dict(source_dataset), target=dict(target_dataset)))
val_dataloader = dict(dataset=dict(target_dataset, pipeline=[], max_scans=20))
test_dataloader = dict(dataset=dict(target_dataset, pipeline=[]))
train_cfg = dict(val_interval=100)
