# For your own scans. `mmuda init lidar --full` writes a config that inherits this one.
_base_ = 'recommended_minkunet34_synlidar2semantickitti.py'

_folder = dict(type='ScanFolder', classes='data/source/classes.yaml')
source_dataset = dict(_folder, data_root='data/source')
target_dataset = dict(_folder, data_root='data/target')

train_dataloader = dict(
    dataset=dict(
        source=source_dataset,
        target=target_dataset,
        translator=dict(source_table=None, target_table=None),
    )
)
val_dataloader = dict(dataset=dict(target_dataset, split=None, max_scans=200))
test_dataloader = dict(dataset=dict(target_dataset, split=None))
