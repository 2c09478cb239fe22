_base_ = ['../proda/proda-distill_r101_synthia2cityscapes.py', '../_base_/objectives/ganda.py']

previous = 'work_dirs/ganda-proda_r101_synthia2cityscapes'
model = dict(
    objectives=dict(
        geometry=_base_.geometry, distillation=dict(checkpoint=f'{previous}/iter_62500.pth')
    )
)
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth=True),
        target=dict(
            depth='work_dirs/pseudo/synthia2cityscapes', pseudo_labels=f'{previous}/pseudo'
        ),
    )
)
earlier_stages = dict(
    previous=dict(config='mmuda_plugin::ganda/ganda-proda_r101_synthia2cityscapes.py'),
    labels=dict(config='mmuda_plugin::ganda/ganda-proda_r101_synthia2cityscapes.py'),
    depth=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_synthia2cityscapes.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    ),
)
