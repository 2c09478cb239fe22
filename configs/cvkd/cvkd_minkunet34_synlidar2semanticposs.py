_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semanticposs.py',
    '../_base_/objectives/cvkd.py',
]

model = dict(objectives=_base_.cvkd_objectives, teacher=dict(ema_decay=0.999))
default_hooks = dict(teacher=dict(type='CVKDHook'))
train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset,
        voxelize=dict(type='DualVoxelize', ratio=3),
        translator=dict(
            type='DensityTranslator',
            source_table='synlidar',
            target_table='semanticposs',
            jitter_prob=0.5,
        ),
    )
)
