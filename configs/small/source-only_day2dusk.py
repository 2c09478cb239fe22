_base_ = [
    '../_base_/models/resnet18_light.py',
    '../_base_/datasets/day2dusk.py',
    '../_base_/schedules/adamw_small.py',
    '../_base_/image_runtime.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
train_cfg = dict(max_iters=1000)
