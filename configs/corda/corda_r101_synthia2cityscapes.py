_base_ = '../dacs/dacs_r101_synthia2cityscapes.py'

model = dict(
    student=dict(type='CorDASegmentor', decode_head=dict(type='CorDAHead', dilations=(6, 12))),
    objectives=dict(self_training=dict(type='CorDA')),
    teacher=dict(ema_decay=0.999),
)
# The target's is the depth of GANDA's stage 1. Any other folder of maps will do.
train_dataloader = dict(
    dataset=dict(source=dict(depth=True), target=dict(depth='work_dirs/pseudo/synthia2cityscapes'))
)
earlier_stages = dict(
    depth=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_synthia2cityscapes.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    )
)
