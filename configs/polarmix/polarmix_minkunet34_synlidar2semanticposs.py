_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semanticposs.py',
    '../_base_/objectives/lidar_self_training.py',
]

# Rider, car, bike and person.
_base_.polarmix.self_training.mixer.instance_classes = [0, 1, 10, 12]
load_from = 'work_dirs/source-only_minkunet34_synlidar2semanticposs/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::source_only/source-only_minkunet34_synlidar2semanticposs.py',
        into='load_from',
    )
)
model = dict(objectives=_base_.polarmix, teacher=dict(ema_decay=0.99, interval=100))
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
