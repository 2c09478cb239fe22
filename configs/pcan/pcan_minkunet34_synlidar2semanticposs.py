_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semanticposs.py',
    '../_base_/objectives/adversarial_lidar.py',
]

_base_.pcan.adversarial.weighted_from = 0.2
model = dict(objectives=_base_.pcan, teacher=dict(ema_decay=0.9999))
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset,
        translator=dict(
            type='DensityTranslator',
            source_table='synlidar',
            target_table='semanticposs',
            jitter_prob=0.5,
        ),
    )
)
optim_wrapper = dict(constructor='ObjectiveOptimizers')
load_from = 'work_dirs/source-only_minkunet34_synlidar2semanticposs/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::source_only/source-only_minkunet34_synlidar2semanticposs.py',
        into='load_from',
    )
)
