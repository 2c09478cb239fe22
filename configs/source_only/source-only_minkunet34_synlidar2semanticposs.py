_base_ = [
    '../_base_/models/minkunet34.py',
    '../_base_/datasets/synlidar2semanticposs.py',
    '../_base_/schedules/adam_100k.py',
    '../_base_/default_runtime.py',
]

_base_.model.decode_head.num_classes = 13
model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
