pipeline = [dict(type='RandomLinearMap', std=0.1, prob=0.5), dict(type='RandomYaw', prob=0.5)]
source_dataset = dict(
    type='SynLiDAR', data_root='data/synlidar', classes='semanticposs', pipeline=pipeline
)
target_dataset = dict(
    type='SemanticPOSS', data_root='data/semanticposs', classes='semanticposs', pipeline=pipeline
)

train_dataloader = dict(
    batch_size=2,  # of each domain
    num_workers=4,
    sampler=dict(type='PairSampler'),
    dataset=dict(
        type='ScanPair',
        source=source_dataset,
        voxelize=dict(type='SingleVoxelize', voxel_size=0.05),
    ),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(target_dataset, split='val', pipeline=[]),
)
val_evaluator = test_evaluator = dict(type='PointIoU')
