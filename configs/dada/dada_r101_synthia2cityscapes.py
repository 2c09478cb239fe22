_base_ = [
    '../source_only/source-only_r101_synthia2cityscapes.py',
    '../_base_/objectives/adversarial_images.py',
]

model = dict(
    student=dict(type='DADASegmentor', backbone=_base_.frozen_norm), objectives=_base_.dada
)
train_dataloader = dict(
    batch_size=1,
    dataset=dict(
        source=dict(pipeline=_base_.whole_synthia, depth=True),
        target=dict(_base_.target_dataset, pipeline=_base_.whole_cityscapes),
    ),
)

optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(depth_fusion=dict(lr_mult=10))))
train_cfg = dict(max_iters=90_000)
auto_scale_lr = dict(base_batch_size=1)
