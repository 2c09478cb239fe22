optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=2.5e-4))
param_scheduler = [dict(type='WarmupPolyLR', warmup=0.05, power=0.9, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=2)

train_cfg = dict(type='ResumableTrainLoop', max_iters=100_000, val_interval=4000)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
