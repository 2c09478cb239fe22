_base_ = [
    '../_base_/models/resnet18_light.py',
    '../_base_/datasets/simday2dusk.py',
    '../_base_/schedules/adamw_small.py',
    '../_base_/image_runtime.py',
]

# The demo downloads nothing, so it starts a narrow encoder from random weights.
_base_.model.backbone.update(stem_channels=24, base_channels=24, init_cfg=None)
_base_.model.decode_head.in_channels = [24, 48, 96]
model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=dict(_delete_=True, norm_decay_mult=0))

# As many steps as GANDA's two stages together.
train_cfg = dict(max_iters=1200)
