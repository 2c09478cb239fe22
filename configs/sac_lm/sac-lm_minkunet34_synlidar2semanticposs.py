_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semanticposs.py',
    '../_base_/objectives/lidar_self_training.py',
]

load_from = 'work_dirs/pcan_minkunet34_synlidar2semanticposs/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::pcan/pcan_minkunet34_synlidar2semanticposs.py', into='load_from'
    )
)
model = dict(objectives=_base_.sac_lm, teacher=dict(ema_decay=0.99, interval=100))
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset,
        translator=dict(
            type='DensityTranslator',
            source_table='synlidar',
            target_table='semanticposs',
            jitter_prob=0.5,
            reverse=True,
        ),
    )
)
