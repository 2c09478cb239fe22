# The network and schedule of dacs_day2dusk.py, on two folders of your own.
_base_ = [
    '../_base_/models/resnet18_light.py',
    '../_base_/datasets/small_images.py',
    '../_base_/schedules/adamw_small.py',
    '../_base_/image_runtime.py',
    '../_base_/objectives/dacs.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised'), self_training=_base_.dacs),
    teacher=dict(ema_decay=0.99, batch_norm='batch'),
)
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_cfg = dict(max_iters=1000, val_interval=200)

folder = dict(type='ImageFolder', classes='camvid')
train_dataloader = dict(
    dataset=dict(
        source=dict(folder, data_root='data/source', pipeline=_base_.pipeline),
        target=dict(folder, data_root='data/target', pipeline=_base_.pipeline),
    )
)
test_dataloader = dict(dataset=dict(folder, data_root='data/target', pipeline=[_base_.resize]))
val_dataloader = dict(dataset=dict(test_dataloader['dataset'], at_most=100))
