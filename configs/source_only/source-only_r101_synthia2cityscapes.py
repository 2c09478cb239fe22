_base_ = [
    '../_base_/models/deeplabv2_r101.py',
    '../_base_/datasets/synthia2cityscapes.py',
    '../_base_/schedules/sgd_250k.py',
    '../_base_/image_runtime.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised')),
)
