_base_ = ['source-only_kitti16to64.py', '../_base_/objectives/cvkd_small.py']

model = dict(objectives=_base_.cvkd_objectives, teacher=dict(ema_decay=0.99))
default_hooks = dict(teacher=dict(type='CVKDHook'))
train_dataloader = dict(
    dataset=dict(target=_base_.target_dataset, voxelize=dict(type='DualVoxelize', ratio=3))
)
optim_wrapper = dict(optimizer=dict(lr=1e-2))
