_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semantickitti.py',
    '../_base_/objectives/lidar_self_training.py',
]

# 1 less each class's share of SynLiDAR.
# fmt: off
_base_.cosmix.self_training.mixer.class_weights = [
    0.9881, 0.9989, 0.9972, 0.9831, 0.9881, 0.9925, 0.9945, 0.9927, 0.6435, 0.9974,
    0.8733, 0.9950, 0.8056, 0.9709, 0.9120, 0.9904, 0.8892, 0.9897, 0.9981,
]
# fmt: on
load_from = 'work_dirs/source-only_minkunet34_synlidar2semantickitti/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::source_only/source-only_minkunet34_synlidar2semantickitti.py',
        into='load_from',
    )
)
model = dict(objectives=_base_.cosmix, teacher=dict(ema_decay=0.9, interval=500))
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=1e-3, momentum=0.98, nesterov=True, weight_decay=1e-4)
)
param_scheduler = None
