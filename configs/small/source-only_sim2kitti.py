_base_ = [
    '../_base_/models/minkunet_narrow.py',
    '../_base_/datasets/sim2kitti.py',
    '../_base_/schedules/adam_small.py',
    '../_base_/default_runtime.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
