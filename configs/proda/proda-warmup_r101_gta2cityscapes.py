_base_ = [
    '../_base_/models/proda_r101.py',
    '../_base_/datasets/gta2cityscapes.py',
    '../_base_/image_runtime.py',
]

model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(
        supervised=dict(type='Supervised'),
        adversarial=dict(
            type='AdversarialAlignment', weight=0.01, discriminator=dict(type='OutputDiscriminator')
        ),
    ),
)
model['student']['backbone'].update(norm_eval=True, norm_cfg=dict(type='BN', requires_grad=False))

weak_view = [
    # The width is scaled to 2200 times the ratio.
    dict(type='ResizeView', size=(2200, 2200), ratio_range=(0.5, 1.5)),
    dict(type='RandomCropView', size=(896, 512)),
    dict(type='RandomFlipView', prob=0.5),
]
source_dataset = dict(_base_.source_dataset, pipeline=weak_view)
target_dataset = dict(_base_.target_dataset, pipeline=weak_view)
train_dataloader = dict(batch_size=4, dataset=dict(source=source_dataset, target=target_dataset))
val_dataloader = test_dataloader = dict(
    dataset=dict(pipeline=[dict(type='ResizeView', size=(2048, 1024))])
)

optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='SGD', lr=2.5e-4, momentum=0.9, weight_decay=2e-4),
    constructor='ObjectiveOptimizers',
    paramwise_cfg=dict(
        custom_keys=dict(decode_head=dict(lr_mult=10.0), objectives=dict(lr_mult=10.0))
    ),
)
# 84 epochs of Cityscapes, on a schedule of 90,000 iterations.
param_scheduler = [dict(type='WarmupPolyLR', warmup=0.0, horizon=90_000 / 62_500, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=4)

train_cfg = dict(type='ResumableTrainLoop', max_iters=62_500, val_interval=2500)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
