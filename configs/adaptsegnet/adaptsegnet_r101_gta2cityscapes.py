_base_ = [
    '../source_only/source-only_r101_gta2cityscapes.py',
    '../_base_/objectives/adversarial_images.py',
]

model = dict(
    # In the authors' code, only these two of the head's four branches act.
    student=dict(backbone=_base_.frozen_norm, decode_head=dict(dilations=(6, 12))),
    objectives=_base_.adaptsegnet,
)
train_dataloader = dict(
    batch_size=1,
    dataset=dict(
        source=dict(pipeline=_base_.whole_gta),
        target=dict(_base_.target_dataset, pipeline=_base_.whole_cityscapes),
    ),
)

param_scheduler = [dict(type='WarmupPolyLR', warmup=0, horizon=250_000 / 150_000, by_epoch=False)]
train_cfg = dict(max_iters=150_000)
auto_scale_lr = dict(base_batch_size=1)
