_base_ = ['source-only_sim2camvid.py', '../_base_/objectives/dacs.py']

model = dict(
    objectives=dict(self_training=_base_.dacs), teacher=dict(ema_decay=0.99, batch_norm='batch')
)
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
