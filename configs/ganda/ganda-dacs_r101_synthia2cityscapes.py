_base_ = ['../dacs/dacs_r101_synthia2cityscapes.py', '../_base_/objectives/ganda.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth=True),
        target=dict(depth='work_dirs/pseudo/synthia2cityscapes'),
    )
)
earlier_stages = dict(
    depth=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_synthia2cityscapes.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    )
)
