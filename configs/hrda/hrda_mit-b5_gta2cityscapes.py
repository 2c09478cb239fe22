_base_ = [
    '../source_only/source-only_hrda-mit-b5_gta2cityscapes.py',
    '../_base_/objectives/dacs.py',
]

_base_.dacs.mixer.update(classes_from='batch', jitter=0.2)
model = dict(
    objectives=dict(
        self_training=_base_.dacs, feature_distance=dict(type='FeatureDistance', weight=0.005)
    ),
    teacher=dict(ema_decay=0.999, batch_norm='batch'),
)
default_hooks = dict(teacher=dict(type='TeacherHook'))

train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset,
        rare_classes=dict(temperature=0.01, min_pixels=3000, min_crop_ratio=2.0),
    )
)
