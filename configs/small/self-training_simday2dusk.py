# Stage 2's host, without the geometry.
_base_ = ['source-only_simday2dusk.py', '../_base_/objectives/dacs.py']

load_from = 'work_dirs/ganda-stage1_simday2dusk/iter_600.pth'
model = dict(
    objectives=dict(self_training=dict(_base_.dacs, threshold=0.9)),
    teacher=dict(ema_decay=0.998, batch_norm='batch'),
)
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
train_cfg = dict(max_iters=600)
earlier_stages = dict(
    weights=dict(config='mmuda_plugin::small/ganda-stage1_simday2dusk.py', into='load_from')
)
