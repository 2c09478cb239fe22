_base_ = [
    '../_base_/models/minkunet_narrow.py',
    '../_base_/datasets/kitti16to64.py',
    '../_base_/schedules/adam_small.py',
    '../_base_/default_runtime.py',
]

# Both domains are the same sensor, so its intensity carries over.
_base_.model.data_preprocessor.features.append('intensity')
_base_.model.backbone.in_channels = 4
model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
optim_wrapper = dict(optimizer=dict(lr=3e-2))
