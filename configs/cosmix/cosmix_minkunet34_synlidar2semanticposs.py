_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semanticposs.py',
    '../_base_/objectives/lidar_self_training.py',
]

# 1 less each class's share of SynLiDAR.
# fmt: off
_base_.cosmix.self_training.mixer.class_weights = [
    0.9872, 0.9639, 0.9904, 0.8014, 0.9981, 0.9897, 0.9952, 0.8058, 0.9995, 0.9709,
    0.9961, 0.5093, 0.9925,
]
# fmt: on
load_from = 'work_dirs/source-only_minkunet34_synlidar2semanticposs/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::source_only/source-only_minkunet34_synlidar2semanticposs.py',
        into='load_from',
    )
)
model = dict(objectives=_base_.cosmix, teacher=dict(ema_decay=0.99))
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=1e-3, momentum=0.98, nesterov=True, weight_decay=1e-4)
)
param_scheduler = None
