_base_ = ['../mic/mic_mit-b5_gta2cityscapes.py', '../_base_/objectives/ganda.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth='work_dirs/pseudo/gta5'),
        target=dict(depth='work_dirs/pseudo/gta2cityscapes'),
    )
)
