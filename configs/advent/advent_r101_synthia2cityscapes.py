_base_ = [
    '../source_only/source-only_r101_synthia2cityscapes.py',
    '../_base_/objectives/adversarial_images.py',
]

model = dict(student=dict(backbone=_base_.frozen_norm), objectives=_base_.advent)
train_dataloader = dict(
    batch_size=1,
    dataset=dict(
        source=dict(pipeline=_base_.whole_synthia),
        target=dict(_base_.target_dataset, pipeline=_base_.whole_cityscapes),
    ),
)

param_scheduler = [dict(type='WarmupPolyLR', warmup=0, horizon=250_000 / 120_000, by_epoch=False)]
train_cfg = dict(max_iters=120_000)
auto_scale_lr = dict(base_batch_size=1)
