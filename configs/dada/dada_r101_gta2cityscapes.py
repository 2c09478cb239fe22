# GTA5 has no depth, so this reads what ganda-depth_r101_mvs-synth2gta.py predicts for it.
_base_ = [
    '../source_only/source-only_r101_gta2cityscapes.py',
    '../_base_/objectives/adversarial_images.py',
]

model = dict(
    student=dict(type='DADASegmentor', backbone=_base_.frozen_norm), objectives=_base_.dada
)
train_dataloader = dict(
    batch_size=1,
    dataset=dict(
        source=dict(pipeline=_base_.whole_gta, depth='work_dirs/pseudo/gta5'),
        target=dict(_base_.target_dataset, pipeline=_base_.whole_cityscapes),
    ),
)

optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(depth_fusion=dict(lr_mult=10))))
train_cfg = dict(max_iters=90_000)
auto_scale_lr = dict(base_batch_size=1)
earlier_stages = dict(
    source_depth=dict(
        config='mmuda_plugin::ganda/ganda-depth_r101_mvs-synth2gta.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.source.depth',
    )
)
