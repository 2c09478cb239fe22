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
earlier_stages = dict(
    previous=dict(config='mmuda_plugin::ganda/ganda-proda_r101_gta2cityscapes.py'),
    labels=dict(config='mmuda_plugin::ganda/ganda-proda_r101_gta2cityscapes.py'),
    source_depth=dict(
        config='mmuda_plugin::ganda/ganda-depth_r101_mvs-synth2gta.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.source.depth',
    ),
    depth=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_gta2cityscapes.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    ),
)
