_base_ = [
    '../_base_/models/resnet18_light.py',
    '../_base_/datasets/sim2camvid.py',
    '../_base_/schedules/adamw_small.py',
    '../_base_/image_runtime.py',
]

_base_.model.decode_head.num_classes = 10
model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)

# As many steps as GANDA's two stages together.
train_cfg = dict(max_iters=1200)
