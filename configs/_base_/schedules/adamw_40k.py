optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=6e-5, betas=(0.9, 0.999), weight_decay=0.01),
    constructor='ObjectiveOptimizers',
    paramwise_cfg=dict(
        # By type, since the norm that ends each stage of MiT has no "norm" in its name.
        norm_decay_mult=0.0,
        custom_keys=dict(
            decode_head=dict(lr_mult=10.0),
            auxiliary_head=dict(lr_mult=10.0),
            objectives=dict(lr_mult=10.0),
        ),
    ),
)
param_scheduler = [dict(type='WarmupPolyLR', warmup=1500 / 40_000, power=1.0, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=2)

train_cfg = dict(type='ResumableTrainLoop', max_iters=40_000, val_interval=4000)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
