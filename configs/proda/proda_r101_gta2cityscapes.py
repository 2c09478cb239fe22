_base_ = 'proda-warmup_r101_gta2cityscapes.py'

load_from = 'work_dirs/proda-warmup_r101_gta2cityscapes/iter_62500.pth'

model = dict(
    student=dict(backbone=dict(norm_eval=False, norm_cfg=dict(requires_grad=True), init_cfg=None)),
    objectives=dict(
        adversarial=None,
        denoising=dict(
            type='PrototypeDenoising',
            ce_weight=0.1,
            rce_weight=1.0,
            regulariser_weight=0.1,
            structure_weight=10.0,
            temperature=1.0,
            prototype_decay=0.9999,
            strong_view=dict(type='StrongView'),
        ),
    ),
    teacher=dict(ema_decay=0.999, batch_norm='batch'),
)
default_hooks = dict(teacher=dict(type='ProDAHook'))

target_dataset = dict(pipeline=[dict(type='KeepWholeImage'), *_base_.weak_view])
train_dataloader = dict(dataset=dict(target=target_dataset))

optim_wrapper = dict(
    optimizer=dict(lr=1e-4),
    paramwise_cfg=dict(
        custom_keys=dict(decode_head=dict(lr_mult=1.0), objectives=dict(lr_mult=1.0))
    ),
)
earlier_stages = dict(
    weights=dict(config='mmuda_plugin::proda/proda-warmup_r101_gta2cityscapes.py', into='load_from')
)
