_base_ = '../dacs/dacs_r101_gta2cityscapes.py'

model = dict(
    student=dict(
        type='CorDASegmentor',
        decode_head=dict(
            type='CorDAHead', dilations=(6, 12), first=dict(type='DeepLabV2Head', dilations=(6, 12))
        ),
    ),
    objectives=dict(self_training=dict(type='CorDA', first_labels=0.1)),
    teacher=dict(ema_decay=0.999),
)
# The depth of GANDA's stage 1. Any other folder of maps will do.
train_dataloader = dict(
    dataset=dict(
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
