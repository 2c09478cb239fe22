# What the small tasks share. Wedges of several scans teach more per second than one whole scan.
# A dense target gets the narrow one, as it would otherwise take most of each step.
wide_wedge = [dict(type='RandomSectors', degrees=60), dict(type='RandomYaw', prob=1.0)]
narrow_wedge = [dict(type='RandomSectors', degrees=20), dict(type='RandomYaw', prob=1.0)]
kitti = dict(type='SemanticKITTI', data_root='data/semantickitti', classes='common6', frames=[0, 9])

train_dataloader = dict(
    batch_size=3,
    num_workers=0,
    sampler=dict(type='PairSampler'),
    dataset=dict(type='ScanPair', voxelize=dict(type='SingleVoxelize', voxel_size=0.1)),
)
val_dataloader = dict(
    batch_size=1, num_workers=0, sampler=dict(type='DefaultSampler', shuffle=False)
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type='PointIoU')
