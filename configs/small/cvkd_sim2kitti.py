_base_ = ['source-only_sim2kitti.py', '../_base_/objectives/cvkd_small.py']

model = dict(objectives=_base_.cvkd_objectives, teacher=dict(ema_decay=0.99))
default_hooks = dict(teacher=dict(type='CVKDHook'))
train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset,
        voxelize=dict(type='DualVoxelize', ratio=3),
        translator=dict(type='DensityTranslator'),
    )
)
