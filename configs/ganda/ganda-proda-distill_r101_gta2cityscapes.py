_base_ = ['../proda/proda-distill_r101_gta2cityscapes.py', '../_base_/objectives/ganda.py']

previous = 'work_dirs/ganda-proda_r101_gta2cityscapes'
model = dict(
    objectives=dict(
        geometry=_base_.geometry, distillation=dict(checkpoint=f'{previous}/iter_62500.pth')
    )
)
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth='work_dirs/pseudo/gta5'),
        target=dict(depth='work_dirs/pseudo/gta2cityscapes', pseudo_labels=f'{previous}/pseudo'),
    )
)
