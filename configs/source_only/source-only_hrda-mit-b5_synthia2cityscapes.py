_base_ = [
    '../_base_/models/hrda_mit-b5.py',
    '../_base_/datasets/synthia2cityscapes_1024.py',
    '../_base_/schedules/adamw_40k.py',
    '../_base_/image_runtime.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised', mean_over='all')),
)
