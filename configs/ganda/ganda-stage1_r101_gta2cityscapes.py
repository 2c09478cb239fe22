_base_ = [
    '../source_only/source-only_r101_gta2cityscapes.py',
    '../_base_/objectives/ganda_stage1.py',
]

model = dict(objectives=_base_.stage1_objectives)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(source=dict(depth='work_dirs/pseudo/gta5'), target=_base_.target_dataset),
)

# FADA's schedule, whose discriminator this is: 40,000 steps of a decay over 62,500.
param_scheduler = [dict(type='WarmupPolyLR', warmup=0, horizon=62_500 / 40_000, by_epoch=False)]
train_cfg = dict(max_iters=40_000)
auto_scale_lr = dict(base_batch_size=4)
earlier_stages = dict(
    source_depth=dict(
        config='mmuda_plugin::ganda/ganda-depth_r101_mvs-synth2gta.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.source.depth',
    )
)
