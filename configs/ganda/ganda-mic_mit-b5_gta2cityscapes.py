_base_ = ['../mic/mic_mit-b5_gta2cityscapes.py', '../_base_/objectives/ganda.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth='work_dirs/pseudo/gta5'),
        target=dict(depth='work_dirs/pseudo/gta2cityscapes'),
    )
)
earlier_stages = dict(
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
