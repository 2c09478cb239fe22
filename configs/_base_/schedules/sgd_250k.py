_base_ = 'adam_100k.py'

optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=2.5e-4, momentum=0.9, weight_decay=5e-4),
    constructor='ObjectiveOptimizers',
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=10), objectives=dict(lr_mult=10))),
)
param_scheduler = [dict(type='WarmupPolyLR', warmup=0, power=0.9, by_epoch=False)]
train_cfg = dict(max_iters=250_000)
