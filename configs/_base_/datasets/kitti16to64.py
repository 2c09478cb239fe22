_base_ = 'synlidar2semantickitti.py'

pipeline = [dict(type='RandomSectors', degrees=45), dict(type='RandomYaw', prob=1.0)]
scans = dict(
    _delete_=True,
    type='SemanticKITTI',
    data_root='data/semantickitti',
    classes='common6',
    frames=[0, 9],
)
source_dataset = dict(scans, sequences=[0, 1, 2, 3, 5], beam_step=4, pipeline=pipeline)
target_dataset = dict(scans, sequences=[4, 6, 8, 9], pipeline=pipeline)

train_dataloader = dict(num_workers=0, dataset=dict(source=dict(source_dataset)))
val_dataloader = dict(num_workers=0, dataset=dict(target_dataset, pipeline=[]))
test_dataloader = dict(num_workers=0, dataset=dict(target_dataset, pipeline=[]))
